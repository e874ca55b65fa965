"""This module changes the Python environment that a task's commands get. It runs in that environment's Python."""

from __future__ import annotations

import glob
import json
import os
import pkgutil
import site
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from urllib.parse import unquote

_RECORDER = "_agentbench_recorder"
_SCRIPT = """\
#!{python}
import sys
from {module} import {first}
if __name__ == "__main__":
    sys.exit({function}())
"""


def make_venv(folder: str) -> None:
    """Make a writable environment with all the packages of this one, and with pip."""
    # Python comes with a wheel of pip, which works without being installed. Debian keeps it in a folder of its own.
    places = [f"{sysconfig.get_path('stdlib')}/ensurepip/_bundled", "/usr/share/python-wheels"]
    _layer(Path(folder).absolute(), [wheel for place in places for wheel in glob.glob(f"{place}/pip-*.whl")][:1])


def install_recorder(source: str) -> tuple[str, dict[str, str]]:
    """Have every Python here load the recorder. Return the record's path, and the variables that the command needs."""
    scratch = Path(tempfile.mkdtemp())
    venvs = [each.parent for pattern in ("*/pyvenv.cfg", "*/*/pyvenv.cfg") for each in Path.cwd().glob(pattern)]
    env = {}
    if sys.prefix != sys.base_prefix and Path(sys.prefix) not in venvs:  # It is shared, and must not be written to.
        _layer(scratch / "venv", [])
        venvs.append(scratch / "venv")
        env["PATH"] = f"{scratch}/venv/bin:{os.environ['PATH']}"
    folders = [folder for venv in venvs for folder in venv.glob("lib/*/site-packages")]
    # A Python outside any environment reads the user's own packages.
    libraries = [sysconfig.get_path("stdlib"), *glob.glob("/usr/lib/python3.*"), *glob.glob("/usr/local/lib/python3.*")]
    folders += [Path(site.getuserbase(), "lib", os.path.basename(each), "site-packages") for each in libraries]
    record = str(scratch / "record")
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{_RECORDER}.py").write_text(source, encoding="utf-8")
        (folder / f"{_RECORDER}.pth").write_text(f"import {_RECORDER}; {_RECORDER}.start({record!a})\n")
    return record, env


def libraries() -> list[str]:
    """List the modules that can be imported without the project."""
    project = os.getcwd() + os.sep
    paths = [path for path in sys.path if path.startswith(sys.prefix) or not (path + os.sep).startswith(project)]
    return [module.name for module in pkgutil.iter_modules(paths)]


def copied_projects() -> list[str]:
    """List the workspace's folders that were installed as copies, which would not follow an agent's edits."""
    folders = []
    for file in Path(sysconfig.get_path("purelib")).glob("*.dist-info/direct_url.json"):
        origin = json.loads(file.read_bytes())
        folder = Path(unquote(origin["url"]).removeprefix("file://"))
        if folder.is_relative_to(Path.cwd()) and folder.is_dir() and not origin.get("dir_info", {}).get("editable"):
            folders.append(str(folder))
    return folders


def _layer(folder: Path, wheels: list[str]) -> None:
    """Make an environment that falls back on this one's packages, and has their commands run in its own Python."""
    from importlib.metadata import distributions

    subprocess.run([os.path.realpath(sys.executable), "-I", "-m", "venv", "--without-pip", folder], check=True)
    inherited = [path for path in site.getsitepackages() if os.path.isdir(path)]
    lines = [f"import site; site.addsitedir({path!a})" for path in inherited] + wheels
    # These files are read in the order of their names, and a project that is installed later must come first.
    (next(folder.glob("lib/*/site-packages")) / "zzz-inherited.pth").write_text("\n".join(lines) + "\n")
    for distribution in distributions(path=inherited + wheels):
        for entry in distribution.entry_points:
            script = folder / "bin" / entry.name
            if entry.group == "console_scripts" and entry.attr and not script.exists():
                names = {"module": entry.module, "first": entry.attr.partition(".")[0], "function": entry.attr}
                script.write_text(_SCRIPT.format(python=folder / "bin" / "python", **names))
                script.chmod(0o755)
