import gzip
import json
import subprocess
import sys
from pathlib import Path

from ..manual import blocks_of, steps
from ..scripted import Hang
from ..support import ROOT, wait_until
from .conftest import MODEL, left_out, lines

BUILD = ["build", "--repo=acme/rocket", "--output-dir=work", MODEL]


def test_the_manual_shows_what_a_build_prints(dataset, repo, curator):
    for number in (1, 2, 3):
        repo.issue(number)
    [(command, shown)] = steps(blocks_of(ROOT / "docs/datasets.md")[0][1])
    assert dataset(*command.split()[2:]).out == shown


def test_a_killed_build_resumes_without_paying_twice(dataset, repo, curator):
    for number in (1, 2, 3):
        repo.issue(number)
    review = curator.replies["review"]
    curator.replies["review"] = lambda material: Hang() if material["title"] == "Question 2" else review(material)
    with subprocess.Popen([sys.executable, "-m", "pytest_agentbench", "dataset", *BUILD, "--no-docker"]) as process:
        try:
            wait_until(lambda: len(curator.materials("review")) == 2, "the second review is asked for")
        finally:
            process.kill()
    curator.replies["review"] = review

    assert "spent $1.50" in dataset(*BUILD, "--no-docker").out
    assert [row["number"] for row in lines("work/dataset.jsonl")] == [3, 2, 1]
    assert len(curator.asked) == 3 * 5 + 1


def test_one_budget_spans_the_steps_and_a_part_is_named_as_one(dataset, repo, curator):
    for number in (1, 2, 3):
        repo.issue(number)
    curator.replies["classify"] = lambda given: {"category": "container" if given["title"][-1] == "1" else "reading"}
    for _ in range(2):
        dataset(*BUILD, "--no-docker", "--budget=1.30", status=1)
        assert len(curator.asked) == 13
    assert [row["number"] for row in lines("work/dataset.partial.jsonl")] == [3]
    assert not Path("work/dataset.jsonl").exists()

    assert "--agentbench=codeassistbench:work/dataset.jsonl" in dataset(*BUILD, "--no-docker").out
    assert [row["number"] for row in lines("work/dataset.jsonl")] == [3, 2]
    assert left_out("work", file="dataset.dropped.jsonl") == {"#1": "needs a container, and has no Dockerfile"}
    assert not Path("work/dataset.partial.jsonl").exists()


def test_a_file_that_was_edited_is_kept_when_its_step_runs_again(dataset, repo, curator):
    repo.issue(1)
    dataset(*BUILD, "--no-docker")
    files = [Path("work/dataset.jsonl"), next(Path("work").glob("*conditions/github_issues*.json"))]
    written = [file.read_text() for file in files]
    for number in (1, 2):
        for file in files:
            file.write_text(file.read_text().replace("Question 1", f"Edit {number}"))
        result = dataset(*BUILD, "--no-docker")
        assert f"dataset.jsonl.edited-{number}" in result.out + result.err
    dataset(*BUILD, "--no-docker")
    assert [file.read_text() for file in files] == written
    kept = {path.name: path.read_text() for path in Path("work").rglob("*.edited-*")}
    assert kept == {
        f"{file.name}.edited-{number}": text.replace("Question 1", f"Edit {number}")
        for file, text in zip(files, written, strict=True)
        for number in (1, 2)
    }


def real_issues(real_data, name):
    with gzip.open(real_data / "codeassistbench" / name, "rt") as file:
        return json.load(file) if name.endswith(".json.gz") else [json.loads(line) for line in file]


def host(github, rows):
    """Put published issues back on GitHub, each with its commit from just before it."""
    for row in sorted({row["url"]: row for row in rows}.values(), key=lambda row: row["created_at"]):
        repo = github.repo("/".join(row["url"].split("/")[3:5]))
        repo.issue(
            row["number"],
            row["body"],
            [(each["user"], each["body"], each["created_at"]) for each in row["comments"]],
            user={"login": row["author"]},
            **{name: row[name] for name in ("title", "created_at", "closed_at", "labels")},
            **({"pull_request": {}} if "/pull/" in row["url"] else {}),
        )
        if row["commit_id"] not in (each["sha"] for each in repo.commits):
            repo.commit("", f"{row['created_at'][:-1]}+00:01", hash=row["commit_id"])
    Path("repos.csv").write_text("name\n" + "\n".join(repo.name for repo in github.repos.values()))


def test_the_published_issues_come_back_as_they_were(dataset, github, real_data):
    rows = {row["url"]: row for row in real_issues(real_data, "cab_recent.jsonl.gz")}
    host(github, rows.values())
    dataset("collect", "--csv=repos.csv", "--output-dir=collected")
    dataset("commits", "--input-dir=collected", "--output-dir=out")

    kept = {row["url"]: row for path in Path("out").glob("*.json") for row in json.loads(path.read_text())}
    dropped = list(left_out("collected").values())
    assert dropped.count("a pull request") == sum("/pull/" in url for url in rows)
    assert len(kept) + len(dropped) == len(rows)
    assert set(dropped) == {"a pull request"}
    fields = ["number", "title", "body", "author", "created_at", "closed_at", "labels", "comments", "commit_id"]
    changed = [url for url, row in kept.items() if any(row[name] != rows[url][name] for name in fields)]
    assert changed == []


def test_the_originals_own_files_convert(dataset, real_data):
    rows = [
        row for path in (real_data / "codeassistbench").glob("*.json.gz") for row in real_issues(real_data, path.name)
    ]
    dataset("convert", f"--input-dir={real_data / 'codeassistbench'}", "--output=tasks.jsonl", "--language=python")
    expected = {row["url"]: {"dockerfile": None, **row, "language": "python"} for row in rows}
    assert {row["url"]: row for row in lines("tasks.jsonl")} == expected
