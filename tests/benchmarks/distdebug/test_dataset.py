import dataclasses
import json
from pathlib import Path

import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.benchmarks.distdebug.blocks import Block
from pytest_agentbench.benchmarks.distdebug.dataset import read_dataset
from pytest_agentbench.benchmarks.distdebug.prompts import PAPER_PROMPT
from pytest_agentbench.benchmarks.distdebug.scorers import Reconstruction
from pytest_agentbench.cli import main
from pytest_agentbench.core.errors import InputError

from ...hub import hub_of
from ...support import write_jsonl
from .support import GOLD, incident, write_incident

ODD_BLOCKS = [
    {**GOLD, "start_line": "178", "end_line": "178"},
    {"file": "Ledger.java", "function": "Ledge::flush", "start_line": 90, "end_line": 120},
    {"file": "db/ledger_test.go", "start_line": 1, "end_line": 2},
    {**GOLD, "function": None},
]
ODD_GOLD = (
    Block("db/Ledger.java", "Ledger.flush", 178, 178),
    Block("Ledger.java", "Ledge::flush", 90, 120),
    Block("db/ledger_test.go", "", 1, 2),
    Block("db/Ledger.java", "", 100, 103),
)
DESCRIPTION = " Like RAY-12,\r\nnœud 2\u2028stalls.\n"
PARTIAL = "This data has 2 incidents, not the official 120, so its score is not comparable with the leaderboard."


def attach(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)


@pytest.fixture
def github(tmp_path):
    root = tmp_path / "clone"
    odd = {"system": "Ray", "fix_link ": "A title - Pull Request #77", "issue_creation_date": "2023-9-5"}
    facts = {"issue_link": "RAY-5", "description": DESCRIPTION, "branch": "2198165", "artifact_dir": "artifact_dir"}
    folder = write_incident(root, "ray-8749", ODD_BLOCKS, root_cause_type="Error Handling", **facts, **odd)
    attach(folder / "artifact_dir", **{"b.log": "second", "a.png": "first", ".DS_Store": ""})
    attach(folder / "artifact_dir" / "nested", unseen="")
    write_incident(root, "ray-62430", artifact_dir="artifact_dir", fix_link="")
    (root / "benchmark" / "lite.txt").write_bytes(b"\r\n ray-8749 \r\n\r\nkafka-1\r\n")
    return root


@pytest.fixture
def export(tmp_path):
    root = tmp_path / "download"
    plain = {"instance_id": "ray-62430", "system": "ray", "lite": False, "title": "Lease lost", "branch": "v1"}
    plain |= {"description": "It stalls.", "fix_url": None, "issue_created": None, "num_artifacts": 0}
    odd = {"instance_id": "ray-8749", "lite": True, "description": DESCRIPTION, "branch": "2198165"}
    odd |= {"issue_url": "RAY-5", "fix_url": "A title - Pull Request #77", "num_artifacts": 2}
    rows = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in (plain, {**plain, **odd}))
    blocks = [{"instance_id": "ray-8749", "block_index": index, **each} for index, each in enumerate(ODD_BLOCKS)]
    write_jsonl(root / "data/gold_blocks.jsonl", [*blocks[::-1], {"instance_id": "ray-62430", **GOLD}])
    systems = [{"system": "ray", "repository_url": "https://forge.invalid/ray", "language": "Java"}, {"system": "idle"}]
    write_jsonl(root / "data/systems.jsonl", systems)
    (root / "data/instances.jsonl").write_text(rows, encoding="utf-8")
    attach(root / "artifacts/ray-8749", **{"b.log": "second", "a.png": "first"})
    return root


def facts_of(path):
    return [
        (task.hash, task.prompt, task.tags, dataclasses.replace(task.incident, attachments=attached))
        for task in load_benchmark("distdebug", path).tasks()
        for attached in [[(file.name, file.read_text()) for file in task.incident.attachments]]
    ]


