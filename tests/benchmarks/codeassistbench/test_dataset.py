import gzip
import json
from http.server import BaseHTTPRequestHandler

import pytest

from pytest_agentbench import InfrastructureError, load_benchmark
from pytest_agentbench.benchmarks.codeassistbench.staging import RELEASES
from pytest_agentbench.core.errors import InputError

from ...support import write_jsonl
from .support import CONDITIONS, record, task_of

FLAT = record()
LITERALS = {name: repr(FLAT[name]) for name in ("comments", "labels", "satisfaction_conditions")}
NESTED = {
    "id": "7",
    "language": "Python",
    "title": "The nested one wins",
    "first_question": {"title": FLAT["title"], "body": FLAT["body"], "user": "asker"},
    "commit_info": {"repository": "https://github.com/acme/kettle", "latest_commit": {"sha": "1" * 40}},
    "comments": FLAT["comments"],
    "user_satisfaction_condition": CONDITIONS,
}


def load(path, *rows):
    return load_benchmark("codeassistbench", write_jsonl(path / "data.jsonl", rows))


@pytest.mark.parametrize(
    "row",
    [
        record(repo="acme/kettle", url=None),
        record(url="https://github.com/acme/kettle/pull/7"),
        record(url="https://api.github.com/repos/acme/kettle/issues/7"),
        {**record(**LITERALS), "number": "7", "_classification": None},
        record(comments=LITERALS["comments"]),
        record(comments=json.dumps(FLAT["comments"]), satisfaction_conditions=json.dumps(CONDITIONS)),
        record(commit_id=None, git_commit_info={"sha": "1" * 40}),
        {**record(), "number": 7.0, "task_id": float("nan"), "dockerfile": float("nan")},
        NESTED,
    ],
)
def test_every_shape_gives_the_same_task(tmp_path, row):
    (task,) = load(tmp_path, row).tasks()
    assert (task.hash, task.prompt, task.tags) == (task_of().hash, task_of().prompt, task_of().tags)
    assert task.issue.thread[0].body == 'Plug it in; it\'s "off".'
    assert list(task.issue.conditions) == CONDITIONS


def test_absent_fields_are_tolerated_and_named(tmp_path):
    benchmark = load(tmp_path, record(body=None, comments=None, satisfaction_conditions="[]", commit_id=None))
    assert "None" not in benchmark.tasks()[0].prompt
    assert benchmark.reference(benchmark.tasks()[0]) is None
    assert all(words in " ".join(benchmark.caveats()) for words in ("without a commit", "without conditions"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"comments": "[open('ran', 'w')]"}, "'comments' must be a list"),
        ({"comments": ["text"]}, "expected a JSON object"),
        ({"satisfaction_conditions": [1]}, "must be a string"),
        ({"title": {"a": 1}}, "'title' must be a string"),
        ({"title": None, "body": ""}, "no title and no body"),
        ({"url": "nowhere"}, "names no repository"),
    ],
)
def test_a_bad_record_is_refused_with_its_line(tmp_path, monkeypatch, changes, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=f"line 2.*{message}"):
        load(tmp_path, record(), record(**changes)).tasks()
    assert not (tmp_path / "ran").exists()


def test_ids_never_collide(tmp_path):
    rows = [record(), record(project="acme/pot"), record(), record(8, task_id="acme/kettle#7-2")]
    benchmark = load(tmp_path, *rows, record(9, task_id="x"), record(10, task_id="x"))
    ids = ["acme/kettle#7", "acme/pot#7", "acme/kettle#7-3", "acme/kettle#7-2", "x", "x-2"]
    assert [task.id for task in benchmark.tasks()] == ids
    assert [task.id for task in benchmark.tasks() if "repeated-issue" in task.tags] == ["acme/kettle#7-3"]
    assert "1 repeat of" in " ".join(benchmark.caveats())


