"""Whole runs in podman."""

import json
import re

from pytest_agentbench.cli import main

from ...support import write_jsonl
from .support import CALC, FIX, IMAGE, INSTANCE, TO_FIX, TO_KEEP, diff, prediction

DATA = "--agentbench=swebench:rows.jsonl"
WRONG = diff("calc.py", CALC, CALC.replace("/ 2", "/ 3"))


def test_a_replay_settles_each_status_and_is_exported(project, own_row, podman, capsys):
    online = "[ $(ls /sys/class/net) != lo ] || exit"
    cases = {
        "right": ({}, FIX, "passed"),
        "wrong": ({}, WRONG, "failed"),
        "empty": ({}, None, "failed"),
        "online": ({"before": online}, "", "excluded"),
        "no-image": ({"image": "swebench/absent:latest"}, FIX, "error"),
    }
    rows = [own_row(id, **changes) for id, (changes, _, _) in cases.items()]
    write_jsonl(project.path / "rows.jsonl", [*rows, own_row("no-answer", image="swebench/unwanted:latest")])
    write_jsonl(project.path / "predictions.jsonl", [prediction(patch, id) for id, (_, patch, _) in cases.items()])
    output = project.run("--agent=replay:predictions.jsonl", DATA).stdout.str()

    figures = project.figures("swebench")
    statuses = {id: task["statuses"][0] for id, task in figures["tasks"].items()}
    assert statuses == {id: status for id, (_, _, status) in cases.items()} | {"no-answer": "unrun"}
    assert (figures["score"], figures["official"]) == (1 / 3, {"resolved": 1 / 4})
    assert figures["causes"] == {"wrong_result": 1, "no_answer": 1}
    assert "unwanted" not in output
    assert "--agentbench-network=on" in (project.path / "out/swebench/online/run-01/attempt.json").read_text()
    assert main(["show", "out", "wrong"]) == 0
    evidence = ["return x / 3", "Tests that were not fixed", TO_FIX, "Tests that were broken", TO_KEEP[0], IMAGE]
    shown = capsys.readouterr().out
    assert not [each for each in evidence if each not in shown]
    assert re.search(r"sha256:[0-9a-f]{64}", shown)
    assert not [each for each in evidence[1:-1] if each not in output]

    assert main(["export", "out", "--model=some/model"]) == 0
    folder = project.path / "out/export"
    exported = list(map(json.loads, (folder / "some__model.swebench.jsonl").read_text().splitlines()))
    expected = [prediction(patch or "", id) for id, (_, patch, status) in cases.items() if status != "error"]
    assert sorted(exported, key=str) == sorted(expected, key=str)
    report = json.loads((folder / "some__model.swebench.json").read_text())
    groups = ["resolved", "unresolved", "empty_patch", "error", "incomplete"]
    assert [report[f"{group}_ids"] for group in groups] == [
        ["right"],
        ["wrong"],
        ["empty", "online"],
        ["no-image"],
        ["no-answer"],
    ]
    assert (report["total_instances"], report["completed_instances"]) == (6, 2)
    own = json.loads((folder / "logs/run_evaluation/swebench/some__model/wrong/report.json").read_text())["wrong"]
    assert own["tests_status"]["PASS_TO_PASS"] == {"success": TO_KEEP[1:], "failure": TO_KEEP[:1]}

    # Upstream would give a changed patch the old verdict.
    write_jsonl(project.path / "predictions.jsonl", [prediction(FIX, "wrong")])
    project.refused(project.run("--agent=replay:predictions.jsonl", DATA), "*agent*")


def test_an_agents_edits_are_graded_and_a_dead_engine_is_no_failure(project, own_row, podman, monkeypatch):
    write_jsonl(project.path / "rows.jsonl", [own_row()])
    project.write(
        "my_agent.py",
        """
        def my_agent(problem, workspace):
            file = workspace.path / "calc.py"
            file.write_text(file.read_text().replace("x + 2", "x * 2"))
            assert workspace.run("python -c 'import calc; print(calc.double(5))'").output == "10\\n"
        """,
    )
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_HOST", f"unix://{project.path}/no-engine")
        project.refused(project.run("--agent=my_agent", DATA), "*need Docker*")
    project.run("--agent=my_agent", DATA).assert_outcomes(passed=1)
    patch = (project.path / "out/swebench" / INSTANCE / "run-01/solution.patch").read_text()
    assert re.findall(r"^[+-] .*|^diff.*", patch, re.MULTILINE) == [
        *["diff --git a/calc.py b/calc.py", "-    return x + 2", "+    return x * 2"]
    ]
