"""What one pytest process shares between its attempts."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from ..core.errors import InfrastructureError
from ..host.cache import Progress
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
        return SandboxedWorkspace(self.sandbox, lambda: self.python(requirements))

    def close(self) -> None:
        self._exits.close()
        self._shared.clear()
