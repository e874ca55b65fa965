from contextlib import nullcontext

import pytest

from pytest_agentbench import Answer, InfrastructureError
from pytest_agentbench.benchmarks.codeassistbench import validation
from pytest_agentbench.benchmarks.codeassistbench.conversation import Dialogue, hold
from pytest_agentbench.benchmarks.codeassistbench.edits import Edits, edits_in
from pytest_agentbench.core.errors import OverLimit
from pytest_agentbench.sandbox.docker.images import Build
from pytest_agentbench.sandbox.runtime import Runtime

from ...models.support import Accounts
from ...scripted import Fail, Overflow
from .support import CONDITIONS, material, says, speaker, task_of

MORE = says("I am not FULLY_SATISFIED yet.", "PARTIALLY_SATISFIED", "Nearly FULLY_SATISFIED")


def talk(limit=10, agent=lambda number: f"Reply {number}"):
    problems = []

    def turn(problem):
        problems.append(problem)
        text = agent(len(problems))
        return Answer(text, text)

    answer = hold(task_of(), turn, speaker("user"), limit, runtime=None)
    return answer, Dialogue.of(answer), problems


def test_it_ends_when_the_user_is_satisfied(server):
    server.script = [MORE, MORE, says()]
    answer, dialogue, problems = talk()
    assert (answer.solution, dialogue.rounds, dialogue.status) == ("Reply 3", 3, "FULLY_SATISFIED")
    assert [each["role"] for each in dialogue.history] == ["user", "maintainer"] * 3 + ["user"]
    assert [len(problem.messages) for problem in problems] == [1, 3, 5]
    assert problems[0] == task_of().problem
    assert problems[1].messages[1:] == [
        {"role": "assistant", "content": "Reply 1"},
        {"role": "user", "content": "I am not FULLY_SATISFIED yet."},
    ]
    assert all(each["content"] in problems[2].prompt for each in problems[2].messages)
    for secret in [*CONDITIONS, "Plug it in", "Nearly", "PARTIALLY"]:
        assert secret not in str(problems)
    assert material(server.requests[-1]) == {"needs": CONDITIONS, "conversation": dialogue.history[:-1]}
    assert not server.requests[-1].tools


@pytest.mark.parametrize("limit", [1, 3])
def test_the_limit_counts_the_agents_messages_and_the_user_has_the_last_word(server, limit):
    server.script = MORE
    answer, dialogue, problems = talk(limit)
    assert len(problems) == len(server.requests) == dialogue.rounds == limit
    assert (answer.solution, dialogue.status) == (f"Reply {limit}", "PARTIALLY_SATISFIED")


def test_a_user_who_recites_a_condition_is_asked_again_and_then_masked(server):
    recital = says(f"I want {CONDITIONS[0].upper().replace(' ', '  ')}!", "NOT_SATISFIED")
    server.script = [recital, says("Why cold?", "NOT_SATISFIED"), recital, recital, says()]
    *_, problems = talk()
    assert [each["content"] for each in problems[-1].messages[2::2]] == ["Why cold?", "I want [...]!"]


@pytest.mark.parametrize("reply", ["SATISFACTION_STATUS: FULLY_SATISFIED", says(" ", "NOT_SATISFIED")])
def test_an_unreadable_user_is_an_error(server, reply):
    server.script = reply
    with pytest.raises(InfrastructureError, match="user's reply could not be used"):
        talk()


def test_a_user_who_fails_after_the_last_message_does_not_cost_the_conversation(server):
    server.script = [MORE, Fail(400, "No")]
    answer, dialogue, _ = talk(limit=2)
    assert (answer.solution, answer.failure, dialogue.rounds, dialogue.status) == ("Reply 2", None, 2, None)
    assert "did not reply" in dialogue.reason


def test_an_overflow_on_either_side_ends_it_with_the_last_answer(server):
    server.script = [MORE, Overflow()]
    answer, dialogue, _ = talk()
    assert (answer.solution, answer.failure, dialogue.status) == ("Reply 2", None, "PARTIALLY_SATISFIED")

    def agent(number):
        return speaker("agent").role.model.complete([{"role": "user", "content": "?"}], Accounts().meter()).text

    server.script = ["First", MORE, Overflow()]
    answer, dialogue, _ = talk(agent=agent)
    assert (answer.solution, answer.failure, dialogue.rounds) == ("First", None, 1)
    with pytest.raises(OverLimit):
        talk(agent=agent)


def test_an_agent_that_falls_silent_has_failed(server):
    server.script = MORE
    answer, dialogue, _ = talk(agent=lambda number: "Reply" if number == 1 else " ")
    assert answer.failure == "in round 2, the agent answered nothing"
    assert len(dialogue.history) == 3


def test_a_build_that_fails_by_chance_is_not_blamed_on_a_test_command(monkeypatch):
    crashed, built = Build(False, "Segmentation fault", None, ""), Build(True, "", None, "")
    builds = iter([crashed, built, built, crashed])
    monkeypatch.setattr(validation, "built_image", lambda *arguments, **options: nullcontext(next(builds)))
    monkeypatch.setattr(validation, "_run_commands", lambda *arguments: None)
    with pytest.raises(InfrastructureError, match=r"(?s)builds only at times.*Segmentation fault"):
        validation.validate(task_of(dockerfile="FROM a").issue, Edits(commands=["true"]), Runtime(None, print, "test"))


def test_edits_accumulate_and_the_latest_wins():
    first = (
        "CREATE_FILE[./a.py]:\r\n```python\r\none\r\n```\r\nEND_FILE\r\nCREATE_FILE[b]: two END_FILE\n"
        "CREATE_FILE[../out]:\nx\nEND_FILE\nEXTEND_DOCKERFILE:\nCOPY . .\nEND_DOCKERFILE\n"
        "TEST_COMMAND: `python a.py`\nTEST_COMMAND: docker run it\n  TEST_COMMAND: true"
    )
    files = {"a.py": "one\n", "b": "two\n", "../out": "x\n"}
    assert edits_in([first, "No edits."]) == Edits(files, None, "COPY . .\n", ["python a.py", "true"])
    second = "CREATE_FILE[a.py]:\n  new\nTEST_COMMAND: text\nEND_FILE\nMODIFY_DOCKERFILE:\nFROM b\nEND_DOCKERFILE"
    files = {"a.py": "  new\nTEST_COMMAND: text\n", "b": "two\n"}
    assert edits_in([first, second]) == Edits(files, "FROM b\n", "", ["python a.py", "true"])
    assert edits_in([first, "TEST_COMMAND:"]).commands == []
    assert edits_in(["I could use TEST_COMMAND: false here.\nCREATE_FILE[a]:\nunfinished"]) == Edits()