def test_the_hash_covers_what_is_graded():
    changes = [{}, {"comments": []}, {"satisfaction_conditions": ["Other"]}, {"dockerfile": "FROM a"}]
    changes += [{"dockerfile": "FROM a\nRUN b"}, {"commit_id": "2" * 40}, {"body": "Other"}]
    assert len({task_of(**each).hash for each in changes}) == len(changes)


def test_the_prompt_gives_nothing_away():
    dockerfile = "FROM base\n# git clone hint\nWORKDIR /app\nRUN git clone URL . && sed -i s/off/hint/ a\nLABEL a=hint"
    prompt = task_of(dockerfile=dockerfile, task_id="own-id").prompt
    assert "    FROM base\n    WORKDIR /app\n    git clone URL .\n" in prompt
    assert "https://github.com/acme/kettle," in prompt
    for secret in ["hint", "Plug it in", *CONDITIONS, "secret-label", "2025-01-02", "issues/7", "own-id"]:
        assert secret not in prompt


def test_folders(tmp_path, empty_cache):
    pipeline = tmp_path / "pipeline"
    write_jsonl(pipeline / "c#" / "github_issues_acme_kettle_20250101_000000.json", [[record(language=None)]])
    write_jsonl(pipeline / "go_issues.json", [[record(8, language=None)]])
    write_jsonl(pipeline / "processed_issues.json", [{"processed_issues": []}])
    load_benchmark("codeassistbench", pipeline).fetch(print)
    tags = [task.tags[:2] for task in load_benchmark("codeassistbench").tasks()]
    assert tags == [("c#", "csharp-lang"), ("go", "go-lang")]

    write_jsonl(tmp_path / "clone" / "dataset" / "cab_recent.jsonl", [record()])
    assert len(load_benchmark("codeassistbench-recent", tmp_path / "clone").tasks()) == 1
    with pytest.raises(InputError, match=r"no cab_verified_v3.jsonl.*dataset/cab_recent.jsonl"):
        load_benchmark("codeassistbench", tmp_path / "clone").tasks()


def test_each_dataset_is_downloaded_once_and_only_if_it_is_sound(serve, monkeypatch, empty_cache):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(record(body=self.path)).encode() if len(asked) > 1 else b"<html>")

    monkeypatch.setenv("AGENTBENCH_CAB_URL", serve(Handler))
    with pytest.raises(InfrastructureError, match=r"Cannot download cab_verified_v3\.jsonl"):
        load_benchmark("codeassistbench").tasks()
    for name, release in RELEASES.items():
        assert not load_benchmark(name).available()
        for _ in range(2):
            assert load_benchmark(name).tasks()[0].issue.body == f"/{release.commit}/dataset/{release.file}"
    assert len(asked) == 1 + len(RELEASES)


@pytest.mark.parametrize(("name", "size", "repeats"), [("cab_recent", 306, 2), ("cab_verified_strict", 94, 12)])
def test_real_records_keep_their_own_thread_and_conditions(real_data, project, name, size, repeats):
    path = real_data / "codeassistbench" / f"{name}.jsonl.gz"
    rows = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    tasks = load_benchmark("codeassistbench", path).tasks()
    for row, task in zip(rows, tasks, strict=True):
        assert list(task.issue.conditions) == row["satisfaction_conditions"]
        assert [each.body.split() for each in task.issue.thread] == [each["body"].split() for each in row["comments"]]
        assert (task.issue.commit, task.tags[0]) == (row["commit_id"], row["language"])
        assert row["url"].startswith(f"{task.issue.repository}/")
    assert sum("repeated-issue" in task.tags for task in tasks) == repeats
    chosen = sum(row["language"] in ("c", "java") for row in rows)
    result = project.pytest("--co", "-q", f"--agentbench=codeassistbench:{path}", "-k", "c-lang or java-lang")
    result.stdout.fnmatch_lines([f"{chosen}/{size} tests collected*"])
    assert len({task.id for task in tasks}) == size
