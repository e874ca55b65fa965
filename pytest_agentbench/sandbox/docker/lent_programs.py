"""This module lends a task's container the system programs of the host's that an agent needs, such as node.

The image may have other libraries, or older ones. So each program comes with the host's, to fall back on.
"""

import io
import re
import shlex
import shutil
import tarfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import IO, Any

from ...host import processes
from ..mounts import PROVIDED

#: The programs are found by their names in this folder.
FOLDER = f"{PROVIDED}/bin"
_PROGRAMS, _LIBRARIES = f"{PROVIDED}/host/bin", f"{PROVIDED}/host/lib"
# The image's own loader is preferred, because a program that another one starts cannot find its own file.
_LAUNCHER = """#!/bin/sh
case $({loader} --list {program} 2>&1 || echo not found) in
  *"not found"*) exec {lent_loader} --library-path {libraries} {program} "$@" ;;
esac
exec {program} "$@"
"""


class LentPrograms:
    def __init__(self, programs: Iterable[Path]) -> None:
        #: The host's files, by their paths in the container.
        self._files: dict[str, Path] = {}
        self._launchers: dict[str, str] = {}
        for program in programs:
            self._add(program)

    def mounts(self) -> list[dict[str, Any]]:
        return [
            {"Type": "bind", "Source": str(source.resolve()), "Target": target, "ReadOnly": True}
            for target, source in self._files.items()
        ]

    def launchers(self) -> IO[bytes]:
        """Return a tar archive of the scripts that start the programs, to be unpacked at the root."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for name, script in self._launchers.items():
                member = tarfile.TarInfo(f"{FOLDER}/{name}".lstrip("/"))
                member.mode, member.size = 0o755, len(script.encode())
                archive.addfile(member, io.BytesIO(script.encode()))
        packed.seek(0)
        return packed

    def _add(self, program: Path) -> None:
        libraries = _libraries_of(program)
        loader = next((each for each in libraries if each.name.startswith("ld-")), None)
        if loader is None:  # It is a script, or is linked statically.
            self._files[f"{FOLDER}/{program.name}"] = program
            return
        self._files[target := f"{_PROGRAMS}/{program.name}"] = program
        self._files |= {f"{_LIBRARIES}/{each.name}": each for each in libraries}
        self._launchers[program.name] = _LAUNCHER.format(
            loader=loader, lent_loader=f"{_LIBRARIES}/{loader.name}", libraries=_LIBRARIES, program=shlex.quote(target)
        )


@cache
def _libraries_of(program: Path) -> list[Path]:
    """List the files that a program loads when it starts, its loader among them."""
    if not shutil.which("ldd"):
        return []
    listed = processes.run(["ldd", program], timeout=60).stdout.decode(errors="replace")
    return [Path(path) for path in re.findall(r"\s(/\S+) \(0x", listed)]
