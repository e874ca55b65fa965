import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.bundled import sample_repository

from ...scripted import ScriptedServer
from ...support import write_jsonl
from .support import SAMPLES, fair


@pytest.fixture
def server(monkeypatch):
    with ScriptedServer(fair) as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def project(project):
    project.defaults = [f"-oagentbench_benchmarks={SAMPLES}"]
    return project


@pytest.fixture
def own_issues(project):
    """The option for these records, all in a repository on this machine."""
    repository = sample_repository("tinylease")
    where = {"repository": str(repository), "latest_commit": {"sha": load_benchmark(SAMPLES).tasks()[0].issue.commit}}

    def option(*records):
        write_jsonl(project.path / "issues.jsonl", [{**each, "commit_info": where} for each in records])
        return "--agentbench=codeassistbench:issues.jsonl"

    return option
