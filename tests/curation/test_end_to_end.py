import subprocess

from ..benchmarks.codeassistbench.support import MODELS, fair, material, sent_to
from ..support import counts
from .conftest import lines
from .test_build import host, real_issues

FILES = [
    "github_issues_jwohlwend_boltz_20250412_171850.json.gz",
    "github_issues_lastmile-ai_mcp-agent_20250412_142155.json.gz",
]
AGENT = """
def my_agent(problem, workspace):
    return f"The README says: {workspace.read('README.md')}"
"""


def stand_in(folder, monkeypatch, repos):
    """One small repository that git takes for each of these. Gives its commit."""
    (folder / "gitconfig").write_text(
        "[user]\nname = Maria\nemail = maria@example.invalid\n"
        f'[url "file://{folder}"]\n' + "".join(f"insteadOf = https://github.com/{repo}\n" for repo in repos)
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(folder / "gitconfig"))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    (folder / "README.md").write_text("Mind the gap.")
    script = "git init -q && git add README.md && git commit -qm Start && git rev-parse HEAD"
    return subprocess.check_output(script, shell=True, cwd=folder, text=True).strip()


def test_build_makes_a_file_that_the_benchmark_runs(
    dataset, github, curator, podman, project, real_data, empty_cache, tmp_path, tmp_path_factory, monkeypatch
):
    commit = stand_in(tmp_path_factory.mktemp("upstream"), monkeypatch, ["jwohlwend/boltz", "lastmile-ai/mcp-agent"])
    rows = [{**row, "commit_id": commit} for file in FILES for row in real_issues(real_data, file)]
    monkeypatch.chdir(tmp_path)
    host(github, rows)
    runnable = {row["title"] for row in rows if "dockerfile" in row}
    curator.replies["classify"] = lambda given: {"category": "container" if given["title"] in runnable else "reading"}

    dataset("build", "--csv=repos.csv", "--output-dir=work", "--model=openai/scripted")

    file = tmp_path / "work" / "dataset.jsonl"
    assert {row["title"] for row in lines(file) if row["dockerfile"]} == runnable
    curator.server.script = fair
    project.write("my_agent.py", AGENT)
    monkeypatch.chdir(project.path)

    project.run("--agent=my_agent", f"--agentbench=codeassistbench:{file}", *MODELS)

    assert project.figures("codeassistbench")["counts"] == counts(passed=5)
    cases = {case["issue"]["title"]: case for case in map(material, sent_to(curator.server, "judge"))}
    for row in rows:
        case = cases[row["title"]]
        assert "Mind the gap." in case["answer"]
        assert [each["text"] for each in case["conditions"]] == ["Explains why."]
        assert row["comments"][-1]["body"].strip() in case["real_thread"][-1]["body"]
        assert ("docker" in case) == (row["title"] in runnable)
