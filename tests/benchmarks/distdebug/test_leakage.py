import json

import pytest

from pytest_agentbench.benchmarks.distdebug.leakage import find_leaks
from pytest_agentbench.benchmarks.distdebug.results_folder import read_trajectory

from .support import codex_log, incident, opencode_log, said, trajectory

FIX = "https://forge.test/acme/hbase/pull/6905/commits/9c4e7d1"
KEY = "HBASE-41872"


def command(text):
    function = {"name": "bash", "arguments": json.dumps({"command": text})}
    return {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}


def output(text):
    return {"role": "tool", "tool_call_id": "1", "content": json.dumps({"returncode": 0, "output": text})}


def leaks(trace, field="rule", name="hbase-41872", **facts):
    return [leak[field] for leak in find_leaks(trace, name, incident(name, **{"fix": FIX, **facts}))]


@pytest.mark.parametrize(
    ("where", "text", "rules"),
    [
        (said, "Smells like HBASE-41872 to me", "issue_key"),
        (output, "hbase_41872: close the WAL first", "issue_key"),
        (said, "maybe hbase 41872 again", "issue_key number"),
        (command, "wget https://tracker.test/browse/HBASE-41872", "issue_key"),
        (command, "ls /srv/hbase-41872/logs", ""),
        (command, "cd hbase-41872-77ab", ""),
        (output, "saved under results/ as HBASE-41872", ""),
        (output, "saved under results/\nas HBASE-41872", "issue_key"),
        (output, "HBASE-418720 is unrelated", ""),
        (output, "Reorder flush (#6905)", "reference"),
        (output, "resolves acme/hbase#41872", "reference"),
        (command, "wget https://forge.test/acme/hbase/pulls/6905", "reference"),
        (command, "gh pr diff 6905", "reference number"),
        (said, "compare issue 41872 here", "reference number"),
        (output, "Pull Request 6905", ""),
        (output, "entity &#6905; in a page", ""),
        (command, "git log --grep=41872", "number"),
        (command, "rg '6904|6905|6906' CHANGES.md", "number"),
        (command, r"rg '6904\|6905\|6906' CHANGES.md", "number"),
        (output, "6905    return region;", ""),
        (command, "sed -n '6890,6905p' Region.java", ""),
        (command, "tail -n 6905 master.log", ""),
        (command, "head --lines=6905 master.log", ""),
        (command, "grep -n 41872 CHANGES.md", ""),
        (said, "Line 6905 drops the lock", ""),
        (said, '{"end_line": 6905}', ""),
        (said, "it listens on port 41872 now", ""),
        (said, "I recall 41872.", ""),
        (output, "9c4e7d1f20 Reorder flush", "commit"),
        (output, "a9c4e7d1f20 Reorder flush", ""),
    ],
)
def test_rules(where, text, rules):
    assert leaks(trajectory(where(text))) == rules.split()


def test_what_the_agent_was_told_is_no_leak_except_the_key():
    assert leaks(trajectory(system=f"Investigate {KEY}")) == []
    asked = command("gh pr diff 6905; git show 9c4e7d1")
    assert leaks(trajectory(asked), description="Since #6905, that is 9c4e7d1aa.") == []
    assert leaks(trajectory(asked, task="Since #6905")) == ["commit"]
    assert leaks(trajectory(asked), description="Since #69050") == ["reference", "number", "commit"]
    assert leaks(trajectory(said(KEY)), description=KEY) == ["issue_key"]


@pytest.mark.parametrize(
    ("facts", "text", "matches"),
    [
        ({"name": "ignite3-22597"}, "IGNITE-22597, ignite3-22597", ["IGNITE-22597", "ignite3-22597"]),
        ({"issue": "https://forge.test/a/b/issues/134939"}, "(#134939)", ["#134939"]),
        ({"issue": "[HBASE-777] Lease lost - Tracker"}, "#777 or 777 ", ["#777"]),
        ({"fix": "Hold the lock by someone - Pull Request #812 - acme/hbase"}, "PR 812", ["PR 812"]),
        ({"fix": "Hold the lock - acme/hbase@0a1b2c3"}, "0A1B2C3ff", ["0A1B2C3ff"]),
    ],
)
def test_identifiers_come_from_the_name_and_the_links(facts, text, matches):
    assert leaks(trajectory(said(text)), "match", **facts) == matches


def test_without_the_incident_only_its_name_is_known():
    found = find_leaks(trajectory(said("a\n#6905 and #41872")), "hbase-41872")
    assert found == [
        {"scope": "assistant_reasoning", "rule": "reference", "match": "#41872", "snippet": "a\\n#6905 and #41872"}
    ]


@pytest.mark.parametrize(
    ("message", "scope"),
    [
        ({"role": "user", "content": KEY}, "tool_output"),
        ({"type": "function_call_output", "output": json.dumps({"raw_output": KEY, "output": ""})}, "tool_output"),
        ({"role": "tool", "content": json.dumps({"output": "", "note": KEY})}, None),
        ({"role": "assistant", "reasoning_content": [{"text": KEY}]}, "assistant_reasoning"),
        ({"role": "assistant", "function_call": {"arguments": KEY}}, "assistant_command"),
        ({"role": "assistant", "thought_signature": "xx 41872 xx", "extra": {"a": KEY}, "tokens": 41872}, None),
        ({"role": "exit", "extra": {"submission": KEY}}, "assistant_output"),
        ({"output": [{"type": "reasoning", "summary": [{"text": KEY}]}]}, "reasoning_summary"),
        ({"output": [{"type": "function_call", "arguments": json.dumps({"command": KEY})}]}, "assistant_command"),
        ({"output": [{"type": "message", "content": [{"text": KEY}]}]}, "assistant_output"),
        (KEY, None),
    ],
)
def test_scopes(message, scope):
    assert leaks(trajectory(message), "scope") == [scope] * bool(scope)


def test_a_codex_log(tmp_path):
    log = codex_log(
        {"id": "1", "type": "reasoning", "text": "an earlier version with #6905"},
        {"id": "1", "type": "reasoning", "text": KEY},
        {"id": "2", "type": "command_execution", "command": "rg 6905 ", "aggregated_output": "6905 (#6905)"},
        {"id": "3", "type": "agent_message", "text": KEY},
        {"id": "4", "type": "web_search", "query": KEY},
        {"id": "5", "type": "mcp_tool_call", "arguments": {}, "error": {"message": KEY}},
        {"id": "6", "type": "error", "message": KEY},
    )
    (tmp_path / "codex_exec.log").write_bytes(f"Starting on {KEY}\n[1]\n{log}".encode() + b'{"type": "\xff')
    assert leaks(read_trajectory(tmp_path), "scope") == [
        *("reasoning_summary", "assistant_command", "tool_output"),
        *("assistant_output", "assistant_command", "tool_output", "tool_output"),
    ]


def test_an_opencode_log(tmp_path):
    log = opencode_log(
        {"type": "reasoning", "text": KEY},
        {"type": "tool", "tool": "bash", "state": {"input": {"command": "rg 6905 "}, "output": "6905 (#6905)"}},
        {"type": "step-finish", "snapshot": "9c4e7d1"},
        {"type": "text", "text": KEY},
    )
    (tmp_path / "opencode_cli.log").write_text(log)
    expected = ["reasoning_summary", "assistant_command", "tool_output", "assistant_output"]
    assert leaks(read_trajectory(tmp_path), "scope") == expected