def test_oddities_are_kept_as_they_are(github):
    odd, plain = load_benchmark("distdebug", github).tasks()
    assert (odd.id, odd.tags) == ("ray-8749", ("ray", "java", "lite"))
    assert (odd.incident.gold, odd.incident.revision) == (ODD_GOLD, "2198165")
    assert (odd.incident.issue_link, odd.incident.fix_link) == ("RAY-5", "A title - Pull Request #77")
    assert [file.name for file in odd.incident.attachments] == ["a.png", "b.log"]
    assert (plain.id, plain.incident.attachments) == ("ray-62430", ())


def test_every_layout_gives_the_same_tasks(github, export, monkeypatch):
    expected = facts_of(github)
    assert facts_of(github / "benchmark") == facts_of(export) == facts_of(export / "data") == expected
    monkeypatch.chdir(export / "data")
    assert facts_of(Path()) == expected
    for table in list((export / "data").iterdir()):
        table.rename(export / table.name)
    assert facts_of(export) == expected


def test_the_prompt_has_the_report_and_nothing_else_of_the_incident(github):
    assert incident(description="  Node 2 stalls.\n").report == "Title: Lease lost\n\nNode 2 stalls."
    odd, plain = (task.problem.prompt for task in load_benchmark("distdebug", github).tasks())
    assert "<report>\nTitle: Lease lost\n\nIt stalls.\n</report>" in plain
    report, _, listing = odd.partition("stalls.\n\n")
    assert report.endswith("Title: Lease lost\n\nLike RAY-12,\r\nnœud 2\u2028")
    assert "./.artifacts/" in listing.splitlines()[0]
    assert listing.splitlines()[3:5] == ["- a.png", "- b.log"]
    assert not [word for word in ("8749", "RAY-5", "#77", "2198165", "Ledge", "second", "exclusive") if word in odd]


def test_the_hash_follows_the_labels(tmp_path):
    write_incident(tmp_path)
    before = facts_of(tmp_path)[0]
    write_incident(tmp_path, blocks=[{**GOLD, "end_line": 104}])
    assert facts_of(tmp_path)[0][0] != before[0]


@pytest.mark.parametrize("folder", ["", ".", "..", "../41872", "/"])
def test_the_labels_never_become_attachments(tmp_path, folder):
    write_incident(tmp_path, artifact_dir=folder)
    assert read_dataset(tmp_path).incidents[0].attachments == ()


def test_lite(github, export):
    for path in (github, export):
        lite = load_benchmark("distdebug-lite", path)
        assert [task.id for task in lite.tasks()] == ["ray-8749"]
        assert "1 incident, not the official 34" in lite.caveats()[0]
    (github / "benchmark" / "lite.txt").unlink()
    with pytest.raises(InputError, match="none of the Lite incidents"):
        load_benchmark("distdebug-lite", github).tasks()


def test_only_whole_data_is_comparable(tmp_path):
    for number in range(120):
        write_incident(tmp_path, f"hbase-{number}")
    (caveat,) = load_benchmark("distdebug", tmp_path).caveats()
    assert caveat.startswith("Scored by a reconstruction")


def test_missing_attachments_are_noticed_also_after_staging(github, export, empty_cache):
    lacking = "This data lacks attachments of 1 incident, so its score is not comparable with the leaderboard."
    assert load_benchmark("distdebug", export).caveats()[:-1] == [PARTIAL]
    (export / "artifacts/ray-8749/a.png").unlink()
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    (github / "benchmark/bugs/ray/8749/artifact_dir/a.png").write_text(pointer)
    for path in (github, export):
        assert load_benchmark("distdebug", path).caveats()[:-1] == [PARTIAL, lacking]
        assert main(["fetch", f"distdebug:{path}"]) == 0
        assert load_benchmark("distdebug").caveats()[:-1] == [PARTIAL, lacking]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"blocks": []}, r"blocks.json has no labelled blocks"),
        ({"blocks": [{**GOLD, "end_line": 1.5}]}, r"blocks.json, item 1: 'end_line' must be a whole number"),
        ({"blocks": [{**GOLD, "file": None}]}, "'file' is missing"),
        ({"title": None}, r"report.json: the field 'title' is missing"),
        ({"branch": " "}, "'branch' is empty"),
        ({"branch": 2.1}, "'branch' must be a string"),
        ({"name": "hbase-41872 copy"}, "not of the form <system>-<number>"),
    ],
)
def test_bad_incidents_are_named(tmp_path, changes, message):
    write_incident(tmp_path, **changes)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("instances", lambda text: text * 2, r"line 3: the id 'ray-62430' is also at .*line 1"),
        ("instances", lambda text: b"", "holds no incidents"),
        ("gold_blocks", lambda text: b"", "gold_blocks has no row for ray-62430"),
        ("systems", lambda text: text.replace(b'"ray"', b'"rays"'), "has no 'ray'. Did you mean 'rays'"),
    ],
)
def test_bad_tables_are_named(export, table, change, message):
    path = export / "data" / f"{table}.jsonl"
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_dataset(export)


