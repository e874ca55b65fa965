"""What one pytest process shares between its attempts."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from ..core.errors import InfrastructureError
from ..host.cache import Progress
from .docker.container_spec import ContainerSpec
from .docker.task_container import TaskContainer
from .docker.task_engine import ContainerSite, TaskEngine
from .docker.task_images import ReadyImage, TaskImage
from .pool import Pool, WarmSandboxes
from .sites import SandboxSite
from .spec import Sandbox, Spec
from .venvs import Recipe
from .workspace import SandboxedWorkspace

T = TypeVar("T")


@dataclass
class Runtime:
    sandbox: Sandbox
    progress: Progress
    #: An id that all workers of one pytest command share, and no other command.
    invocation: str
    #: The seconds for one grading. None stands for the benchmark's own limit.
    grade_timeout: float | None = None
    #: No container may see these paths of the host's.
    hidden: Sequence[Path] = ()
    pool: Pool = field(default_factory=WarmSandboxes)
    _shared: dict[str, Any] = field(default_factory=dict)
    _exits: ExitStack = field(default_factory=ExitStack)

    def shared(self, key: str, make: Callable[[], AbstractContextManager[T]]) -> T:
        """Make something costly on first use, and close it at the end. A failure to make it is not retried."""
        if key not in self._shared:
            try:
                self._shared[key] = self._exits.enter_context(make())
            except InfrastructureError as error:
                self._shared[key] = error
        if isinstance(self._shared[key], InfrastructureError):
            raise InfrastructureError(*self._shared[key].args)
        return cast(T, self._shared[key])

    def python(self, requirements: Sequence[str] = ()) -> Spec:
        """Describe the Python at hand with these packages, and build it now, outside any attempt's time."""
        recipe = Recipe(list(requirements))
        self.shared(f"python with {recipe.packages}", lambda: nullcontext(self.sandbox.provide(recipe, self.progress)))
        return Spec(recipe)

    def workspace(self, requirements: Sequence[str]) -> SandboxedWorkspace:
        """Make an empty workspace on the Python at hand, with these packages."""
        return SandboxedWorkspace(SandboxSite(self.sandbox, lambda: self.python(requirements)))

    @property
    def engine(self) -> TaskEngine:
        return self.shared("engine", lambda: closing(TaskEngine(self.hidden, self.progress)))

    def image(self, image: TaskImage) -> ReadyImage:
        """Pull or build a task's own image, if the engine lacks it."""
        return self.engine.image(image)

    def container(self, spec: ContainerSpec) -> TaskContainer:
        """Start a new container of a task's own image. The caller closes it."""
        return self.engine.start(spec)

    def container_workspace(self, spec: ContainerSpec) -> SandboxedWorkspace:
        """Make a workspace that is a container of a task's own image."""
        return SandboxedWorkspace(ContainerSite(self.engine, spec))

    def close(self) -> None:
        self.pool.close()
        self._exits.close()
        self._shared.clear()
