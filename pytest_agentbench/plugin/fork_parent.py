"""The process from which local workers are forked. Its standard input is a socket to ``forking.py``."""

import gc
import importlib.metadata
import inspect
import json
import os
import platform
import signal
import socket
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from ..agents.inputs import SYSTEM_FOLDERS
from ..benchmarks.catalogue import built_in_packages
from ..host.file_watch import WATCH

READY = b"ready"
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()

# Each worker would import these. They start no thread, and read nothing that tells one worker from another.
_LIBRARIES = ["execnet", "faulthandler", "pdb", "pytest_agentbench.plugin.activation", "readline", "wrapt"]
# These plugins come with our dependencies. Any other counts as the user's code.
_PLUGINS = {
    "anyio": ["anyio.pytest_plugin"],
    "huggingface_hub": ["huggingface_hub._pytest_plugin"],
    "platformdirs": ["platformdirs.pytest_plugin"],
    "pytest_agentbench": ["pytest_agentbench.plugin"],
    "pytest_html": ["pytest_html.fixtures", "pytest_html.hooks", "pytest_html.plugin"],
    "pytest_metadata": ["pytest_metadata.hooks", "pytest_metadata.plugin"],
    "pytest_timeout": ["pytest_timeout"],
    "xdist": ["xdist.looponfail", "xdist.newhooks", "xdist.plugin"],
}


def serve() -> None:
    """Return only in a fork, which has a worker's standard streams. If a fork could go wrong, say why and exit."""
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the controller and the workers.
    parent = os.getpid()
    with suppress(OSError, ValueError), socket.socket(fileno=os.dup(0)) as controller:
        ours, users, controllers_files = json.loads(sys.stdin.readline())
        with open(os.devnull, "rb") as nothing:  # A library may ask a question on import.
            os.dup2(nothing.fileno(), 0)
        obstacle = _load(ours, users, controllers_files) or _obstacle(controller, controllers_files)
        controller.sendall(obstacle.encode(errors="replace") if obstacle else READY)
        if not obstacle:
            _fork_on_request(controller)
    if os.getpid() == parent:
        os._exit(0)
    signal.signal(signal.SIGINT, on_interrupt)
    if numpy_random := sys.modules.get("numpy.random"):  # Python's own generator sees to this by itself.
        numpy_random.seed()


def top_level_files() -> dict[str, str]:
    """Name the file of each module and package that has been imported, leaving out the modules in packages."""
    return _files_of([name for name in sys.modules.copy() if "." not in name and name != "__main__"])


def _files_of(modules: Iterable[str]) -> dict[str, str]:
    # A lazy module would load if it were asked for an attribute.
    files = {name: inspect.getattr_static(sys.modules.get(name), "__file__", None) for name in modules}
    return {name: os.path.realpath(file) for name, file in files.items() if isinstance(file, str)}


def _load(ours: list[str], users: list[str], controllers_files: dict[str, str]) -> str | None:
    """Import what the workers share. Say what is wrong with the user's part of that, if anything is."""
    gc.disable()
    before = top_level_files()
    plugins = [name for package, names in _PLUGINS.items() if package in controllers_files for name in names]
    pytests_own = [f"_pytest.{name}" for name in getattr(sys.modules["_pytest.config"], "default_plugins", ())]
    benchmarks = [f"{package}.{part}" for package in built_in_packages() for part in ("benchmark", "suite")]
    for name in (*_LIBRARIES, *pytests_own, *plugins, *benchmarks, *ours):
        with suppress(ImportError):
            import_module(name)
    read = [file for name, file in top_level_files().items() if name not in before]
    for name in users:
        try:
            read += _files_read_by(name)
        except (Exception, SystemExit) as error:
            return f"{name} cannot be imported ({type(error).__name__}: {error})"
    # Only a worker notes which files an agent reads, and so whether a run may be resumed.
    if file := next((file for file in read if not _is_installed(Path(file))), None):
        return f"{file} is read on import, and is not part of an installed library"

    # Without this mark, pytest warns of a plugin that was imported before it could rewrite the asserts.
    for name in {*top_level_files(), *plugins} - sys.stdlib_module_names:
        if module := sys.modules.get(name):
            module.__doc__ = f"{module.__doc__ or ''}\nPYTEST_DONT_REWRITE"
    _spare_pages()
    gc.enable()
    return None


def _files_read_by(module: str) -> list[str]:
    """Import the module, and name the code and the data that this loads, leaving out the system's files."""
    before = set(sys.modules)
    WATCH.start()
    import_module(module)
    system = tuple(folder for folder in SYSTEM_FOLDERS if not Path.cwd().is_relative_to(folder))
    data = [path for path in WATCH.at_import if os.path.isfile(path) and not path.startswith(system)]
    WATCH.stop()
    new = [name for name in sys.modules.keys() - before if not name.startswith("pytest_agentbench.")]
    return [*_files_of(new).values(), *map(os.path.realpath, data)]


def _spare_pages() -> None:
    """A fork copies each page on which it so much as counts a reference. These steps have it touch fewer."""
    # pytest and xdist ask for both, and the answers are cached.
    platform.platform()
    list(importlib.metadata.distributions())
    # pytest goes through all the modules' names, which lie scattered. The copies lie side by side.
    sys.modules.update({name.encode().decode(): sys.modules.pop(name) for name in list(sys.modules)})
    # Dropping an entry of this cache touches its name.
    getattr(sys, "_clear_internal_caches" if sys.version_info >= (3, 13) else "_clear_type_cache")()
    gc.freeze()


def _is_installed(file: Path) -> bool:
    return file.is_relative_to(_STANDARD_LIBRARY) or bool({"site-packages", "dist-packages"} & set(file.parts))


def _obstacle(controller: socket.socket, controllers_files: dict[str, str]) -> str | None:
    """Find what a library, a ``sitecustomize`` or a ``.pth`` file has done that its forks would lose or share."""
    if len(os.listdir("/proc/self/task")) > 1:
        return "a thread was started on import"
    # The listing takes a descriptor too.
    if len({*map(int, os.listdir("/proc/self/fd"))} - {0, 1, 2, controller.fileno()}) > 1:
        return "a file or a connection was opened on import"
    monitored = sys.version_info >= (3, 12) and any(map(sys.monitoring.get_tool, range(6)))
    if sys.gettrace() or sys.getprofile() or monitored:
        return "a tracer or a profiler is running"
    for name, file in top_level_files().items():
        if controllers_files.get(name, file) != file:
            return f"pytest has imported {controllers_files[name]} in place of {file}"
    return None


def _fork_on_request(controller: socket.socket) -> None:
    """Return in each worker, and once the controller has hung up."""
    while streams := socket.recv_fds(controller, 1, 3)[1]:
        reader, writer = os.pipe()
        if not (between := os.fork()):
            _leave_an_orphan(writer)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
        for descriptor in (*streams, writer):
            os.close(descriptor)
        with open(reader, "rb") as told:
            if not between:
                return
            os.waitpid(between, 0)  # By now the controller has adopted the worker.
            controller.sendall(told.read() or b"failed")


def _leave_an_orphan(tell: int) -> None:
    """Fork, write the child's id, and exit. Only the child returns."""
    between = os.getpid()
    try:
        if worker := os.fork():
            os.write(tell, b"%d" % worker)
    finally:
        if os.getpid() == between:
            os._exit(0)
