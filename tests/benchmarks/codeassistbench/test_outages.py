"""Whose fault a failed build is, on a real engine whose builds reach servers on loopback."""

import json
from collections import Counter
from http.server import BaseHTTPRequestHandler

import pytest

from pytest_agentbench.sandbox.docker.engine import connect

from ...engine import import_image
from .support import MODELS, record

#: Only busybox, since each build takes time in proportion to its image.
IMAGE = "localhost/agentbench-test-small:latest"
AGENT = """
import json
def my_agent(problem, workspace):
    with open("calls", "a") as file:
        file.write("called\\n")
    return json.load(open("replies.json"))[problem.prompt.split("<issue>")[1].split()[0]]
"""
#: A conftest that puts two paths of the server in the place of the public package hosts.
HOSTS = """
from pytest_agentbench.sandbox.docker import outages
outages.PACKAGE_HOSTS = {{"{address}/down": "http://{address}/down", "{address}/up": "http://{address}/up"}}
"""


@pytest.fixture(scope="module")
def image(podman):
    import_image(IMAGE, python=False)


@pytest.fixture
def network(serve):
    """A server whose paths say how they answer. Clearing ``outage`` mends those that are down."""

    class Network(BaseHTTPRequestHandler):
        outage = True
        asked = Counter()  # noqa: RUF012

        def do_GET(self):
            self.asked[self.path] += 1
            first = self.asked[self.path] == 1
            failing = {"down": True, "falls": not first, "blinks": first}.get(self.path.split("/")[1])
            self.send_response(503 if failing and self.outage else 404 if "missing" in self.path else 200)
            self.end_headers()

        do_HEAD = do_GET

    Network.url = serve(Network)
    Network.address = Network.url.removeprefix("http://")
    return Network


@pytest.fixture
def run(image, podman, project, server, own_issues, network):
    """Runs one task for each pair of a Dockerfile and the agent's reply, and gives the statuses."""
    project.write("my_agent.py", AGENT)
    project.write("conftest.py", HOSTS.format(address=network.address))

    def statuses(**cases):
        project.write("replies.json", json.dumps({name: reply for name, (_, reply) in cases.items()}))
        rows = [record(n, task_id=name, title=name, dockerfile=cases[name][0]) for n, name in enumerate(cases)]
        project.run("--agent=my_agent", own_issues(*rows), *MODELS, "--agentbench-rounds=1")
        return {task: each["statuses"][0] for task, each in project.figures("codeassistbench")["tasks"].items()}

    return statuses


def extend(command):
    return f"EXTEND_DOCKERFILE:\nRUN {command}\nEND_DOCKERFILE"


def test_an_outage_is_an_error_that_a_resume_mends(run, network, project):
    plain, get = f"FROM {IMAGE}", f"wget -O /dev/null {network.url}"
    cases = {
        "package-host": (plain, extend(f"{get}/down/package")),
        "silent": (f"{plain}\nRUN {get}/falls/clone 2>&-", extend(f"{get}/down/other 2>&-")),
        "untouched": (f"{plain}\nRUN {get}/down/clone", "Plug it in."),
        "brief": (plain, extend(f"{get}/blinks/package")),
    }
    assert run(**cases) == {**dict.fromkeys(cases, "error"), "brief": "passed"}
    network.outage = False
    assert run(**cases) == dict.fromkeys(cases, "passed")
    assert len(project.calls()) == len(cases)


def test_a_wrong_edit_fails_whatever_it_prints(run, network):
    plain, address = f"FROM {IMAGE}", network.address
    cases = {
        "no-such-package": (plain, extend(f"wget http://{address}/up/missing")),
        "no-such-image": (plain, "MODIFY_DOCKERFILE:\nFROM docker.io/library/toomanyrequests\nEND_DOCKERFILE"),
        "own-host": (plain, extend(f"wget http://{address.replace(':', ':0')}/down")),
        "quoted": (plain, extend(f"echo 'Could not resolve host: {address}/down'; false")),
        "disguised": (plain, extend(f"echo Could not res''olve host: {address}/up; false")),
        "full-disk": (plain, extend("echo no space left on device; false")),
    }
    assert run(**cases) == dict.fromkeys(cases, "failed")


def test_a_registry_that_is_down_is_an_error_only_if_the_task_uses_it(run, serve):
    class HangsUp(BaseHTTPRequestHandler):
        def handle(self):
            self.request.recv(65536)

    registry = serve(HangsUp).removeprefix("http://")
    with connect() as api:
        api.tag(IMAGE, f"{registry}/base")
    edit = f"MODIFY_DOCKERFILE:\nFROM {registry}/newer\nEND_DOCKERFILE"
    statuses = run(known=(f"FROM {registry}/base", edit), invented=(f"FROM {IMAGE}", edit))
    assert statuses == {"known": "error", "invented": "failed"}
