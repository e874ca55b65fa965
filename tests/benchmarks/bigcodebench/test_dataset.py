import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest

from pytest_agentbench import load_benchmark
from pytest_agentbench.core.errors import InputError

from ...hub import hub_of
from ...support import record, write_jsonl

ROWS = [record("Own/1", instruct_prompt="Doublé."), record("Own/2", libs=["numpy"])]
TEXT = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def write_parquet(path, *ids):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([record(each) for each in ids]), path)
    return path


def ids(path, name="bigcodebench"):
    return [task.id for task in load_benchmark(name, path).tasks()]


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(TEXT.encode()),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n\r\n").encode(),
        json.dumps(ROWS, indent=2).encode(),
    ],
    ids=["gzip", "bom", "utf-16", "crlf", "array"],
)
def test_however_it_was_saved(tmp_path, content):
    (tmp_path / "mes données").write_bytes(content)
    plain = load_benchmark("bigcodebench", write_jsonl(tmp_path / "plain.jsonl", ROWS))
    assert load_benchmark("bigcodebench", tmp_path / "mes données").tasks() == plain.tasks()


def test_the_variants_differ_in_prompt_and_hash(tmp_path):
    path = write_jsonl(tmp_path / "data.jsonl", ROWS)
    instruct, complete = (load_benchmark(f"bigcodebench-hard{end}", path).tasks()[1] for end in ("", "-complete"))
    assert instruct.prompt.endswith("\nDouble a number.\n")
    assert complete.prompt.endswith('\n```\nimport math\ndef task_func(x):\n    """Double x."""\n```\n')
    assert instruct.hash != complete.hash
    assert instruct.tags == ("math", "numpy")


def test_a_download_with_every_version_gives_the_official_one(tmp_path):
    for version in ("v0.1.0_hf", "v0.1.3", "v0.2.0"):
        write_parquet(tmp_path / f"data/{version}-00000-of-00001.parquet", version)
    (tmp_path / "dataset_infos.json").write_text("{}")
    assert ids(tmp_path) == ["v0.2.0"]
    write_parquet(tmp_path / "data/v0.1.4-00000-of-00002.parquet", "first")
    with pytest.raises(InputError, match="1 of the data's 2 parts"):
        ids(tmp_path)
    write_parquet(tmp_path / "data/v0.1.4-00001-of-00002.parquet", "second")
    assert ids(tmp_path) == ids(tmp_path, "bigcodebench-hard") == ["first", "second"]


def test_a_folder_with_both_subsets(tmp_path):
    for name in ("full", "hard", "runs/model-hard", "runs/model-full"):
        write_jsonl(tmp_path / f"{name}.jsonl", [record(name)])
    assert (ids(tmp_path), ids(tmp_path, "bigcodebench-hard")) == (["full"], ["hard"])
    write_jsonl(tmp_path / "other.jsonl", ROWS)
    with pytest.raises(InputError, match=r"several files .*full.jsonl, other.jsonl"):
        ids(tmp_path)


@pytest.mark.parametrize("variable", ["BIGCODEBENCH_OVERRIDE_PATH", "CHIMERA_BIGCODEBENCH_PATH"])
def test_other_harnesses_variables(tmp_path, monkeypatch, empty_cache, variable):
    assert not load_benchmark("bigcodebench").available()
    monkeypatch.setenv(variable, str(write_jsonl(tmp_path / "data.jsonl", ROWS)))
    assert load_benchmark("bigcodebench").available()
    assert ids(None) == ["Own/1", "Own/2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no tasks"),
        (TEXT.encode() + b'{"task_id": ', "line 3: not valid JSON"),
        (TEXT.encode() + b"5", "line 3: expected a JSON object"),
        (TEXT.encode() * 2, r"line 3: the id 'Own/1' is also at .*line 1"),
        (TEXT.encode("latin-1"), "line 1: not UTF-8"),
        (gzip.compress(TEXT.encode())[:-20], "damaged gzip"),
        (json.dumps(record(test=None)).encode(), "'test' is missing"),
        (json.dumps(record(libs="__import__('os')")).encode(), "'libs' must be a list"),
        (b"[" * 100_000, "too deeply nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_named(tmp_path, content, message):
    (tmp_path / "data.jsonl").write_bytes(content)
    with pytest.raises(InputError, match=message):
        ids(tmp_path / "data.jsonl")


def test_the_full_set_is_not_taken_for_the_hard_one(tmp_path):
    path = write_jsonl(tmp_path / "data.jsonl", [record(str(number)) for number in range(1140)])
    with pytest.raises(InputError, match="holds the full set"):
        ids(path, "bigcodebench-hard")


@pytest.fixture
def hub(serve, tmp_path, monkeypatch):
    """The part of Hugging Face's API that a download uses. Gives the list of files that were downloaded."""
    names = [f"data/{version}-00000-of-00001.parquet" for version in ("v0.1.3", "v0.1.4")]
    files = {name: write_parquet(tmp_path / "hub" / name, name[5:11]).read_bytes() for name in names}
    downloads = []
    monkeypatch.setenv("HF_ENDPOINT", serve(hub_of("bigcode/bigcodebench-hard", files, downloads)))
    return downloads


def test_fetch_downloads_only_the_official_version_and_only_once(project, hub, empty_cache):
    for name in ("bigcodebench-hard", "bigcodebench-hard-complete"):
        project.agentbench("fetch", name).stdout.fnmatch_lines([f"{name}: 1 task at *", "*not the official 148*"])
    assert hub == ["data/v0.1.4-00000-of-00001.parquet"]
    assert ids(None, "bigcodebench-hard") == ["v0.1.4"]


def test_a_run_downloads_once_for_all_workers(project, hub, empty_cache):
    project.dataset()
    result = project.run("--agent=oracle", "--agentbench=bigcodebench-hard", "-n3")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*Downloading bigcode/bigcodebench-hard v0.1.4*"])
    assert len(hub) == 1


def test_a_failed_fetch_stages_nothing_and_keeps_what_was_staged(project, hub, empty_cache):
    result = project.agentbench("fetch", "bigcodebench")
    assert result.ret == 1
    result.stderr.fnmatch_lines(["*Cannot download bigcode/bigcodebench*", "*HF_ENDPOINT*"])
    assert not load_benchmark("bigcodebench").available()
    write_jsonl(project.path / "good.jsonl", ROWS)
    write_jsonl(project.path / "bad.jsonl", [record(test=None)])
    assert [project.agentbench("fetch", f"bigcodebench:{name}.jsonl").ret for name in ("good", "bad")] == [0, 4]
    assert ids(None) == ["Own/1", "Own/2"]
