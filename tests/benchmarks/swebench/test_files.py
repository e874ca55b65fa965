"""The rows and the predictions that users bring."""

import json
import re

import pyarrow
import pyarrow.parquet
import pytest

from pytest_agentbench import InfrastructureError, load_benchmark
from pytest_agentbench.benchmarks.swebench import dataset
from pytest_agentbench.benchmarks.swebench.predictions import read_predictions
from pytest_agentbench.cli import main
from pytest_agentbench.core.errors import InputError

from ...hub import hub_of
from ...support import write_jsonl
from .support import FIX, INSTANCE, TO_FIX, prediction, row

ROWS = [row(difficulty="<15 min fix"), row("acme__other-1", repo="acme/other", difficulty=None)]


def write_parquet(path, rows=ROWS):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    return path


def tasks_at(path):
    return load_benchmark("swebench", path).tasks()


def test_every_form_gives_the_same_tasks(tmp_path):
    write_jsonl(tmp_path / "rows.jsonl", ROWS)
    (tmp_path / "rows.json").write_text(json.dumps([each | {"FAIL_TO_PASS": [TO_FIX]} for each in ROWS]))
    for folder, name in [("plain", "{}.parquet"), ("hub", "data/{}-00000-of-00001.parquet")]:
        write_parquet(tmp_path / folder / name.format("test"))
        write_parquet(tmp_path / folder / name.format("dev"), [row("acme__dev-1")])
    tasks = tasks_at(tmp_path / "rows.jsonl")
    for name in ("rows.json", "plain", "hub", "plain/test.parquet"):
        assert tasks_at(tmp_path / name) == tasks
    assert [task.tags for task in tasks] == [("acme/calc", "under-15m"), ("acme/other",)]
    assert load_benchmark("swebench").facets(tasks[0]) == {"repository": ["acme/calc"], "difficulty": ["<15 min fix"]}
    assert "double(5) gives 7." in tasks[0].prompt
    assert "Multiply" not in tasks[0].prompt


def test_collection_reads_the_index_until_the_data_changes(tmp_path, monkeypatch):
    write_jsonl(path := tmp_path / "rows.jsonl", ROWS)
    tasks_at(path)
    with monkeypatch.context() as patch:
        patch.delattr(dataset, "read_records")
        before = tasks_at(path)
    write_jsonl(path, [row(PASS_TO_PASS="[]"), ROWS[1]])
    assert [old.hash == new.hash for old, new in zip(before, tasks_at(path), strict=True)] == [False, True]
    with pytest.raises(InfrastructureError, match="changed during the run"):
        before[0].read_row()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"image": None, "eval_script": None},
            "lacks image, eval_script, as those before swebench 5 .*SWE-bench_Verified",
        ),
        ({"log_parser": "parse_log_maven"}, "'parse_log_maven' is not supported.*SWE-bench_Verified"),
        ({"eval_type": "fail_only"}, "'fail_only' is not supported"),
        ({"FAIL_TO_PASS": "['a']"}, "must be a list of test names"),
        ({"FAIL_TO_PASS": []}, "any patch would pass"),
        ({"eval_script": "pytest"}, "lacks the lines"),
        ({"instance_id": "../up"}, "not a valid instance_id"),
        ({"base_commit": "HEAD; true"}, "not a valid base_commit"),
        ({"instance_id": INSTANCE}, "is also at .*line 1"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_row_that_cannot_be_graded_is_refused(tmp_path, changes, message):
    write_jsonl(tmp_path / "rows.jsonl", [ROWS[0], ROWS[1] | changes])
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        tasks_at(tmp_path / "rows.jsonl")


def test_fetch_downloads_only_the_test_split_and_only_once(project, serve, monkeypatch, empty_cache, capsys):
    names = [f"data/{split}-00000-of-00001.parquet" for split in ("dev", "test")]
    files, downloads = dict.fromkeys(names, write_parquet(project.path / "rows.parquet").read_bytes()), []
    monkeypatch.setenv("HF_ENDPOINT", serve(hub_of("SWE-bench/SWE-bench_Lite", files, downloads)))
    project.agentbench("fetch", "swebench-lite").stdout.fnmatch_lines(["*: 2 tasks at *", "*not the official 300*"])
    assert main(["fetch", "swebench-lite"]) == 0
    assert downloads == names[1:]
    assert load_benchmark("swebench-lite").tasks() == tasks_at(project.path / "rows.parquet")
    assert not load_benchmark("swebench-verified").available()
    assert main(["fetch", "swebench"]) == 4
    assert "swebench needs a file" in capsys.readouterr().err


def test_a_run_that_names_no_benchmark_takes_a_shared_task_once(project, empty_cache):
    for name, ids in [("verified", ["acme-1", "acme-2"]), ("lite", ["acme-2", "acme-3"])]:
        write_jsonl(project.path / "rows.jsonl", list(map(row, ids)))
        assert main(["fetch", f"swebench-{name}:rows.jsonl"]) == 0

    def collected(*options):
        output = project.pytest("--agent=null", "--collect-only", "-q", *options).stdout.str()
        return re.findall(r"^swebench-(\w+)::test_task\[acme-(\d)", output, re.MULTILINE), output

    taken, output = collected("-k", "acme")
    assert taken == [("verified", "1"), ("verified", "2"), ("lite", "3")]
    assert "swebench-lite leaves out 1 task that swebench-verified has too" in output
    assert collected("-k", "lite")[0] == [("lite", "2"), ("lite", "3")]
    assert len(collected("--agentbench=swebench-verified", "--agentbench=swebench-lite")[0]) == 4


@pytest.mark.parametrize(
    "write",
    [
        lambda rows: "\n".join(map(json.dumps, rows)),
        json.dumps,
        lambda rows: json.dumps({each["instance_id"]: each for each in rows}),
        lambda rows: json.dumps({each["instance_id"]: {"model_patch": each["model_patch"]} for each in rows}),
    ],
    ids=["lines", "list", "mapping", "bare mapping"],
)
def test_predictions_are_read_in_each_form(tmp_path, write):
    (tmp_path / "predictions.json").write_text(write([prediction(FIX) | {"cost": 1}, prediction(None, "other")]))
    found = read_predictions(tmp_path / "predictions.json")
    assert {id: each.answer.solution for id, (each,) in found.items()} == {INSTANCE: FIX, "other": ""}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (row(), "needs a 'model_patch'"),
        ({"other": prediction(FIX)}, "is another"),
        ({INSTANCE: FIX}, "'instance_id' is missing"),
    ],
    ids=["a row", "two ids", "no objects"],
)
def test_what_is_no_prediction_is_refused(tmp_path, content, message):
    (tmp_path / "predictions.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        read_predictions(tmp_path / "predictions.json")
