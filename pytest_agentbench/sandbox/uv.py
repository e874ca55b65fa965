"""This module runs uv, which installs Python and its packages."""

import os
import subprocess
from collections import deque
from pathlib import Path

from ..core.errors import InfrastructureError
from ..host import processes
from ..host.cache import Progress


def run_uv(*arguments: str | Path, cwd: Path, progress: Progress | None = None) -> None:
    """Run uv with the user's own settings for indexes and certificates, passing on its main steps."""
    import uv

    last_lines: deque[str] = deque(maxlen=25)
    with processes.started(
        [uv.find_uv_bin(), "--color=never", *arguments],
        cwd=cwd,
        env={name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "UV_PYTHON")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        umask=0o022,  # When root starts a sandbox, another user reads the result.
    ) as process:
        assert process.stdout
        for line in process.stdout:
            last_lines.append(line)
            if progress and line.startswith(("Resolved", "Downloading", "Prepared", "Installed", "Bytecode")):
                progress(f"  {line.rstrip()}")
        process.wait()
    if process.returncode:
        raise InfrastructureError(
            f"`uv {arguments[0]} {arguments[1]}` failed. Check the network and the free disk space; "
            f"UV_DEFAULT_INDEX names a package mirror.\n\n{''.join(last_lines)}"
        )