def test_the_real_incidents(real_data, empty_cache):
    benchmark = load_benchmark("distdebug", real_data / "distdebug")
    tasks = {task.id: task for task in benchmark.tasks()}
    assert (len(tasks), sum("zookeeper" in task.tags for task in tasks.values())) == (18, 8)
    assert "18 incidents, not the official 120" in benchmark.caveats()[0]
    scores = {}
    for name, task in tasks.items():
        text = benchmark.reference(task)
        scores[name] = Reconstruction().score(task.incident.gold, json.loads(text), text)
        assert benchmark.leaks(task, {"messages": [{"role": "assistant", "content": text}]}) == []
    assert {row["block_coverage"] for row in scores.values()} == {1}
    assert scores["ray-16614"]["line_coverage"] == 0
    assert scores["tikv-18756"]["mention_coverage"] < 1
    assert sum(each.end_line - each.start_line for each in tasks["elasticsearch-105065"].incident.gold) == 60
    assert main(["fetch", f"distdebug:{real_data / 'distdebug'}"]) == 0
    assert facts_of(None) == facts_of(real_data / "distdebug")


def test_fetch_from_a_path_replaces_the_staged_copy_only_with_a_good_one(github, tmp_path, empty_cache, capsys):
    assert not load_benchmark("distdebug").available()
    write_incident(tmp_path / "other")
    write_incident(tmp_path / "bad", title=None)
    attach((github / PAPER_PROMPT).parent, **{Path(PAPER_PROMPT).name: "agent: {}"})
    expected = facts_of(github)
    sources = ["other", "clone", "bad", "absent", "clone/benchmark/bugs"]
    assert [main(["fetch", f"distdebug:{tmp_path / name}"]) for name in sources] == [0, 0, 4, 4, 4]
    assert PARTIAL in capsys.readouterr().out
    github.rename(tmp_path / "moved")
    assert facts_of(None) == expected
    assert read_dataset(empty_cache / "datasets/distdebug").prompt.read_text() == "agent: {}"
    assert load_benchmark("distdebug-lite").available()


def test_fetch_from_the_hub(project, serve, export, empty_cache, monkeypatch):
    (export / "README.md").write_text("Not needed.")
    files = {path.relative_to(export).as_posix(): path.read_bytes() for path in export.rglob("*.*")}
    withheld, downloads = {"artifacts/ray-8749/b.log"}, []
    monkeypatch.setenv("HF_ENDPOINT", serve(hub_of("OrderLab/distdebug-bench", files, downloads, withheld)))
    result = project.agentbench("fetch", "distdebug")
    assert result.ret == 1
    result.stderr.fnmatch_lines(["*Cannot download OrderLab/distdebug-bench*", "*HF_ENDPOINT*"])
    assert not load_benchmark("distdebug").available()

    withheld.clear()
    downloads.clear()
    result = project.agentbench("fetch", "distdebug", "distdebug-lite")
    result.stdout.fnmatch_lines(["distdebug: 2 tasks at *", "distdebug-lite: 1 task at *"])
    assert sorted(downloads) == sorted(files.keys() - {"README.md"})
    assert facts_of(None) == facts_of(export)
