"""The one path of a model call, whoever makes it.

    journal -> budget and pace -> provider -> classify -> price -> charge and journal -> reply

``ModelCall`` holds every step but the provider, and does no I/O, so any HTTP client can drive it. ``Caller.call``
drives it for the requests that we send, with retries. ``agents/interception`` drives it for an agent's own client.
"""

import json
import math
import random
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import count

from ..core.errors import InfrastructureError
from ..core.transcript import Message, Transcript
from ..core.usage import AGENT, Call, Usage
from ..host.secrets import redact
from .blame import Blame, ProviderFault, ProviderReply, classify
from .endpoint import Endpoint
from .journal import JournalEntry, fingerprint
from .meter import Meter
from .reply_reader import ReplyReader
from .senders import ConnectionFailed, HttpResponse, ModelRequest, Send
from .traffic import Ticket
from .wire_formats.base import Reply, WireFormat, assistant, number

#: The provider gets this long to finish a reply that the agent did not wait for, so that its cost is known.
LAST_CALL_SECONDS = 30
_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_WAIT = 0.5, 60.0, 300.0
# These are the tokens that a reply is taken to need at most, if its request sets no limit.
_LONG_REPLY = 16_000

#: Names the model that gave a reply, and works out what that used and cost.
Price = Callable[[Reply], Call]


@dataclass(frozen=True)
class CallResult:
    #: The model's reply. If there is a fault, this is only what arrived of it.
    reply: Reply
    fault: ProviderFault | None
    #: What the provider bills, which is None for most faults.
    billed: Call | None


def assess(answered: ProviderReply, wire_format: WireFormat | None, price: Price) -> CallResult:
    """Classify what a provider answered, and price it."""
    fault = classify(answered, wire_format)
    if wire_format and isinstance(answered.body, dict):
        reply = wire_format.read_reply(answered.body)
    else:
        reply = Reply(assistant("", []), None)
    call = price(reply)
    # The provider bills a reply that broke off, but its text is not the model's answer.
    is_billed = fault is None or call.usage.input_tokens or call.usage.output_tokens or call.usage.cost
    return CallResult(reply, fault, call if is_billed else None)


class ModelCall:
    """One request on its way along the path. The methods are called in their order here, and ``close`` always is."""

    def __init__(self, caller: "Caller", request: ModelRequest, price: Price) -> None:
        self._caller, self._meter, self._request, self._price = caller, caller.meter, request, price
        self._place = caller.meter.journal.place_for(fingerprint(caller.role, request.path, request.body))
        self.ticket = Ticket(caller.role, cache(partial(_most_it_may_cost, request, price)))
        self._admission = caller.meter.admission(self.ticket)
        self._replayed: JournalEntry | None = None
        self._answered = False
        self._sent_at: float | None = None

    def recall(self) -> HttpResponse | None:
        """Return the response that an earlier command bought for this request. If there is none, ``wait`` is next."""
        if not (entry := self._meter.journal.take(self._place.request)):
            return None
        self._replayed = entry
        headers = {"content-type": "text/event-stream" if entry.is_stream else "application/json"}
        return HttpResponse(200, headers, [entry.body.encode(errors="replace")])

    def wait(self) -> float | None:
        """Return the seconds to wait before asking again, or None once the request may be sent. Raises to refuse it."""
        seconds = next(self._admission, None)
        self._sent_at = time.monotonic()
        return seconds

    def finish(self, response: ReplyReader) -> CallResult:
        """Charge and record all that arrived."""
        transcript, replayed = self._caller.transcript, self._replayed
        seconds = None if self._sent_at is None else time.monotonic() - self._sent_at
        price: Price = (lambda reply: replayed.call) if replayed else self._price
        result = assess(response.reply(), self._request.wire_format, price)
        if transcript:
            transcript.add_conversation(self._request.conversation)
            if result.billed and not result.fault:
                transcript.add_reply(result.reply.message, result.billed, seconds)
        if replayed:
            self._meter.count_in_try(replayed.call)
        elif result.billed:
            self._meter.charge(result.billed, None if result.fault else self._entry(response, result))
        self._answered = result.billed is not None
        return result

    def close(self) -> None:
        self._meter.traffic.release(self.ticket, answered=self._answered)

    def _entry(self, response: ReplyReader, result: CallResult) -> JournalEntry | None:
        # A stream may bring a secret in several pieces, none of which could be recognised and hidden.
        if response.is_stream and redact(result.reply.message) != result.reply.message:
            return None
        assert result.billed
        return self._meter.journal.new_entry(self._place, result.billed, response.body, response.is_stream)


@dataclass(frozen=True)
class Caller:
    """Somebody who calls models: the meter that they are charged to, and the transcript that keeps their replies."""

    meter: Meter
    transcript: Transcript | None = None
    role: str = AGENT

    def call(
        self,
        endpoint: Endpoint,
        request: ModelRequest,
        send: Send,
        *,
        retries: int,
        relay: Callable[[bytes], None] = lambda piece: None,
    ) -> tuple[CallResult, ReplyReader]:
        """Send a request until it succeeds or a retry cannot help. Return the result and the response as it was read.

        ``relay`` is given the pieces of a stream as they arrive. A lasting outage and a refusal are raised, and any
        other fault is returned, since the caller may be able to change its request.
        """
        for tried in count():
            result, response = self._call_once(endpoint, request, send, relay)
            fault = result.fault
            if fault and fault.cause.blame is Blame.REFUSAL:
                self.meter.halt(str(fault.as_error(endpoint.name, endpoint.key_variable)))
            # Once a part of a stream has been relayed, only its reader can start again.
            if fault is None or not fault.cause.retry or response.relayed:
                break
            if tried >= retries:
                if fault.cause.blame is Blame.AGENT:
                    break
                raise InfrastructureError(f"{endpoint.name} failed {tried + 1} times, last with {fault}")
            self.meter.back_off(min(fault.wait(_backoff(tried)), _LONGEST_WAIT))
        return result, response

    def charge_unseen(self, call: Call, message: Message | None = None) -> None:
        """Charge and record a call that did not take the path, and raise if no further one may be made."""
        if self.transcript and message:
            self.transcript.add_reply(message, call)
        self.meter.after_unseen_call(self.meter.charge(call))

    def _call_once(
        self, endpoint: Endpoint, request: ModelRequest, send: Send, relay: Callable[[bytes], None]
    ) -> tuple[CallResult, ReplyReader]:
        def price(reply: Reply) -> Call:
            return Call(self.role, endpoint.name, endpoint.tariff.priced(reply))

        with closing(ModelCall(self, request, price)) as call:
            stored = call.recall()
            while not stored and (seconds := call.wait()) is not None:
                time.sleep(seconds)
            response = _read(request, (lambda request: nullcontext(stored)) if stored else send, relay)
            result = call.finish(response)
            self.meter.halt_if_unpriced()
        return result, response


def _most_it_may_cost(request: ModelRequest, price: Price) -> float:
    """Price a request as if nothing were cached, its text were dense, and its reply as long as it allows."""
    body = request.body
    limits = [number(body, key) for key in ("max_tokens", "max_completion_tokens", "max_output_tokens")]
    output = max(*limits, number(body, "generationConfig", "maxOutputTokens")) or _LONG_REPLY
    usage = Usage(1, len(json.dumps(body)) // 2, output_tokens=output * (number(body, "n") or 1), cost=None)
    cost = price(Reply(assistant("", []), usage)).usage.cost
    return math.inf if cost is None else cost


def _read(request: ModelRequest, send: Send, relay: Callable[[bytes], None]) -> ReplyReader:
    """Send the request once, and read as much of the response as arrives."""
    reader = ReplyReader(request.wire_format, asks_for_stream=bool(request.body.get("stream")))
    try:
        with send(request) as response:
            reader.begin(response.status, response.headers)
            for lines in response.lines:
                if piece := reader.feed(lines):
                    relay(piece)
    except ConnectionFailed as error:
        reader.connection_error = str(error)
    reader.end()
    return reader


def _backoff(tried: int) -> float:
    """Double the wait with each try. The jitter keeps workers from retrying in step."""
    seconds: float = min(_FIRST_WAIT * 2 ** min(tried, 10), _LONGEST_BACKOFF)
    return seconds * random.SystemRandom().uniform(0.75, 1.25)
