"""Finding the programs in a shell command, and the scripts that they are given."""

import os
import re
import shlex
from collections.abc import Callable
from typing import Literal

WordRole = Literal["program", "script", "module", "argument"]
#: Takes a word, its role and the program that it belongs to. Returns the shell's text for it, or None to keep it.
Locate = Callable[[str, WordRole, str], str | None]

_TOKEN = re.compile(
    r"""(?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\;&|<>()])+)|(?P<document><<(?!<).*)|(?P<redirect>&?[<>]+&?)"""
    r"|[;&|(\n]",
    re.DOTALL,
)
_SHELL = re.compile(r"(ba|da|z)?sh")
_INTERPRETER = re.compile(rf"{_SHELL.pattern}|python[\d.]*|node|bun|deno|tsx|npx|ruby|perl|php|java|uv")
# A program follows each of these.
_LEAD_INS = {"env", "exec", "time", "timeout", "nice", "nohup", "stdbuf", "if", "then", "else", "do", "while", "!", "{"}
_BEFORE_A_PROGRAM = re.compile(r"\w+=.*|-.*|[\d.]+[smh]?", re.DOTALL)


def relocate(command: str, locate: Locate) -> str:
    """Replace the words of a command as ``locate`` says. All else, quoting included, stays as it is."""
    program = previous = ""
    wants_script = False

    def replace(token: re.Match[str]) -> str:
        nonlocal program, previous, wants_script
        if token.lastgroup != "word":
            program, previous = (program, token[0]) if token.lastgroup else ("", "")
            return token[0]
        word = "".join(shlex.split(token[0]))
        before, previous = previous, word
        found, is_shell = None, _SHELL.fullmatch(os.path.basename(program))
        if re.fullmatch(r"&?[<>]+&?", before):
            pass
        elif not program:
            if word not in _LEAD_INS and not _BEFORE_A_PROGRAM.fullmatch(word):
                program, wants_script = word, bool(_INTERPRETER.fullmatch(os.path.basename(word)))
                found = locate(word, "program", program)
        elif wants_script and is_shell and re.fullmatch(r"-[a-z]*c", before):
            wants_script = False
            found = _nested(token[0], word, locate)
        elif wants_script and not is_shell and before in ("-c", "-e"):
            wants_script = False
        elif wants_script and not word.startswith("-"):
            found = locate(word, "module" if before == "-m" else "script", program)
            wants_script = found is None and before != "-m"
        else:
            found = locate(word, "argument", program)
        return found or token[0]

    return _TOKEN.sub(replace, command)


def _nested(written: str, command: str, locate: Locate) -> str:
    """Relocate the command given to ``sh -c``. Double quotes are kept, so that the outer shell still expands it."""
    if written[0] == written[-1] == '"' and not re.search(r'["\\]', written[1:-1]):
        return f'"{relocate(command, locate)}"'
    return shlex.quote(relocate(command, locate)) if written[0] == "'" or "$" not in command else written
