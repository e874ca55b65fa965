"""The bubblewrap sandbox runs code in new namespaces, with a read-only view of the system's programs."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..host import processes
from .copies import private_copy
from .host_process import HostProcess
from .host_venvs import HostSandbox
from .mounts import HOME, SCRATCH, USER_ID, VENV, WORKSPACE, data_folder, mounts_and_masks
from .overlays import can_rename_every_folder, mounting_overlay
from .spec import NOBODY, GuestProcess, HostFolder, Layout, Limits, Spec, base_environment, sandbox_owner

_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"]
# The rest of /etc stays out: it may hold credentials, such as a package index's.
_SHARED_ETC = ["alternatives", "fonts", "ld.so.cache", "mime.types", "os-release", "protocols", "services"]
_SHARED_ETC += ["ssl/certs"]
# A sandbox with the network also needs these, to look up names and to check certificates.
_NETWORK_ETC = ["hosts", "nsswitch.conf", "resolv.conf", "ca-certificates", "pki/ca-trust", "pki/tls/certs"]
_OWN_ETC = {
    "passwd": f"agent:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\nnobody:x:{NOBODY}:{NOBODY}::/:/bin/false\n",
    "group": f"agent:x:{USER_ID}:\nnogroup:x:{NOBODY}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    # A repository that is shared with the host may be root's, and git distrusts another user's.
    "gitconfig": "[safe]\ndirectory = *\n",
}

_INSTALL = "bubblewrap is not installed. On Linux, run `sudo apt install bubblewrap` (or use dnf, pacman, apk)."
_APPARMOR = (
    "AppArmor forbids its user namespace, as on Ubuntu 24.04 and GitHub's runners. "
    "Allow it with `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`."
)
_NAMESPACES = (
    "It needs unprivileged user namespaces: check `sysctl user.max_user_namespaces`, "
    "or start the container that this runs in with `--privileged`."
)


class Bubblewrap(HostSandbox):
    name = description = "bwrap"
    warning: str | None = None

    def __init__(self, private: Sequence[Path] = ()) -> None:
        """The ``private`` paths stay hidden, even where they lie inside a folder that is shown."""
        super().__init__()
        self._private = sorted({path.resolve() for path in (*private, Path("/usr/src"))})
        self._program = shutil.which("bwrap") or ""
        self._overlay_works: bool | None = None

    def problem(self) -> str | None:
        if not self._program:
            return _INSTALL
        if os.geteuid() == 0 and not shutil.which("setpriv"):
            return "Started by root, bubblewrap needs `setpriv` to drop privileges. Install util-linux."
        try:
            probe = self._probe(":")
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"bubblewrap does not start: {error}"
        if probe.returncode == 0:
            return None
        said = probe.stderr.decode(errors="replace").strip()
        apparmor = "uid map: Permission denied" in said or "RTM_NEWADDR" in said
        return f"bubblewrap does not work here ({said}). {_APPARMOR if apparmor else _NAMESPACES}"

    def launch(self, spec: Spec, script: str) -> GuestProcess:
        venv = self.provide(spec.recipe, lambda line: None)
        data = {variable: data_folder(variable) for variable in spec.data}
        mounts = {VENV: venv.folder, **{data[variable]: folder for variable, folder in spec.data.items()}}
        if not venv.python_prefix.is_relative_to("/usr"):
            # Python is mounted at its own path, because that path is compiled into it. Only these folders are shown,
            # because the whole prefix may be a home folder.
            parts = (venv.python_prefix / name for name in ("bin", "lib", "lib64"))
            mounts.update({str(part): part for part in parts if part.exists()})
        mounts.update({str(path): path for path in spec.programs})
        layout = Layout(VENV, SCRATCH, list(mounts), own_users=True)
        copy = None
        if spec.on_host or (spec.project and not self._can_overlay(spec.project)):
            copy = private_copy(spec.project, sandbox_owner(), spec.label)
            host_folder = HostFolder(str(copy), sandbox_owner())
            layout = replace(layout, on_disk=[WORKSPACE], remove=str(copy.parent), host_folder=host_folder)
        argv, fds = self._command(mounts, spec.limits, copy or spec.project, overlay=not copy, network=spec.network)
        env = {**base_environment(VENV, HOME), **data, **spec.env}
        return HostProcess([*argv, f"{VENV}/bin/python", "-c", script], env, layout, fds=fds)

    def _can_overlay(self, project: Path) -> bool:
        """Tell whether an overlay on the project would behave as a copy does.

        That depends on the user, the kernel and the file system.
        """
        if os.environ.get("AGENTBENCH_OVERLAY") == "0" or os.geteuid() != 0 or project.stat().st_uid != NOBODY:
            return False
        if self._overlay_works is None:
            # ``mv`` copies a folder that it cannot rename, and a file in it then has another inode.
            probe = 'was=$(stat -c %i .git/HEAD) && mv .git .moved && test "$was" = "$(stat -c %i .moved/HEAD)"'
            self._overlay_works = self._probe(probe, project).returncode == 0
        return self._overlay_works and can_rename_every_folder(project)

    def _probe(self, script: str, project: Path | None = None) -> "subprocess.CompletedProcess[bytes]":
        argv, fds = self._command({}, Limits(), project, overlay=True)
        try:
            return processes.run([*argv, "/bin/sh", "-c", script], env={}, pass_fds=fds, timeout=60)
        finally:
            for fd in fds:
                os.close(fd)

    def _command(
        self, mounts: Mapping[str, Path], limits: Limits, project: Path | None, *, overlay: bool, network: bool = False
    ) -> tuple[list[str], tuple[int, ...]]:
        """Build bubblewrap's command line, and return it with the descriptors that it must inherit."""
        argv: list[str] = []
        sources = {**mounts, **({WORKSPACE: project} if project else {})}
        # Room above the limit lets the guest see the breach, and name it, before writes start to fail.
        room = limits.disk * 3 // 2
        shared_etc = [*_SHARED_ETC, *_NETWORK_ETC] if network else _SHARED_ETC
        own_etc = {name: text for name, text in _OWN_ETC.items() if name not in shared_etc}
        if os.geteuid() == 0:
            argv, sources = self._move_mounts(sources, shared_etc)
            if project and overlay:
                argv += mounting_overlay(sources[WORKSPACE], room)
            # The kernel exempts root from the limit on processes, and lets it read root's files whatever its
            # capabilities. So the sandbox runs as ``nobody``.
            argv += [shutil.which("setpriv") or "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        argv += [self._program, "--unshare-all", "--unshare-user", "--uid", str(USER_ID), "--gid", str(USER_ID)]
        argv += ["--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1"]
        argv += ["--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev", *self._if_known("--disable-userns")]
        if network:
            argv.append("--share-net")
        if project:
            argv += ["--bind", str(sources.pop(WORKSPACE)), WORKSPACE]
        for folder in SCRATCH[1:] if project else SCRATCH:
            argv += [*self._if_known("--size", str(room)), "--tmpfs", folder]
        argv += ["--symlink", "/tmp", "/var/tmp"]
        argv += _showing(_SYSTEM, shared_etc, "--ro-bind-try")
        fds = tuple(_pipe_holding(text) for text in own_etc.values())
        for fd, name in zip(fds, own_etc, strict=True):
            argv += ["--file", str(fd), f"/etc/{name}"]
        argv += self._mount_options(sources)
        argv += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKSPACE, "--"]
        return argv, fds

    def _move_mounts(self, mounts: Mapping[str, Path], etc: Sequence[str]) -> tuple[list[str], dict[str, Path]]:
        """Return the command line of an outer bubblewrap that moves the mounts to /tmp, and their new paths.

        They may lie in root's home folder, which ``nobody`` cannot enter. It shows only what the inner bubblewrap
        needs, since binding a folder fails if a mount inside it ends at that moment, as a container's do.
        """
        argv = [self._program, "--unshare-pid", "--die-with-parent", "--tmpfs", "/tmp"]
        programs = [Path(self._program), Path(shutil.which("setpriv") or "setpriv")]
        installed_in = {os.path.join(*path.parts[:2]) for each in programs for path in (each, each.resolve())}
        argv += _showing(sorted({*_SYSTEM, "/dev", "/proc", *installed_in} - {"/tmp"}), etc, "--dev-bind-try")
        moved = {target: Path(f"/tmp/{number}") for number, target in enumerate(mounts)}
        for target, source in mounts.items():
            argv += ["--bind", str(source), str(moved[target])]
        return argv, moved

    def _mount_options(self, sources: Mapping[str, Path]) -> list[str]:
        """Return the options that show these paths read-only and cover the private ones."""
        argv: list[str] = []
        sealing: list[str] = []
        for path, shown in mounts_and_masks(set(map(Path, sources)), self._private, list(map(Path, _SYSTEM))):
            if shown:
                argv += ["--ro-bind", str(sources[str(path)]), str(path)]
            elif path.is_dir():
                argv += ["--tmpfs", str(path)]
                sealing += ["--remount-ro", str(path)]
            else:
                argv += ["--ro-bind", os.devnull, str(path)]
        return argv + sealing

    def _if_known(self, option: str, *values: str) -> list[str]:
        """Return the option with its values, or nothing if the installed bubblewrap does not have it."""
        return [option, *values] if f"{option} " in self._usage else []

    @cached_property
    def _usage(self) -> str:
        return processes.run([self._program, "--help"]).stdout.decode(errors="replace")


def _showing(folders: Sequence[str], etc: Sequence[str], bind: str) -> list[str]:
    """Return the options that show these folders, and these parts of /etc, at their own paths."""
    argv: list[str] = []
    for path in folders:
        argv += ["--symlink", os.readlink(path), path] if os.path.islink(path) else [bind, path, path]
    for path in (f"/etc/{name}" for name in etc):
        argv += ["--dir", os.path.dirname(path), bind, path, path]  # Otherwise only its owner could enter the parent.
    return argv


def _pipe_holding(text: str) -> int:
    reader, writer = os.pipe()
    os.write(writer, text.encode())
    os.close(writer)
    return reader
