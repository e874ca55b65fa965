"""A task's container as the agent gets it, and the patch of what the agent changed there."""

import errno
import shlex
from functools import cache
from pathlib import Path

from ...core.errors import InfrastructureError
from ...sandbox.docker.container_spec import ContainerSpec
from ...sandbox.docker.task_container import TaskContainer
from ...sandbox.docker.task_images import TaskImage
from ...sandbox.spec import Limits
from ..index import patch_as_text
from ..patches import LITTER, MOST_BYTES, MOST_FILES
from .task import IssueTask

ACTIVATE = "{ source /opt/miniconda3/bin/activate && conda activate testbed; } >/dev/null 2>&1"
_CHECKOUT = "/testbed"
#: This repository records the tree as the agent finds it.
_START = "/var/lib/agentbench/start.git"
_PATCH = f"{_START}/patch"
_SETUP_SECONDS, _STEP_SECONDS = 1800, 600
_GIT_ENV = {"HOME": "/nonexistent", "XDG_CONFIG_HOME": "", "GIT_CONFIG_NOSYSTEM": "1"}
_GIT_ENV |= {"GIT_DIR": _START, "GIT_WORK_TREE": _CHECKOUT}
#: This applies a patch as ours are taken: to the files' bytes, whatever .gitattributes says of their line endings.
APPLY_EXACTLY = f"GIT_DIR={_START} GIT_WORK_TREE={_CHECKOUT} git apply"
_DIFF = "git diff-index --cached --no-renames --ignore-submodules=all refs/tags/start"
# Status 1 means that some paths were left out, such as an empty repository. What was ignored at first stays so.
_STAGE = f"""
git add --all --ignore-errors 2>/dev/null || [ $? = 1 ] || exit
git update-index --force-remove -z --stdin <{_START}/ignored && {_DIFF} --name-only >{_PATCH} && wc -l <{_PATCH}
"""


class StepFailed(InfrastructureError):
    """A command of ours failed in a container that still runs."""


class Refused(Exception):
    """The changes make no patch. The message says why."""


def image_of(task: IssueTask) -> TaskImage:
    platform = "linux/arm64" if ".arm64." in task.image else "linux/amd64"
    return TaskImage(task.image, platform=platform, timeout=_SETUP_SECONDS, setup=_setup_script())


def spec_of(task: IssueTask, *, network: bool = False) -> ContainerSpec:
    return ContainerSpec(image_of(task), _CHECKOUT, "0", network=network, preamble=ACTIVATE, on_host=True)


def take_patch(container: TaskContainer) -> str:
    """Return the changes to the tree since it was recorded, with new and binary files."""
    try:
        return _take_patch(container)
    except StepFailed as error:
        raise Refused(f"git cannot read them\n\n{error}") from None


def check_usable(container: TaskContainer) -> None:
    """Raise ``InfrastructureError`` unless the patch of a small change can be taken."""
    step(container, "write a file", "head -c 1000000 /dev/urandom >probe")
    _take_patch(container)


def _take_patch(container: TaskContainer) -> str:
    def diff(first: str = ":") -> bytes:
        step(container, "take the patch", f"{first}; {_DIFF} --patch --binary --full-index >{_PATCH}", env=_GIT_ENV)
        return read_changes(container, _PATCH)

    changed = int(step(container, "take the patch", _STAGE, env=_GIT_ENV).split()[-1])
    check_count(changed)
    return patch_as_text(diff(), lambda: diff(f"echo '* -diff' >>{_START}/info/attributes")) if changed else ""


def check_count(changed: int) -> None:
    if changed > MOST_FILES:
        raise Refused(f"{changed:,} files changed, and the limit is {MOST_FILES:,}")


def read_changes(container: TaskContainer, path: str) -> bytes:
    try:
        return container.read(path)
    except OSError as error:
        if error.errno == errno.EFBIG:
            raise Refused(f"they take more than {MOST_BYTES >> 20} MiB") from None
        raise StepFailed(f"Cannot read the changes in the task's container: {error.strerror}.") from None


def step(
    container: TaskContainer, purpose: str, script: str, stdin: bytes = b"", env: dict[str, str] | None = None
) -> str:
    """Run a script of ours as root, and return its whole output."""
    result = container.execute(script, timeout=_STEP_SECONDS, user="0", env=env, stdin=stdin, keep=Limits().output)
    if result.status:
        how = Limits().describe(result.exceeded, _STEP_SECONDS) if result.exceeded else "failed"
        raise StepFailed(f"Cannot {purpose}: the command {how} in the task's container.\n\n{result.output[-2000:]}")
    return result.output


@cache
def _setup_script() -> str:
    litter = shlex.quote("\n".join(LITTER))
    script = Path(__file__).with_name("prepare_image.sh").read_text(encoding="utf-8")
    return f"start={_START} litter={litter}\ncd {_CHECKOUT} || exit\n{script}"
