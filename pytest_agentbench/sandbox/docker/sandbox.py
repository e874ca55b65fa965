"""The docker sandbox starts a container for each workspace and each grader."""

import json
import os
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.finding import Finding
from ...host.cache import Progress
from ...host.files import remove_tree
from ..copies import private_copy
from ..mounts import HOME, SCRATCH, TRUSTING_GIT, USER_ID, VENV, WORKSPACE, data_folder
from ..spec import GuestProcess, HostFolder, Layout, Spec, base_environment
from ..venvs import Recipe
from .archives import packed
from .container import Container
from .container_process import ContainerProcess
from .engine import connect, engine_faults, engine_problem, find_image, is_podman, is_rootless
from .leftovers import sweep
from .program_mounts import program_mounts
from .venvs import ImageVenv, ImageVenvs

if TYPE_CHECKING:
    from docker import APIClient

# This restarts Python with only our variables, because engines add their own, such as proxies with passwords.
_CLEAN_START = (
    "import json, os, sys; os.execve(sys.executable, [sys.executable, '-c', sys.argv[1]], json.loads(sys.argv[2]))"
)
# podman would make /var/tmp and /run writable on its own, out of the guest's sight.
_SCRATCH = [*SCRATCH, "/var/tmp"]
_THREADS_PER_PROCESS = 4
# This much memory is added for the guest itself and the libraries that it has loaded.
_SPARE_MEMORY = 1 << 30


class Docker:
    name = "docker"
    warning: str | None = None

    def __init__(self, private: Sequence[Path] = (), image: str | None = None) -> None:
        """The ``private`` paths stay hidden, even where they lie inside an agent's program."""
        self._private = {path.resolve() for path in private}
        self._image = image or os.environ.get("AGENTBENCH_IMAGE") or None
        self._venvs = ImageVenvs(self._image)

    def __reduce__(self) -> tuple[type["Docker"], tuple[list[Path], str | None]]:
        """A copy in another process makes its own connection."""
        return Docker, (list(self._private), self._image)

    @property
    def description(self) -> str:
        return f"{self.name} ({self._venvs.name})"

    def with_image(self, image: str) -> "Docker":
        return Docker(list(self._private), image)

    def problem(self) -> str | None:
        return engine_problem()

    def prepare(self, progress: Progress) -> list[str]:
        with engine_faults():
            sweep(self._api)
        venv = self.provide(Recipe(), progress)
        note = f"The sandbox's image is {self._venvs.name}, with Python {venv.image.python}."
        if venv.lacks:
            shell = "; commands run in sh" if "bash" in venv.lacks else ""
            note += f" It lacks {', '.join(venv.lacks)}{shell}."
        return [note]

    def provide(self, recipe: Recipe, progress: Progress) -> ImageVenv:
        return self._venvs.provide(self._api, recipe, progress)

    def diagnose(self, recipe: Recipe) -> list[Finding]:
        state = "present" if find_image(self._api, self._venvs.name) else "pulled on first use"
        libraries = ", and libraries are installed on top of it" if recipe.packages else ""
        return [Finding(True, f"image {self._venvs.name}: {state}{libraries}")]

    def launch(self, spec: Spec, script: str) -> GuestProcess:
        venv = self.provide(spec.recipe, lambda line: None)
        image = self._venvs.with_data(self._api, venv, spec.data)
        env = {**venv.base.env, **base_environment(VENV, HOME), **{name: data_folder(name) for name in spec.data}}
        env["PATH"] = ":".join(dict.fromkeys(f"{env['PATH']}:{venv.base.env.get('PATH') or '/bin'}".split(":")))
        if spec.on_host:
            env |= TRUSTING_GIT
        argv = [f"{VENV}/bin/python", "-I", "-S", "-c", _CLEAN_START, script, json.dumps({**env, **spec.env})]
        user, group = self._user_of_host_files() if spec.on_host else (USER_ID, USER_ID)
        options = {"user": f"{user}:{group}", "hostname": "sandbox", "working_dir": WORKSPACE}
        on_disk = [WORKSPACE] if spec.project or spec.on_host else []
        layout = Layout(VENV, _SCRATCH, [str(path) for path in spec.programs], on_disk)
        config = self._host_config(spec, on_disk, user, group)
        with ExitStack() as on_failure:
            if spec.on_host:
                owner = os.geteuid() or user
                copy = private_copy(spec.project, owner, spec.label)
                on_failure.callback(remove_tree, copy.parent)
                config["mounts"].append({"Type": "bind", "Source": str(copy), "Target": WORKSPACE})
                layout = replace(layout, remove=str(copy.parent), host_folder=HostFolder(str(copy), owner))
            volumes = [] if spec.on_host else on_disk
            container = Container(self._api, image, argv, "sandbox", config, volumes=volumes, **options)
            on_failure.callback(container.close)
            if spec.project and volumes:
                with packed({".": spec.project}, USER_ID) as archive:
                    container.put(WORKSPACE, archive)
            container.start()
            on_failure.pop_all()
        return ContainerProcess(container, layout)

    def _user_of_host_files(self) -> tuple[int, int]:
        """Return the user and the group that a container needs in order to write to a folder of ours."""
        if is_rootless(self._api):  # Such an engine runs as us, and shows our files as root's.
            return 0, 0
        return (os.geteuid(), os.getegid()) if os.geteuid() else (USER_ID, USER_ID)

    def _host_config(self, spec: Spec, on_disk: Sequence[str], user: int, group: int) -> dict[str, Any]:
        limits = spec.limits
        # podman has its own word for the owner, and unless told otherwise copies in what a tmpfs covers.
        empty, owned = ("notmpcopyup,", "U") if self._is_podman else ("", f"uid={user},gid={group}")
        # Room above each limit lets the guest see the breach, and name it, before the kernel steps in.
        scratch = f"{empty}{owned},mode=755,exec,size={limits.disk * 3 // 2}"
        memory = (limits.memory + limits.disk) * 3 // 2 + _SPARE_MEMORY
        mounts, tmpfs = program_mounts(self._api, spec.programs, self._private)
        tmpfs |= {folder: scratch for folder in _SCRATCH if folder not in on_disk}
        tmpfs["/run"] = f"{empty}mode=755"
        return {
            "network_mode": None if spec.network else "none",
            "extra_hosts": {"sandbox": "127.0.0.1"},
            "cap_drop": ["ALL"],
            "read_only": True,
            "ipc_mode": "private",
            "init": False,
            "auto_remove": True,
            "tmpfs": tmpfs,
            "mounts": mounts,
            "mem_limit": memory,
            "memswap_limit": memory,
            "pids_limit": limits.processes * _THREADS_PER_PROCESS,
        }

    @cached_property
    def _api(self) -> "APIClient":
        api = connect()
        weakref.finalize(self, api.close)
        return api

    @cached_property
    def _is_podman(self) -> bool:
        return is_podman(self._api)
