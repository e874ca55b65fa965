"""This module starts the containers of tasks that have their own image, for workspaces and for grading."""

import os
import uuid
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import InfrastructureError
from ...host.cache import Progress
from ...host.files import remove_tree
from ..copies import private_copy
from ..mounts import in_system
from ..spec import HostFolder, Limits
from . import lent_programs
from .container_spec import ContainerSpec
from .engine import connect, engine_faults, is_rootless
from .leftovers import BUILD, LABEL, labels, sweep
from .program_mounts import program_mounts
from .task_container import TaskContainer
from .task_images import ReadyImage, TaskImage, missing_note, provide_image, with_setup


class TaskEngine:
    def __init__(self, private: Sequence[Path], progress: Progress) -> None:
        """The ``private`` paths stay hidden, even where they lie inside an agent's program."""
        self._api = connect()
        self._private = {path.resolve() for path in private}
        self._progress = progress
        self._images: dict[TaskImage, ReadyImage | InfrastructureError] = {}

    def prepare(self, images: Collection[TaskImage]) -> list[str]:
        """Get ready for a run, and return lines for its header."""
        with engine_faults():
            sweep(self._api)
        return missing_note(self._api, images)

    def image(self, image: TaskImage) -> ReadyImage:
        """Pull or build the image, if the engine lacks it. A failure is not retried."""
        if image not in self._images:
            try:
                self._images[image] = self._provide(image)
            except InfrastructureError as error:
                self._images[image] = error
        if isinstance(ready := self._images[image], InfrastructureError):
            raise InfrastructureError(*ready.args)
        return ready

    def start(self, spec: ContainerSpec, programs: Sequence[Path] = ()) -> TaskContainer:
        """Start a new container, which shows the files of an agent's program. The caller closes it."""
        return self._start(spec, self.image(spec.image), programs)

    def move_to_host(
        self, spec: ContainerSpec, old: TaskContainer, programs: Sequence[Path], label: str
    ) -> TaskContainer:
        """Start a container with the files of another, whose working directory is a folder on the host."""
        with ExitStack() as exits:
            name = f"{LABEL}-build:{uuid.uuid4().hex}"
            old.save(name, [f'LABEL {key}="{value}"' for key, value in labels(BUILD).items()])
            exits.callback(self._remove_image, name)
            folder = private_copy(None, os.geteuid(), label)
            exits.callback(remove_tree, folder.parent)
            mount = {"Type": "bind", "Source": str(folder), "Target": old.workdir}
            new = self._start(spec, replace(old.image, id=name), programs, [mount])
            new.exits.push(exits.pop_all())
        with ExitStack() as on_failure, old.exported() as archives:
            on_failure.callback(new.close)
            # A rootless engine runs as us, so there root's files are ours already.
            new.host_folder = HostFolder(str(folder), 0 if is_rootless(self._api) else os.geteuid())
            new.execute("git config --system --add safe.directory '*'", timeout=60, user="0")
            new.restore(archives)
            on_failure.pop_all()
        return new

    def close(self) -> None:
        self._api.close()

    def _provide(self, image: TaskImage) -> ReadyImage:
        source = provide_image(self._api, image, self._progress)

        def set_up(name: str) -> None:
            self._progress(f"Preparing the image {image.origin}. This happens once.")
            with closing(TaskContainer(self._api, ContainerSpec(image), source)) as container:
                result = container.execute(image.setup, timeout=image.timeout, user="0", keep=2000)
                if result.status:
                    ended = f"exited with status {result.status}"
                    how = Limits().describe(result.exceeded, image.timeout) if result.exceeded else ended
                    raise InfrastructureError(
                        f"Cannot prepare the image {image.origin}: the script {how}.\n\n{result.output}"
                    )
                container.save(name)

        return with_setup(self._api, source, image, set_up) if image.setup else source

    def _start(
        self, spec: ContainerSpec, image: ReadyImage, programs: Sequence[Path], more: Sequence[dict[str, Any]] = ()
    ) -> TaskContainer:
        system = [path for path in programs if in_system(path) and path.is_file()]
        lent = lent_programs.LentPrograms(system)
        mounts, covers = program_mounts(self._api, [path for path in programs if path not in system], self._private)
        if system:  # They come last on the PATH, so that they neither hide the image's own nor block installing one.
            spec = replace(spec, preamble=f'PATH="$PATH:{lent_programs.FOLDER}"; {spec.preamble}'.rstrip("; "))
        container = TaskContainer(self._api, spec, image, {"mounts": [*mounts, *lent.mounts(), *more], "tmpfs": covers})
        with ExitStack() as on_failure:
            on_failure.callback(container.close)
            if system:
                container.put("/", lent.launchers())
            on_failure.pop_all()
        return container

    def _remove_image(self, name: str) -> None:
        with suppress(InfrastructureError), engine_faults():  # A later run removes it otherwise.
            self._api.remove_image(name, noprune=True)


class ContainerSite:
    """A workspace that is a container of the task's image."""

    project = None
    limits = Limits()
    starts_slowly = True

    def __init__(self, engine: TaskEngine, spec: ContainerSpec) -> None:
        self._engine = engine
        self._spec = spec

    def prepare(self) -> None:
        self._engine.image(self._spec.image)

    def start(self, programs: Sequence[Path], label: str, *, on_host: bool) -> TaskContainer:
        return self._engine.start(self._spec, programs)

    def move_to_host(self, old: TaskContainer, programs: Sequence[Path], label: str) -> TaskContainer:
        if not self._spec.on_host:
            raise InfrastructureError(
                "This task's workspace is a whole container, so it has no workspace.path. "
                "Use workspace.run, or run the agent inside the container with --agent=cmd:COMMAND."
            )
        return self._engine.move_to_host(self._spec, old, programs, label)
