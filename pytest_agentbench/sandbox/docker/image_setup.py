"""Prepares an image. Its Python runs this as root. The last line printed describes the result, or the failure."""

from __future__ import annotations

import importlib
import json
import os
import platform
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def add_programs(packages: list[str]) -> None:
    if not shutil.which("apt-get"):
        sys.exit("it has no apt-get")
    os.environ["DEBIAN_FRONTEND"] = "noninteractive"
    apt = ["apt-get", "-q", "-oAcquire::Retries=1", "-oAcquire::http::Timeout=20"]
    _run([*apt, "update"], "apt-get update")
    _run([*apt, "install", "--yes", "--no-install-recommends", *packages], "apt-get install")
    for folder in ("/var/lib/apt/lists", "/var/cache/apt"):
        shutil.rmtree(folder, ignore_errors=True)


def add_user(number: int, home: str, workspace: str) -> None:
    os.makedirs("/etc", exist_ok=True)
    entries = {"passwd": f"agent:x:{number}:{number}::{home}:/bin/sh", "group": f"agent:x:{number}:"}
    for name, entry in entries.items():
        table = Path("/etc", name)
        table.write_bytes(f"{entry}\n".encode() + (table.read_bytes() if table.exists() else b""))
        table.chmod(0o644)
    for folder in (home, workspace):
        shutil.rmtree(folder, ignore_errors=True)
        os.makedirs(folder, exist_ok=True)
        os.chown(folder, number, number)
    if os.path.isdir("/root"):
        os.chmod("/root", 0o755)  # An agent's program may be mounted there.
    if (env := shutil.which("env")) and not os.path.lexists("/usr/bin/env"):  # Scripts name it in their first line.
        os.makedirs("/usr/bin", exist_ok=True)
        os.symlink(env, "/usr/bin/env")


def add_venv(venv: str, series: str | None, packages: list[str], warm_up: list[str], env: dict[str, str]) -> None:
    python = shutil.which(f"python{series}") if series else None
    if not python and not platform.python_version().startswith(f"{series}." if series else ""):
        sys.exit(f"it has Python {platform.python_version()}, and {series} is needed")
    if not python and sys.hexversion < 0x03090000:
        sys.exit(f"it has Python {platform.python_version()}, and 3.9 or later is needed")
    _run([python or sys.executable, "-m", "venv", "--without-pip", venv], "python -m venv")
    if packages:
        options = ["--color=never", "--no-cache", "--compile-bytecode", "--python", f"{venv}/bin/python"]
        _run([_uv(), "pip", "install", *options, *packages], "uv pip install")
    if warm_up:
        os.mkdir(env["HOME"])
        _run([f"{venv}/bin/python", "-c", f"import {', '.join(warm_up)}"], "importing the libraries", env=env)


def _uv() -> str:
    if found := shutil.which("uv"):
        return found
    folder = os.path.join(os.environ["TMPDIR"], "uv")
    _run([sys.executable, "-m", "pip", "install", "--no-cache-dir", "--target", folder, "uv>=0.8"], "pip install uv")
    return os.path.join(folder, "bin", "uv")


def _run(argv: Sequence[str], what: str, env: dict[str, str] | None = None) -> None:
    if subprocess.run(argv, stdin=subprocess.DEVNULL, env=env).returncode:
        sys.exit(f"{what} failed")


def _lacks(programs: list[str]) -> list[str]:
    absent = [name for name in programs if not shutil.which(name)]
    try:
        importlib.import_module("_tkinter")
    except ImportError:
        absent.append("Tk")
    return absent


def _end_with_the_host() -> None:
    """Standard input ends when the host's process dies, and the container ends with this process."""
    while os.read(0, 4096):
        pass
    os._exit(1)


def main(order: dict[str, Any]) -> None:
    threading.Thread(target=_end_with_the_host, daemon=True).start()
    os.dup2(1, 2)
    os.umask(0o022)
    os.environ.update(order["env"], TMPDIR=order["scratch"])
    os.makedirs(order["scratch"], exist_ok=True)
    for step, arguments in order["steps"].items():
        globals()[step](*arguments)
    shutil.rmtree(order["scratch"])
    print("\n" + ",".join([platform.python_version(), *_lacks(order["programs"])]))


if __name__ == "__main__":
    main(json.loads(sys.stdin.buffer.readline()))
