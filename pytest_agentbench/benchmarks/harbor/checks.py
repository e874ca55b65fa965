"""Finding, before anything is spent, the selected tasks that cannot run as they were written."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from ...core.errors import InputError
from ...host.text import count, printable, shorten
from .permissions import Permissions
from .task import DOCKERFILE, INSTRUCTION, SOLUTION, VERIFIER, HarborTask


def check(tasks: Sequence[HarborTask], permissions: Permissions) -> list[str]:
    """Raise ``InputError`` if one of the tasks cannot run. Otherwise return the warnings about them."""
    refused = {task.id: reasons for task in tasks if (reasons := list(_obstacles(task, permissions)))}
    asking = [task.id for task in tasks if task.id not in refused and asks_for_network(task)]
    complaints = [_refusal(refused)] if refused else []
    if asking and permissions.network is None:
        complaints.append(
            f"A network is asked for, expressly or by default, by {_listed(asking)}. Pass --agentbench-network=on to "
            "let the agent and the tasks' scripts reach whatever this machine can, or --agentbench-network=off to "
            "run offline."
        )
    if complaints:
        raise InputError(printable("\n".join(complaints)))
    warned: dict[str, list[str]] = {}
    for task in tasks:
        for warning in task.warnings:
            warned.setdefault(warning, []).append(task.id)
    return [printable(f"In task.toml of {_listed(names)}: {warning}") for warning, names in warned.items()]


def asks_for_network(task: HarborTask) -> bool:
    return any(map(task.settings.asks_for_network, task.settings.phases))


def _obstacles(task: HarborTask, permissions: Permissions) -> Iterator[str]:
    if features := _unsupported(task):
        yield f"needs {' and '.join(features)}, which agentbench does not support"
        return
    settings = task.settings
    if not task.prompt.strip():
        yield f"has no {INSTRUCTION}, or an empty one"
    if not task.has(VERIFIER):
        yield f"has no {VERIFIER}"
    if not (settings.environment.docker_image or task.has(DOCKERFILE)):
        yield f"has neither a docker_image nor an {DOCKERFILE}"
    for name in filter(task.has, (VERIFIER, SOLUTION)):
        if re.match("\ufeff|[^\n]*[\r\0]", task.script(name)):
            yield (
                f"has a {name} that no shell can run: save it as UTF-8, with LF line ends and no byte-order mark, "
                "or clone with core.autocrlf=false"
            )
    tables = (settings.environment.env, settings.verifier.env, settings.solution.env)
    for name in dict.fromkeys(name for table in tables for name in permissions.lacking(table)):
        remedy = "it is not set" if name in permissions.variables else f"allow that with --agentbench-pass-env={name}"
        yield f"reads this machine's variable {name}: {remedy}"


def _unsupported(task: HarborTask) -> list[str]:
    settings = task.settings
    environment, verifier = settings.environment, settings.verifier
    needs = {
        "several steps ([[steps]])": settings.steps,
        "several containers (docker-compose.yaml)": any(task.folder.glob("environment/docker-compose.y*ml")),
        "a separate verifier": verifier.environment_mode == "separate" or verifier.environment is not None,
        f"{environment.os.title()} (os)": environment.os.lower() != "linux",
        "a GPU (gpus)": environment.gpus,
        "a TPU (tpu)": environment.tpu,
        "tool servers (mcp_servers)": environment.mcp_servers,
        "skills (skills_dir)": environment.skills_dir,
        "a network allowlist": any(each.network_mode == "allowlist" or each.allowed_hosts for each in settings.phases),
        "an earlier conversation (trajectory.json)": task.has("trajectory.json"),
    }
    return [feature for feature, needed in needs.items() if needed]


def _refusal(refused: dict[str, list[str]]) -> str:
    lines = [f"  {task} {reason}" for task, reasons in refused.items() for reason in reasons]
    # A word of -k cannot hold every character that a name can.
    words = (max(re.split(r"[^\w./:+-]", task), key=len) for task in refused)
    keyword = shlex.quote(" and ".join(f"not {word}" for word in words))
    return "\n".join([f"{count(len(refused), 'task')} cannot run:", *lines, f"To run the rest, pass -k {keyword}"])


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    return f"{count(len(names), 'task')} ({shorten(', '.join(names[:3]), 200)}{', ...' if len(names) > 3 else ''})"
