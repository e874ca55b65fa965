"""podman fails calls about one image while another client writes or removes a different one."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from unittest.mock import Mock

import pytest

from pytest_agentbench import InfrastructureError
from pytest_agentbench.sandbox.docker import races
from pytest_agentbench.sandbox.docker.engine import connect, engine_faults, find_image
from pytest_agentbench.sandbox.docker.images import built_image

from ..engine import IMAGE, import_image, private_engine
from ..support import opt_in

# podman 4.3 gave these answers while eight clients built, saved and removed images.
GONE = 'reading image "fad6": locating image with ID "fad6": image not known'
ANSWERS = [
    f'checking if image "fad6" is dangling: {GONE}',
    f"failed to convert ImageData to ImageInspect 'mine': {GONE}",
    'reading data blob size "signature-0b1c" for "fad6": size is not known',
    'locating item named "manifest" for image with ID "fad6": file does not exist',
]
CALLS = {
    "list": lambda api: api.images(),
    "inspect": lambda api: find_image(api, "mine"),
    "create": lambda api: api.create_container("mine", ["true"]),
}


@pytest.fixture
def failing(serve, monkeypatch):
    """Starts an engine that first gives these errors, and gives the list of the requests that it gets."""

    def start(errors, status=500):
        requests = []

        class Engine(BaseHTTPRequestHandler):
            def do_GET(self):
                code, answer = 200, {"ApiVersion": "1.41"}
                if self.path != "/version":
                    requests.append((self.path, self.rfile.read(int(self.headers["Content-Length"] or 0))))
                    code, answer = (status, {"message": errors.pop()}) if errors else (200, {"Id": "mine"})
                self.send_response(code)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            do_POST = do_PUT = do_GET

        monkeypatch.setenv("DOCKER_HOST", serve(Engine).replace("http", "tcp"))
        return requests

    monkeypatch.setattr(races, "_PAUSE_SECONDS", 0)
    return start


@pytest.mark.parametrize("call", CALLS)
def test_a_call_is_repeated_until_no_other_client_disturbs_it(failing, call):
    requests = failing(ANSWERS * 2)
    with connect() as api:
        sending = Mock(wraps=api.get_adapter(api.base_url).send)
        api.get_adapter(api.base_url).send = sending
        assert CALLS[call](api) == {"Id": "mine"}
    assert requests == [requests[0]] * 9
    assert [each.kwargs["timeout"] for each in sending.mock_calls] == [api.timeout] * 9


def test_a_listing_is_repeated_whatever_the_words(failing):
    failing(["unexpected end of JSON input"])
    with connect() as api:
        assert api.images() == {"Id": "mine"}


def test_a_damaged_store_is_reported(failing):
    failing([GONE] * 1000)
    with connect() as api, pytest.raises(InfrastructureError, match="image not known"):
        find_image(api, "mine")


@pytest.mark.parametrize(
    ("status", "error", "call"),
    [
        (500, "no space left on device", CALLS["create"]),
        (500, "invalid reference format", CALLS["inspect"]),
        (404, "no such image: mine: image not known", CALLS["create"]),
        (500, GONE, lambda api: api.put_archive("box", "/", io.BytesIO(b"It can be read once."))),
    ],
)
def test_other_failures_are_not_repeated(failing, status, error, call):
    requests = failing([error], status)
    with connect() as api, pytest.raises(InfrastructureError, match=error), engine_faults():
        call(api)
    assert len(requests) == 1


@opt_in
def test_clients_that_build_and_remove_at_once_do_not_fail_each_other(podman):
    def work(number):
        with built_image(f"FROM {IMAGE}\nCOPY same /same\nCOPY own /own", {"same": "a", "own": str(number)}) as build:
            assert build.ok, build.log
            assert build.run("cat /same /own").output == f"a{number}"
        with connect() as api:
            assert api.images()
            assert find_image(api, IMAGE)

    with private_engine(), ThreadPoolExecutor(8) as pool:
        import_image(IMAGE, python=False)
        list(pool.map(work, range(300)))
