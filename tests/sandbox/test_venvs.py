"""Building environments with the real uv, from wheels made here."""

import os
import shutil
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_agentbench import InfrastructureError
from pytest_agentbench.host.cache import build_once
from pytest_agentbench.sandbox.host_venvs import provide_venv
from pytest_agentbench.sandbox.interpreters import find_interpreter, provide_interpreter
from pytest_agentbench.sandbox.venvs import Recipe

from ..support import wait_until

SERIES = "{}.{}".format(*sys.version_info)
BUILD = """
import os, sys
from pytest_agentbench.sandbox.interpreters import find_interpreter
from pytest_agentbench.sandbox.host_venvs import provide_venv
from pytest_agentbench.sandbox.venvs import Recipe
interpreter = find_interpreter(None)
for _ in range(int(sys.argv[1])):
    os.fork()
say = lambda line: os.write(1, f"{line}\\n".encode())
say(f"At {provide_venv(Recipe(['tiny==1'], warm_up=['tiny']), interpreter, say)}")
"""


@pytest.fixture(autouse=True)
def hold(empty_cache, tmp_path, monkeypatch):
    return offer_tiny(tmp_path, monkeypatch)


def offer_tiny(tmp_path, monkeypatch):
    """Offers one package. Importing it, the last step of a build, waits while this file exists."""
    hold = tmp_path / "hold"
    source = f"""
import os, time
open(os.path.expanduser("~/warmed"), "w").close()
while os.path.exists({str(hold)!r}): time.sleep(0.02)
"""
    with zipfile.ZipFile(tmp_path / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", source)
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    return hold


def start_build(doublings=0):
    command = [sys.executable, "-c", BUILD, str(doublings)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)


def test_sixteen_at_once_build_it_once():
    output = start_build(doublings=4).communicate()[0]
    assert output.count("Building an environment of 1 package") == output.count("Installed 1 package") == 1
    venv, *others = (line.removeprefix("At ") for line in output.splitlines() if line.startswith("At "))
    assert others == [venv] * 15
    assert os.path.exists(f"{venv}/home/warmed")
    subprocess.run([f"{venv}/bin/python", "-c", "import importlib.util as u; assert u.find_spec('tiny')"], check=True)


def test_a_killed_build_is_not_used_and_leaves_nothing(hold, empty_cache):
    hold.touch()
    with start_build() as first:
        wait_until(lambda: list(empty_cache.glob("venvs/.*/*/home/warmed")), "the build is nearly done")
        os.killpg(first.pid, signal.SIGKILL)
    hold.unlink()
    assert "Building an environment" in start_build().communicate()[0]
    assert len([path for path in (empty_cache / "venvs").iterdir() if path.is_dir()]) == 1


def test_a_failed_build_says_why_and_is_tried_again():
    for _ in range(2):
        said = []
        with pytest.raises(InfrastructureError, match=r"(?s)`uv pip install` failed.*tiny==2"):
            provide_venv(Recipe(["tiny==2"]), find_interpreter(None), said.append)
        assert said[0].startswith("Building")


def test_those_who_waited_share_a_failure(tmp_path, monkeypatch):
    from pytest_agentbench.host import cache

    waiting, builds, locked = [], [], cache.locked
    monkeypatch.setattr(cache, "locked", lambda target: waiting.append(target) or locked(target))

    def build(folder):
        builds.append(folder)
        wait_until(lambda: len(waiting) == 4, "all have asked")
        raise InfrastructureError("no network")

    with ThreadPoolExecutor(4) as threads:
        futures = [threads.submit(build_once, tmp_path / "thing", build) for _ in range(4)]
    assert [str(future.exception()) for future in futures] == ["no network"] * 4
    assert len(builds) == 1


def test_a_gutted_environment_is_not_used():
    arguments = Recipe(["tiny==1"]), find_interpreter(None), print
    shutil.rmtree(provide_venv(*arguments) / "lib")
    with pytest.raises(InfrastructureError, match=r"incomplete\. Delete"):
        provide_venv(*arguments)


def test_pyenvs_interpreter_is_found_behind_a_shim_that_refuses(tmp_path, monkeypatch):
    real = find_interpreter(None)
    shim, installed = tmp_path / f"shims/python{SERIES}", tmp_path / f"versions/{SERIES}.0/bin/python{SERIES}"
    for path in (shim, installed):
        path.parent.mkdir(parents=True)
    shim.write_text("#!/bin/sh\nexit 127")
    shim.chmod(0o755)
    installed.symlink_to(real.executable)
    for name, value in {"PATH": shim.parent, "PYENV_ROOT": tmp_path, "HOME": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(sys, "version", "0.0.0")
    assert find_interpreter(SERIES) == real


def test_a_missing_or_wrong_interpreter_names_the_remedy(monkeypatch):
    with pytest.raises(InfrastructureError, match=r"Python 3\.99 was not found.*AGENTBENCH_PYTHON"):
        provide_interpreter("3.99", print)
    monkeypatch.setenv("AGENTBENCH_PYTHON", sys.executable)
    assert find_interpreter(SERIES).version.startswith(SERIES)
    with pytest.raises(InfrastructureError, match=f"which is Python {SERIES}"):
        find_interpreter("3.99")
