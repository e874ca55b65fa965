import json

from pytest_agentbench.agents.choice import ChosenModel
from pytest_agentbench.benchmarks.codeassistbench.dataset import make_tasks
from pytest_agentbench.benchmarks.codeassistbench.issue import read_issue
from pytest_agentbench.benchmarks.codeassistbench.roles import Role, Speaker
from pytest_agentbench.host.user_files import Record

from ...models.support import Accounts

SAMPLES = "codeassistbench-samples"
MODELS = ["--agentbench-judge=openai/judge", "--agentbench-user=openai/user"]
CONDITIONS = ["An account of why the kettle stays cold", "A way to make the kettle's water boil"]


def record(number=7, project="acme/kettle", **changes):
    return {
        "number": number,
        "title": "The kettle stays cold",
        "body": "Nothing happens.",
        "url": f"https://github.com/{project}/issues/{number}",
        "commit_id": "1" * 40,
        "author": "asker",
        "labels": ["secret-label"],
        "closed_at": "2025-01-02T03:04:05Z",
        "language": "python",
        "comments": [{"user": "owner", "created_at": "2025-01-01T00:00:00Z", "body": 'Plug it in; it\'s "off".'}],
        "satisfaction_conditions": CONDITIONS,
        "dockerfile": None,
        **changes,
    }


def task_of(**changes):
    return make_tasks([read_issue(Record(record(**changes), "here"))])[0]


def speaker(role, spec="openai/scripted"):
    return Speaker(Role(role, ChosenModel(spec, role)), Accounts().meter())


def verdict(word="CORRECT", met=(True, True), **changes):
    conditions = [{"number": number, "reason": f"reason {number}", "met": each} for number, each in enumerate(met, 1)]
    findings = {"reasoning": "Compared.", "key_issues": [], "omissions": [], "conditions": conditions}
    ratings = {"technical_correctness": "CORRECT", "verbosity": "APPROPRIATE", "verdict": word}
    return json.dumps(findings | ratings | changes)


def says(message="Thanks.", status="FULLY_SATISFIED", reason="A private reason."):
    return json.dumps({"message": message, "reason": reason, "status": status})


def material(request):
    """The JSON object that the judge or the user was given."""
    return json.JSONDecoder().raw_decode(request.text, request.text.index("\n{\n") + 1)[0]


def fair(request):
    """A user who is content with the second reply, and a judge who goes by a word in the answer."""
    given = material(request)
    if "needs" in given:
        return says() if len(given["conversation"]) > 2 else says("Why is that?", "NOT_SATISFIED")
    size = len(given["conditions"])
    if "partly" in given["answer"]:
        return verdict("PARTIALLY_CORRECT", [True] + [False] * (size - 1))
    return verdict("INCORRECT", [False] * size) if "wrong" in given["answer"] else verdict(met=[True] * size)


def sent_to(server, model):
    return [request for request in server.requests if request.model == model]
