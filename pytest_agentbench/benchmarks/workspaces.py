"""Opening a workspace of any benchmark."""

from ..core.benchmark import Benchmark
from ..core.errors import InfrastructureError
from ..core.task import Task
from ..sandbox.runtime import Runtime
from ..sandbox.workspace import SandboxedWorkspace
from .abilities import MakesWorkspaces, ability
from .guard import guarded


def open_workspace(benchmark: Benchmark, task: Task, runtime: Runtime) -> SandboxedWorkspace:
    """Make a new workspace for the task. The caller closes its handle."""
    if maker := ability(benchmark, MakesWorkspaces):
        return maker.workspace(task, runtime)
    workspace = runtime.workspace(benchmark.requirements)
    try:
        with guarded(benchmark, "prepare"):
            benchmark.prepare(task, workspace)
        workspace._handle.note_stub(benchmark.answer_file)
    except BaseException as error:
        workspace._handle.close()
        if isinstance(error, AssertionError):  # It would pass for a wrong answer.
            raise InfrastructureError(f"{benchmark.name}: prepare() failed: {error}") from error
        raise
    return workspace
