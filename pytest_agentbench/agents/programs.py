"""Building an agent from ``cmd:COMMAND`` or a preset's name, with the files that it needs."""

import os
import shlex
from pathlib import Path

from ..core.errors import InputError
from ..core.hashing import digest
from ..sandbox.mounts import in_system
from ..sandbox.spec import SYSTEM_PATH
from .choice import Choice
from .command import CommandAgent, Invocation
from .installation import Installation
from .presets import PRESETS
from .shell import WordRole, relocate
from .source import source_hash

_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jar")


def command_agent(choice: Choice, root: Path) -> CommandAgent:
    """Build the agent for ``cmd:COMMAND``.

    Its programs, their scripts and what ``mounts`` names come from the host. Every other path is the workspace's.
    """
    settings, text = choice.settings, choice.spec.removeprefix("cmd:").strip()
    installation = _installation(choice, root)
    declared = _declared(choice)
    programs: list[str] = []

    def locate(word: str, role: WordRole, program: str) -> str | None:
        path = choice.base / os.path.expanduser(word)
        if role == "program":
            programs.append(word)
            found = installation.add_program(word)
            # Only the first program must exist, since a later one may be a file that the command itself makes.
            if "/" in word and not found and "$" not in word and len(programs) == 1:
                raise InputError(f"The agent's program {path} does not exist. Check the path.")
            return installation.command_for(word, found) if found else None
        if role == "module":
            installation.add_module(word, program)
        elif role == "script" and os.path.isfile(path):
            return shlex.quote(str(installation.add_script(path, program)))
        elif word and os.path.exists(path) and any(map(path.resolve().is_relative_to, declared)):
            return shlex.quote(str(path.resolve()))
        elif role == "script" and word.endswith(_SCRIPTS) and "$" not in word and len(programs) == 1:
            raise InputError(f"The agent's script {path} does not exist. Check the path.")
        return None

    try:
        shlex.split(text)[0]
        command = relocate(text, locate)
    except (ValueError, IndexError) as error:
        cause = str(error).lower() if text else "it is empty"
        raise InputError(f"The agent's command is not a shell command: {cause}. Write cmd:PROGRAM ARGUMENTS.") from None
    _check_mounts(installation, root)
    own = [*installation.sources, *(path for path in declared if path.is_relative_to(root))]
    source = digest(text, settings.decisive(), source_hash(own))
    endpoint = settings.endpoint(settings.model) if settings.model else None
    env = {"PYTHONPATH": os.pathsep.join(installation.python_path)} if installation.python_path else {}
    agent = CommandAgent(lambda url: Invocation(command, env), installation, endpoint, settings, source)
    agent.shown = [*_declared(choice), *filter(Path.is_dir, installation.sources)]
    return agent


def preset_agent(choice: Choice, root: Path) -> CommandAgent:
    name, _, model = choice.spec.partition("/")
    preset, settings = PRESETS[name], choice.settings
    installation = _installation(choice, root)
    program = installation.add_program(settings.executable or preset.executable)
    if program is None:
        raise InputError(
            f"The program {settings.executable or preset.executable} was not found. Install it with "
            f"`npm install -g {preset.package}`, or name it with --agentbench-arg=executable=PATH."
        )
    for needed in preset.needs:
        if not (helper := installation.add_program(needed)):
            raise InputError(f"{name} needs the program {needed}, and would do worse without it. Install it.")
        if not in_system(helper):
            installation.path.append(str(helper.parent))
    _check_mounts(installation, root)
    named = model.partition("/")[0] in preset.providers
    endpoint = settings.endpoint(model if named else f"{preset.providers[0]}/{model}")
    # A new version of the program is another agent.
    manifests = [file for folder in program.parents[:2] if (file := folder / "package.json").is_file()]
    source = digest(choice.spec, settings.decisive(), program.stat().st_size, source_hash(manifests))
    # In a task's own image, a system program is on the PATH but not at its own path.
    command = program.name if str(program.parent) in SYSTEM_PATH.split(":") else str(program)
    agent = CommandAgent(
        lambda url: preset.invoke(command, endpoint, url, settings), installation, endpoint, settings, source
    )
    agent.shown = _declared(choice)
    return agent


def _declared(choice: Choice) -> list[Path]:
    return [(choice.base / Path(name).expanduser()).resolve() for name in choice.settings.mounts]


def _installation(choice: Choice, root: Path) -> Installation:
    installation = Installation(choice.base, root)
    for name in choice.settings.mounts:
        if installation.add_data(name) is None:
            raise InputError(f"The agent's mount {choice.base / name} does not exist. Check the path.")
    return installation


def _check_mounts(installation: Installation, root: Path) -> None:
    for mount in installation.mounts:
        if any(folder.resolve().is_relative_to(mount) for folder in (root, Path.home())):
            raise InputError(
                f"The mount {mount} would show the agent your project or your home, with keys and earlier answers. "
                "Move the agent's files to a folder of their own, and name that."
            )
