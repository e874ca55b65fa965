"""Reading what a verifier has left."""

import pytest

from pytest_agentbench.benchmarks.harbor.verification import verification_from

REPORTING = "pytest --ctrf /logs/verifier/ctrf.json"
NO_NETWORK = {"test-stdout.txt": "curl: (6) Could not resolve host: example.invalid"}


@pytest.mark.parametrize(
    ("files", "score"),
    [
        ({"reward.txt": " 0.5\r\n"}, 0.5),
        ({"reward.txt": "1", "reward.json": '{"reward": 0.25, "style": 1}'}, 0.25),
        ({"reward.json": '{"accuracy": 1}'}, 1),
        ({"reward.json": '{"a": 1, "b": 0}'}, 0.5),
        ({"reward.txt": "1", **NO_NETWORK}, 1),
        ({"reward.txt": "0", "ctrf.json": "[", **NO_NETWORK}, 0),
    ],
)
def test_the_score_is_the_reward_or_else_the_mean(files, score):
    verification = verification_from(files, REPORTING)
    assert (verification.score, verification.doubt, verification.tests()) == (score, None, [])


@pytest.mark.parametrize("text", ["", "nan", "yes", "[1]", "{}", '{"reward": "1"}', '{"reward": Infinity}'])
@pytest.mark.parametrize("name", ["reward.txt", "reward.json"])
def test_an_unreadable_reward_is_no_verdict(name, text):
    verification = verification_from({"reward.txt": "1", name: text}, "")
    assert (verification.rewards, verification.score) == ({}, 0)
    assert f"{text!r} to {name}" in verification.doubt


@pytest.mark.parametrize(
    ("files", "script", "doubted", "lacks_tools"),
    [
        ({}, f"# {REPORTING}", False, False),
        ({}, REPORTING, True, False),
        (NO_NETWORK, "", True, False),
        ({"test-stdout.txt": "wget: bad address 'example.invalid'"}, "", True, False),
        ({"test-stdout.txt": "WARNING: fetching main: temporary error (try again later)"}, REPORTING, True, True),
        ({"test-stdout.txt": "curl: (7) Failed to connect to localhost: Connection refused"}, "", False, False),
        (NO_NETWORK, REPORTING, True, True),
        ({"reward.json": '{"reward": 0, "seconds": 3}', **NO_NETWORK}, REPORTING, True, True),
    ],
)
def test_a_reward_of_0_is_doubted_if_the_tests_may_not_have_started(files, script, doubted, lacks_tools):
    verification = verification_from({"reward.txt": "0", **files}, script)
    assert (bool(verification.doubt), verification.lacks_tools) == (doubted, lacks_tools)
