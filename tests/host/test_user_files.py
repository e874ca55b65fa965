"""Every file that users bring goes through one reader, however it was saved."""

import gzip
import json
import os

import pytest

from pytest_agentbench.agents.choice import choose
from pytest_agentbench.core.errors import InputError
from pytest_agentbench.host.user_files import LARGEST_FILE, read_records, read_text, read_yaml

ROWS = [{"id": "é", "text": "a\u2028b"}, {"id": "2", "text": ""}]
SAVED = {
    "plain": lambda text: text.encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf and blank lines": lambda text: f"\n{text}\n\n".replace("\n", "\r\n\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_the_way_of_saving_changes_nothing(tmp_path, save):
    path = tmp_path / "mes données" / "a b"
    path.parent.mkdir()
    for text in ("\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS), json.dumps(ROWS, indent=1)):
        path.write_bytes(save(text))
        assert [record.fields for record in read_records(path)] == ROWS
    path.write_bytes(save("name: é\nlimits:\n  steps: 3"))
    assert read_yaml(path).fields == {"name": "é", "limits": {"steps": 3}}


def test_an_agents_file_may_be_gzipped_and_override_a_merged_key(tmp_path):
    (tmp_path / "a.yaml.gz").write_bytes(gzip.compress(b"agent: mine\nargs: {<<: {a: 1, b: 2}, a: 3}"))
    assert choose("a.yaml.gz", {}, tmp_path).values == {"a": 3, "b": 2}


def test_a_slip_in_the_key_that_names_the_agent_is_pointed_out(tmp_path):
    (tmp_path / "a.yaml").write_text("step_limit: 1\nagnet: mine")
    with pytest.raises(InputError, match="Did you mean 'agent'"):
        choose("a.yaml", {}, tmp_path)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_records, b'{}\n{"a": ' + b"[" * 101 + b"]" * 101 + b"}", "line 2: a value is nested more than 100"),
        (read_records, b"[" * 100_000, "line 1: a value is too deeply nested"),
        (read_records, b"{}\n\n{oops}", "line 3: not valid JSON"),
        (read_records, b'{}\n{"a": "caf\xe9"}', "line 2: not UTF-8"),
        (read_records, gzip.compress(b"{}")[:-4], "damaged gzip"),
        (read_yaml, gzip.compress(b" " * (3 << 20)), "more than 1 MiB"),
        (read_yaml, LAUGHS.encode(), "more than 100,000 values"),
        (read_yaml, b"a: &a [*a]", "nested more than 100"),
        (read_yaml, b"a: 1\n b: 2", "line 2: not valid YAML"),
        (read_yaml, b"a:\n- b: 1\n  c: 2\n  'b': 3", "line 4: 'b' is also on line 2"),
        (read_records, b'{"a": 1, "a": 1}\n{"a": {"b": 1, "b": 2}}', "from line 2: an object has two values for 'b'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_place(tmp_path, read, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "file")


def test_a_huge_file_and_a_pipe_are_refused_unread(tmp_path):
    with (tmp_path / "huge").open("w") as file:
        file.truncate(LARGEST_FILE + 1)
    os.mkfifo(tmp_path / "pipe")
    for name, message in {"huge": "more than 512 MiB", "pipe": "is a pipe"}.items():
        with pytest.raises(InputError, match=message):
            read_text(tmp_path / name)
