import json
import os
import signal
import threading
from contextlib import ExitStack
from http.server import ThreadingHTTPServer
from pathlib import Path

import numpy  # noqa: F401  (pytester would unload it after a test, and it cannot be imported twice.)
import pytest
from hypothesis import settings

from pytest_agentbench.cli import main
from pytest_agentbench.sandbox.bwrap import Bubblewrap

from .engine import podman  # noqa: F401 - A fixture.
from .models.support import KEY, RIGHT
from .scripted import ScriptedServer
from .support import ROOT, Project, unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Nothing listens on the discard port, so whatever falls back to one of these fails at once.
NOWHERE = "http://127.0.0.1:9"


@pytest.fixture(scope="session", autouse=True)
def _environment(tmp_path_factory):
    """One cache for all workers, and no way to a default endpoint or to the developer's own data."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would hand on that it is ignored.
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AGENTBENCH_CACHE", os.environ.get("AGENTBENCH_TEST_CACHE") or str(shared / "cache"))
        for name in ("HF_ENDPOINT", "AGENTBENCH_NLTK_URL", "GITHUB_API_URL", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
            patch.setenv(name, NOWHERE)
        patch.setenv("AGENTBENCH_CAB_URL", NOWHERE)
        patch.setenv("DOCKER_HOST", f"unix://{shared}/no-engine")
        for name in ("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "AGENTBENCH_IMAGE"):
            patch.delenv(name, raising=False)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Every process would compile the package anew.
        patch.setenv("UV_PYTHON_DOWNLOADS", "never")
        # pytester moves the home folder, where these are by default.
        patch.setenv("PYENV_ROOT", os.environ.get("PYENV_ROOT") or str(Path.home() / ".pyenv"))
        patch.setenv("UV_CACHE_DIR", os.environ.get("UV_CACHE_DIR") or str(Path.home() / ".cache" / "uv"))
        for name in (
            "BIGCODEBENCH_OVERRIDE_PATH",
            "CHIMERA_BIGCODEBENCH_PATH",
            "GITHUB_STEP_SUMMARY",
            "GITHUB_TOKEN",
            "OPENAI_API_KEY",
            "ANTHROPIC_API_KEY",
        ):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def bwrap_problem():
    return Bubblewrap().problem()


@pytest.fixture
def bwrap(bwrap_problem):
    if bwrap_problem:
        unavailable(bwrap_problem)


@pytest.fixture
def project(pytester, monkeypatch, bwrap_problem, request):
    """An empty project. Its tasks and agents are our own, so without bubblewrap it uses the local sandbox."""
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "startup"))
    for name in ("PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT", "PYTEST_XDIST_TESTRUNUID"):
        monkeypatch.delenv(name, raising=False)
    if bwrap_problem:
        monkeypatch.setenv("PYTEST_ADDOPTS", "--agentbench-sandbox=local")
    if "AGENTBENCH_IMAGE" in os.environ and "podman" not in request.fixturenames:  # An earlier test's engine.
        monkeypatch.setenv("DOCKER_HOST", f"unix://{pytester.path}/no-engine")
    return Project(pytester)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("AGENTBENCH_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        unavailable("AGENTBENCH_TEST_DATA names no folder of real data")
    return Path(folder).resolve()


@pytest.fixture
def compare(tmp_path, capsys):
    """Runs ``agentbench compare`` on two summaries, and gives its exit status and output."""

    def run(baseline, candidate, *flags):
        for name, each in (("old", baseline), ("new", candidate)):
            (tmp_path / name).write_text(each if isinstance(each, str) else json.dumps(each))
        status = main(["compare", str(tmp_path / "old"), str(tmp_path / "new"), *flags])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def server(monkeypatch):
    """A scripted model, at which both SDKs' variables point."""
    with ScriptedServer(RIGHT) as server:
        for name, value in server.env(KEY).items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def serve():
    """Starts a request handler on loopback, and gives its address."""
    with ExitStack() as stack:

        def start(handler):
            quiet = type("Quiet", (handler,), {"log_message": lambda *arguments: None})
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), quiet))
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield start
