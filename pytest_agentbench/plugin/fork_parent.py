"""The process from which local workers are forked. Its standard input is a socket to ``forking.py``."""

import gc
import json
import os
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module

from ..benchmarks.catalogue import built_in_packages

# Each worker would import these. They start no thread, and read nothing that tells one worker from another.
_LIBRARIES = ["execnet", "pdb", "pytest_agentbench.plugin.activation", "wrapt"]
# These come with our dependencies. Any other plugin counts as the user's code.
_PLUGINS = [
    "anyio.pytest_plugin",
    "huggingface_hub._pytest_plugin",
    "platformdirs.pytest_plugin",
    "pytest_agentbench.plugin",
    "pytest_html.fixtures",
    "pytest_html.plugin",
    "pytest_metadata.plugin",
    "pytest_timeout",
    "xdist.looponfail",
    "xdist.plugin",
]


def serve() -> None:
    """Return only in a fork, which has a worker's standard streams. Exit if a fork could go wrong."""
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the controller and the workers.
    parent = os.getpid()
    with suppress(Exception), socket.socket(fileno=os.dup(0)) as controller:
        libraries, controllers_files = json.loads(sys.stdin.readline())
        _load(libraries, controllers_files)
        if _may_fork(controller, controllers_files):
            controller.sendall(b"+")
            _fork_on_request(controller)
    if os.getpid() == parent:
        os._exit(0)
    signal.signal(signal.SIGINT, on_interrupt)


def top_level_files() -> dict[str, str]:
    """Name the file of each module and package that has been imported, leaving out the modules in packages."""
    modules = {name: module for name, module in sys.modules.copy().items() if "." not in name and name != "__main__"}
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in modules.items()}
    return {name: os.path.abspath(file) for name, file in files.items() if isinstance(file, str)}


def _load(libraries: list[str], controllers_files: dict[str, str]) -> None:
    gc.disable()
    plugins = [name for name in _PLUGINS if name.partition(".")[0] in controllers_files]
    pytests_own = [f"_pytest.{name}" for name in getattr(sys.modules["_pytest.config"], "default_plugins", ())]
    ours = [f"{package}.{part}" for package in built_in_packages() for part in ("benchmark", "suite")]
    for name in (*_LIBRARIES, *pytests_own, *ours, *plugins, *libraries):
        with suppress(ImportError):
            import_module(name)
    # Without this mark, pytest warns of a plugin that was imported before it could rewrite the asserts.
    for name in {*top_level_files(), *plugins} - sys.stdlib_module_names:
        if module := sys.modules.get(name):
            module.__doc__ = f"{module.__doc__ or ''}\nPYTEST_DONT_REWRITE"
    gc.freeze()  # Or each fork's first collection would touch, and so copy, every page.
    gc.enable()


def _may_fork(controller: socket.socket, controllers_files: dict[str, str]) -> bool:
    """Look for the work of a ``sitecustomize`` or a ``.pth`` file, and for a module that the project has its own of."""
    alone = len(os.listdir("/proc/self/task")) == 1
    # The listing takes a descriptor too.
    holds_nothing = len({*map(int, os.listdir("/proc/self/fd"))} - {0, 1, 2, controller.fileno()}) == 1
    monitored = sys.version_info >= (3, 12) and any(map(sys.monitoring.get_tool, range(6)))
    same_modules = all(controllers_files.get(name, file) == file for name, file in top_level_files().items())
    return alone and holds_nothing and same_modules and not (sys.gettrace() or sys.getprofile() or monitored)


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
