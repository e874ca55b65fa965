"""The gateway is a sandboxed program's only way out. It checks each request, and passes it to the call path."""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from ...core.errors import InfrastructureError, OverLimit, Unrun
from ...core.transcript import Transcript
from ...host.secrets import redact
from ...models.call import Caller
from ...models.meter import Meter
from ...models.senders import ConnectionFailed, HttpResponse, HttpSender, ModelRequest
from ...models.stream_usage import asking_for_usage, lacks_usage, without_usage_event
from ...models.wire_formats.base import cut_off_error
from ...sandbox.tunnel import Connection, Tunnel
from .exchange import Exchange
from .policy import Denied, admit

_NO_MODEL = (
    "The agent's program called a model, but none is configured. "
    "Pass --agentbench-arg=model=PROVIDER/MODEL, or set `model` in the agent's YAML file."
)


@dataclass(frozen=True)
class Upstream:
    """The model behind the gateway."""

    sender: HttpSender
    retries: int


class Gateway:
    """Serves one run of a program. If something must end that run, it is left in ``meter.stopped``."""

    def __init__(self, upstream: Upstream | None, meter: Meter, transcript: Transcript) -> None:
        self.tunnel = Tunnel(self._serve)
        self.denials: list[str] = []
        self.last_reply = ""
        #: Why the latest call brought no whole reply. The program may yet recover by calling again.
        self.setback: OverLimit | InfrastructureError | None = None
        self._upstream = upstream
        self._meter = meter
        self._caller = Caller(meter, transcript)
        self._breaks = 0

    def _serve(self, connection: Connection) -> None:
        exchange = Exchange(connection)
        try:
            if exchange.arrived:
                self._answer(exchange)
        except Denied as denial:
            self.denials.append(str(denial))
            exchange.refuse(403, "sandbox_policy", f"Refused by the sandbox: {denial}.")
        except (Exception, OverLimit, Unrun) as error:
            ours = isinstance(error, InfrastructureError | OverLimit | Unrun)
            if self.tunnel.is_open:
                self._meter.stopped = self._meter.stopped or (
                    error if ours else InfrastructureError(f"The gateway failed: {error!r}")
                )
                self.tunnel.stop_command()

    def _answer(self, exchange: Exchange) -> None:
        try:
            body = json.loads(exchange.body() or b"{}")
        except (ValueError, RecursionError) as error:
            raise Denied(f"the request's body is not plain JSON: {error}") from None
        if not exchange.path.startswith("/") or exchange.command == "CONNECT":
            raise Denied("the gateway is not a proxy")
        upstream, address = self._upstream, urlsplit(exchange.path)
        if upstream is None:
            self._meter.halt(_NO_MODEL)
        path = address.path.removeprefix("/v1").strip("/")
        if (exchange.command, path) == ("GET", "models"):
            listed = {"id": upstream.sender.endpoint.model, "object": "model", "type": "model"}
            return exchange.reply(200, json.dumps({"object": "list", "data": [listed]}).encode())
        if exchange.command != "POST" or not isinstance(body, dict):
            raise Denied(f"{exchange.command} {address.path} is not allowed")
        wire_format, paid = admit(path, body, upstream.sender.endpoint)
        target = f"{path}?beta=true" if address.query == "beta=true" else path
        headers = {name.lower(): value for name, value in exchange.headers.items()}
        request = ModelRequest(wire_format, target, body, headers, wire_format.read_request(body))
        return self._call(upstream, request, exchange) if paid else _forward_free(upstream, request, exchange)

    def _call(self, upstream: Upstream, request: ModelRequest, exchange: Exchange) -> None:
        def send(request: ModelRequest) -> AbstractContextManager[HttpResponse]:
            if not self.tunnel.is_open:
                raise ConnectionAbortedError("The program ended while its request waited.")
            return upstream.sender.send(request)

        adds_usage = request.path.startswith("chat/") and lacks_usage(request.body)
        if adds_usage:
            request = replace(request, body=asking_for_usage(request.body))

        def as_asked(lines: bytes) -> bytes:
            return without_usage_event(lines) if adds_usage else lines

        endpoint = upstream.sender.endpoint
        result, response = self._caller.call(
            endpoint, request, send, retries=upstream.retries, relay=lambda lines: exchange.stream(as_asked(lines))
        )
        reply, fault = result.reply, result.fault
        if fault is None:
            self.last_reply, self._breaks = reply.text, 0
            self.setback = cut_off_error(reply.cut_off) if reply.cut_off else None
        else:
            self.setback = fault.as_error(endpoint.name)
            if response.relayed:  # The program does the retrying of a stream, so its tries are counted here.
                self._breaks += 1
                if self._breaks > upstream.retries:
                    raise self.setback
                self._meter.back_off(0)

        if fault and not response.relayed:
            exchange.reply(fault.status or 502, fault.said.encode(errors="replace"))
        elif not response.is_stream:
            exchange.reply(200, bytes(response.held))
        elif response.finished or not response.connection_error:
            exchange.end_stream(as_asked(bytes(response.held)))


def _forward_free(upstream: Upstream, request: ModelRequest, exchange: Exchange) -> None:
    """Forward a request that calls no model and costs nothing, such as one that counts tokens."""
    try:
        with upstream.sender.send(request) as response:
            status, body = response.status, b"".join(response.lines)
    except ConnectionFailed as error:
        status, body = 502, str(error).encode()
    if status == 200:
        exchange.reply(status, body)
    else:
        exchange.refuse(status, "api_error", redact(body.decode(errors="replace")))
