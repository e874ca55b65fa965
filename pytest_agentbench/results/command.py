"""The command of a run, which is stored so that any report can say how to finish the run."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import pairwise

from typing_extensions import TypedDict

from ..host.secrets import HIDDEN, is_secret_name, without_credentials

_SETTING = re.compile(r"(?<![\w-])([\w-]+)=(?=.)", re.DOTALL)


class Command(TypedDict):
    #: The program and its arguments, without secrets and without ``--agentbench-results``.
    words: list[str]
    #: Where it was typed.
    directory: str
    #: Whether it names several agents, whose runs are then subfolders of its results folder.
    several: bool


def with_options(words: Sequence[str], *options: str) -> list[str]:
    """Add options after all the others, so that they win."""
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], *options, *words[end:]]


def without_option(words: Sequence[str], flag: str) -> list[str]:
    """Leave out an option that takes a value, given in one word or in two."""
    return [word for before, word in pairwise(["", *words]) if flag not in (before, word.partition("=")[0])]


def without_secrets(words: Sequence[str]) -> list[str]:
    """Hide each value that has the name or the form of a credential, also in another plugin's option."""
    return [_without_secret(before, word) for before, word in pairwise(["", *words])]


def for_shell(words: Iterable[str]) -> str:
    """Join words into one printable line, which a shell splits into the same words."""
    return " ".join(map(_quoted, words))


def _without_secret(before: str, word: str) -> str:
    if re.fullmatch(r"--[\w-]+", before) and _names_a_secret(before) and not word.startswith("-"):
        return HIDDEN
    at = 0
    while setting := _SETTING.match(word, at):  # One may hold another, as in --agentbench-arg=api_key=VALUE.
        at = setting.end()
        if _names_a_secret(setting[1]):
            return word[:at] + HIDDEN
    return without_credentials(word[:at] + without_credentials(word[at:]))  # The value alone may be JSON.


def _names_a_secret(name: str) -> bool:
    return is_secret_name(name.replace("-", "_"))


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b"'\\!" else f"\\x{byte:02x}" for byte in os.fsencode(word)
    )
    return f"$'{''.join(escaped)}'"
