"""A real container engine for the tests: podman, with a store of its own and one small image."""

import io
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import psutil
import pytest

from pytest_agentbench.sandbox.docker.engine import connect, engine_problem

from .support import unavailable, wait_until

#: Busybox and python3: no bash, git, pip or network.
IMAGE = "localhost/agentbench-test:latest"

_PYTHON = "/usr/bin/python3"
# podman's own ulimits are above what some machines allow, and then no container starts.
_SETTINGS = """
[containers]
netns = "{netns}"
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
tmp_dir = "{folder}/tmp"
[network]
network_config_dir = "{folder}/net"
"""
_NO_PULLS = '[[registry]]\nlocation = "docker.io"\nblocked = true\n'


@pytest.fixture(scope="session")
def podman(tmp_path_factory):
    """The engine's address. The first worker to need it starts it, and the last to finish stops it."""
    for program in ("podman", "runc", "busybox", _PYTHON):
        if not shutil.which(program):
            unavailable(f"{program} is not installed")
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "podman"
    shared.mkdir(exist_ok=True)
    lock, link, mine = filelock.FileLock(shared / "lock"), shared / "engine", shared / f"user-{os.getpid()}"
    with pytest.MonkeyPatch.context() as patch:
        try:
            with lock:
                mine.touch()
                if new := not link.exists():
                    # Not under pytest's folder, whose path is too long for a socket's.
                    link.symlink_to(tempfile.mkdtemp(prefix="podman-"))
                patch.setenv("DOCKER_HOST", f"unix://{link.resolve()}/api.sock")
                patch.setenv("AGENTBENCH_IMAGE", IMAGE)
                if new:
                    _start(link.resolve())
                    import_image(IMAGE)
            yield os.environ["DOCKER_HOST"]
        finally:
            with lock:
                mine.unlink()
                if not any(psutil.pid_exists(int(user.name[5:])) for user in shared.glob("user-*")):
                    _stop(link.resolve())
                    link.unlink()


@contextmanager
def private_engine(bridged=False):
    """An empty engine that a test may kill. Gives its process.

    A ``bridged`` one gives containers a network, which leads nowhere since the engine has a namespace of its own.
    """
    folder = Path(tempfile.mkdtemp(prefix="podman-"))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DOCKER_HOST", f"unix://{folder}/api.sock")
            yield _start(folder, bridged)
    finally:
        _stop(folder)


def import_image(name, python=True, programs=()):
    """Make an image of the host's busybox, Python and other programs, with the libraries that they load."""
    busybox = shutil.which("busybox")
    files = {"/bin/busybox": busybox, **{f"/usr/bin/{Path(each).name}": each for each in programs}}
    linked = list(files.values())
    if python:
        library = _output(_PYTHON, "-c", "import os; print(os.path.dirname(os.__file__))").strip()
        files |= {_PYTHON: _PYTHON, library: library}
        linked += [_PYTHON, *Path(library).glob("lib-dynload/*.so")]
    files |= {path: path for path in re.findall(r"\s(/\S+) \(", _output("ldd", *linked))}

    def wanted(member):
        return None if re.search(r"/(config-3[^/]*|test|site-packages)$", member.name) else member

    root = io.BytesIO()
    with tarfile.open(fileobj=root, mode="w", dereference=True) as archive:
        for target, source in files.items():
            archive.add(source, target, filter=wanted)
        for applet in set(_output(busybox, "--list").split()) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(link)
        tmp = tarfile.TarInfo("tmp")
        tmp.type, tmp.mode = tarfile.DIRTYPE, 0o1777
        archive.addfile(tmp)
    with connect() as api:
        api.import_image_from_data(root.getvalue(), repository=name.removesuffix(":latest"))


def _podman(folder, *arguments, within=()):
    env = {"CONTAINERS_CONF": f"{folder}/containers.conf", "CONTAINERS_REGISTRIES_CONF": f"{folder}/registries.conf"}
    # For each new client, podman searches dpkg's database, which takes longer than a build. An empty one is quick.
    env["DPKG_ADMINDIR"] = f"{folder}/no-packages"
    command = [*within, "podman", "--root", f"{folder}/root", "--runroot", f"{folder}/run", *arguments]
    # When a container runs out of memory, podman leaves a file named "oom" in its working directory.
    with open(folder / "log", "a") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        return subprocess.Popen(command, cwd=folder, env={**os.environ, **env}, **streams)


def _start(folder, bridged=False):
    (folder / "containers.conf").write_text(_SETTINGS.format(folder=folder, netns="bridge" if bridged else "none"))
    (folder / "registries.conf").write_text(_NO_PULLS)
    within = ["unshare", "--net"] if bridged else []
    process = _podman(folder, "system", "service", "--time=0", os.environ["DOCKER_HOST"], within=within)
    (folder / "pid").write_text(str(process.pid))
    wait_until(lambda: process.poll() is not None or not engine_problem(), "podman answers")
    if process.poll() is not None:
        unavailable(f"podman does not start: {(folder / 'log').read_text()}")
    return process


def _stop(folder):
    with suppress(psutil.NoSuchProcess):
        service = psutil.Process(int((folder / "pid").read_text()))
        for process in [*service.children(recursive=True), service]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    _podman(folder, "rm", "--all", "--force", "--time=0").wait()
    mounts = [each.mountpoint for each in psutil.disk_partitions(all=True) if each.mountpoint.startswith(f"{folder}/")]
    for mount in sorted(mounts, reverse=True):
        subprocess.run(["umount", "--lazy", mount], capture_output=True)
    shutil.rmtree(folder, ignore_errors=True)


def _output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout
