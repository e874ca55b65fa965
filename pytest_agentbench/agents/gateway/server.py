"""A sandboxed program's only way out: to one model, metered and recorded."""

import json
from collections.abc import Iterator
from urllib.parse import urlsplit

from ...core.errors import InfrastructureError, OverLimit, Unrun
from ...core.transcript import Transcript
from ...core.usage import AGENT, Call
from ...models.meter import Meter
from ...models.retrying import Failure, with_retries
from ...models.upstream import Upstream, events_in, whole_lines
from ...models.wire_formats.base import Json, Style
from ...sandbox.tunnel import Connection, Tunnel
from .exchange import Exchange
from .policy import Denied, admit

_NO_MODEL = (
    "The agent's program called a model, but none is configured. "
    "Pass --agentbench-arg=model=PROVIDER/MODEL, or set `model` in the agent's YAML file."
)


class Gateway:
    """For one run of the program. What must end that run is left in ``meter.stopped``."""

    def __init__(self, upstream: Upstream | None, meter: Meter, transcript: Transcript) -> None:
        self.tunnel = Tunnel(self._serve)
        self.denials: list[str] = []
        self.last_reply = ""
        #: Why the latest call brought no whole reply. The program may yet recover by calling again.
        self.setback: OverLimit | InfrastructureError | None = None
        self._upstream = upstream
        self._meter = meter
        self._transcript = transcript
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
            listed = {"id": upstream.endpoint.model, "object": "model", "type": "model"}
            return exchange.reply(200, json.dumps({"object": "list", "data": [listed]}).encode())
        if exchange.command != "POST" or not isinstance(body, dict):
            raise Denied(f"{exchange.command} {address.path} is not allowed")
        style, paid = admit(path, body, upstream.endpoint)
        if body.get("stream") and style.path == "chat/completions":
            body["stream_options"] = {"include_usage": True}  # Otherwise the stream tells none.
        target = f"{path}?beta=true" if address.query == "beta=true" else path
        return (self._call if paid else self._pass_on)(upstream, exchange, target, body, style)

    def _pass_on(self, upstream: Upstream, exchange: Exchange, target: str, body: Json, style: Style) -> None:
        try:
            with upstream.post(target, _headers(exchange), body) as response:
                exchange.reply(200, b"".join(whole_lines(response, upstream.endpoint.key)))
        except Failure as failure:
            exchange.refuse(failure.status or 502, "api_error", str(failure))

    def _call(self, upstream: Upstream, exchange: Exchange, target: str, body: Json, style: Style) -> None:
        def request() -> None:
            with self._meter.request():
                if self.tunnel.is_open:  # The program may have ended while this waited.
                    with upstream.post(target, _headers(exchange), body) as response:
                        streamed = "event-stream" in response.headers.get("content-type", "")
                        lines = whole_lines(response, upstream.endpoint.key)
                        (self._stream if streamed else self._whole)(exchange, lines, body, style)

        try:
            with_retries(request, upstream.endpoint, self._meter, upstream.retries)
        except Failure as failure:
            rejected = InfrastructureError(f"{upstream.endpoint.name} rejected the request ({failure}).")
            self.setback = failure.agents_fault or rejected
            self._transcript.add_conversation(style.read_request(body))
            exchange.reply(failure.status or 502, failure.said.encode())

    def _whole(self, exchange: Exchange, lines: Iterator[bytes], body: Json, style: Style) -> None:
        data = b"".join(lines)
        try:
            response = json.loads(data)
        except ValueError:
            response = None
        if not isinstance(response, dict) or response.get("error") or not style.recognises(response):
            raise Failure(f"a reply that holds no completion: {data.decode(errors='replace')}")
        self._record(body, response, style, whole=True)
        exchange.reply(200, data)

    def _stream(self, exchange: Exchange, lines: Iterator[bytes], body: Json, style: Style) -> None:
        """Once a part has gone to the program, only the program can try again."""
        events: list[Json] = []
        begun, whole, held, cause = False, False, b"", ""
        try:
            for data in lines:
                if not begun:
                    begun = True
                    exchange.begin_stream()
                arrived = list(events_in(data))
                events += arrived
                # The end waits until the call is on record, or the program's next one could overtake it.
                if whole := whole or any(map(style.completes, arrived)):
                    held += data
                else:
                    exchange.stream(data)
        except Exception as error:
            if not begun:
                raise
            cause = f"{type(error).__name__}: {error}"
        if not begun:
            raise Failure("an empty stream")
        response = style.assemble(events)
        self._record(body, response, style, whole=whole)
        if whole:
            exchange.stream(held)
        else:
            errors = [each["error"] for each in (*events, response) if each.get("error")]
            errors += [event for event in events if event.get("type") == "error"]
            self._broke_off(Failure(json.dumps(errors[0]) if errors else cause or "it ended early"))
        if whole or not cause:
            exchange.stream(b"")

    def _record(self, body: Json, response: Json, style: Style, *, whole: bool) -> None:
        assert self._upstream
        endpoint, reply = self._upstream.endpoint, style.read_reply(response)
        self._transcript.add_conversation(style.read_request(body))
        if whole or reply.usage:
            call = Call(AGENT, endpoint.name, endpoint.tariff.priced(reply))
            self._meter.charge(call)
        if whole:
            self._transcript.add_reply(reply.message, call)
            self.last_reply, self._breaks = reply.text, 0
            self.setback = OverLimit(f"the model's reply was cut off: {reply.cut_off}") if reply.cut_off else None

    def _broke_off(self, failure: Failure) -> None:
        assert self._upstream
        broken = InfrastructureError(f"The stream from {self._upstream.endpoint.name} broke off ({failure}).")
        self.setback, self._breaks = failure.agents_fault or broken, self._breaks + 1
        if self._breaks > self._upstream.retries:
            raise self.setback
        self._meter.back_off(0)


def _headers(exchange: Exchange) -> dict[str, str]:
    return {name.lower(): value for name, value in exchange.headers.items()}
