import gzip
import json
import re
import socket
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from http.client import responses as phrases
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from . import chat, messages, responses
from .actions import Cut, Fail, Hang, Overflow, Raw, RawStream, Say, StreamError
from .request import Request
from .wire import frame

FORMATS = {"chat": chat, "responses": responses, "messages": messages}
STYLES = {
    "/v1/chat/completions": "chat",
    "/v1/responses": "responses",
    "/v1/messages(/count_tokens)?": "messages",
    "/model/.+/invoke": "messages",
}
#: One entry with the fields of both vendors.
MODELS = {
    "object": "list",
    "data": [{"id": "scripted", "object": "model", "type": "model", "created": 0, "owned_by": "tests"}],
    "has_more": False,
}


class ScriptedServer:
    """Answers each call of a model with the next action of ``script``.

    A script is a function from a request to an action, a list of actions whose last one repeats, or one action.
    A string stands for ``Say``. What a script raises is raised again when the ``with`` block ends.
    """

    def __init__(self, script="Hello."):
        self._lock = threading.Lock()
        self.script = script
        #: Every request, including those that the script is not asked about: token counts, models and unknown paths.
        self.requests = []

    @property
    def script(self):
        return self._script

    @script.setter
    def script(self, script):
        with self._lock:
            self._script, self._position = script, 0

    def env(self, key="test-key"):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": key,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": key,
        }

    def __enter__(self):
        self._listener = Listener(self.requests.append, self._action)
        self.url = f"http://127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._listener.stop()
        if self._listener.faults:
            raise self._listener.faults[0]

    def _action(self, request):
        with self._lock:
            action, position = self._script, self._position
            self._position += 1
        if isinstance(action, list | tuple):
            action = action[min(position, len(action) - 1)]
        return said(action(request) if callable(action) else action)


def said(action):
    return Say(action) if isinstance(action, str) else action


class Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, note, action):
        super().__init__(("127.0.0.1", 0), Handler)
        self.note, self.action = note, action
        self.stopping = threading.Event()
        self.connections = set()
        self.faults = []

    def process_request(self, connection, address):
        self.connections.add(connection)
        super().process_request(connection, address)

    def close_request(self, connection):
        self.connections.discard(connection)
        super().close_request(connection)

    def handle_error(self, connection, address):
        fault = sys.exc_info()[1]
        if not isinstance(fault, ConnectionError):
            self.faults.append(fault)

    def stop(self):
        self.shutdown()
        self.server_close()
        self.stopping.set()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        path = urlsplit(self.path).path
        style = next((style for pattern, style in STYLES.items() if re.fullmatch(pattern, path)), None)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, style, headers, self.read_body())
        self.server.note(request)
        if (self.command, path) == ("GET", "/v1/models"):
            self.send_json(200, MODELS)
        elif self.command != "POST" or style is None:
            self.send_failure(chat, Fail(404, f"Unknown request: {self.command} {path}", "unknown_url"))
        elif path.endswith("/count_tokens"):
            self.send_json(200, {"input_tokens": len(request.text) // 4 + 1})
        else:
            self.act(request, FORMATS[style], self.server.action(request))

    do_GET = do_HEAD = do_PUT = do_DELETE = do_POST

    def read_body(self):
        if self.headers.get("transfer-encoding") == "chunked":
            data = b"".join(iter(self.read_chunk, b""))
        else:
            data = self.read_exactly(int(self.headers.get("content-length", 0)))
        if self.headers.get("content-encoding") == "gzip":
            data = gzip.decompress(data)
        return json.loads(data or "{}")

    def read_chunk(self):
        size = int(self.rfile.readline() or b"0", 16)
        return self.read_exactly(size + 2)[:-2]

    def read_exactly(self, size):
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionResetError
        return data

    def act(self, request, format, action):
        streamed = request.body.get("stream")
        if isinstance(action, Hang):
            self.server.stopping.wait()
            self.close_connection = True
        elif isinstance(action, Raw):
            self.send_json(action.status, action.body)
        elif isinstance(action, RawStream):
            data = b"".join(map(frame, action.events))
            self.begin(200, {"Content-Type": "text/event-stream", "Content-Length": len(data)})
            self.wfile.write(data)
        elif isinstance(action, Fail | Overflow):
            self.send_failure(format, format.OVERFLOW if isinstance(action, Overflow) else action)
        elif isinstance(action, StreamError) and not streamed:
            self.send_failure(format, Fail(500))
        else:
            say = action if isinstance(action, Say) else said(action.say)
            self.server.stopping.wait(say.delay)
            if streamed:
                self.send_events(format, list(format.events(request, say)), action)
            else:
                self.send_json(200, format.reply(request, say), cut=isinstance(action, Cut))

    def send_failure(self, format, fail):
        fail = replace(fail, message=fail.message or phrases.get(fail.status, "Error"))
        body = {"message": fail.message} if self.path.startswith("/model/") else format.error(fail)
        self.send_json(fail.status, body, {} if fail.retry_after is None else {"Retry-After": fail.retry_after})

    def send_json(self, status, body, headers=(), cut=False):
        data = json.dumps(body).encode()
        self.begin(status, {"Content-Type": "application/json", "Content-Length": len(data), **dict(headers)})
        if self.command != "HEAD":
            self.wfile.write(data[: len(data) // 2] if cut else data)
        self.close_connection |= cut

    def send_events(self, format, events, action):
        if not isinstance(action, Say):
            events = events[: len(events) // 2]
        if isinstance(action, StreamError):
            events += format.error_events(events)
        self.begin(200, {"Content-Type": "text/event-stream; charset=utf-8", "Transfer-Encoding": "chunked"})
        for data in map(frame, events):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if isinstance(action, Cut):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
