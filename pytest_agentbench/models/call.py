"""The one path of a model call, whoever makes it.

    budget and pace -> provider -> classify -> price -> charge and record -> reply

``Caller.call`` takes the whole path, with retries. ``Caller.receive`` is the part after the provider, where the reply
to a request that somebody else sent joins it. ``Caller.charge`` is the only place where a call is charged.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from ..core.errors import InfrastructureError
from ..core.transcript import Message, Transcript
from ..core.usage import AGENT, Call, Usage
from .blame import Blame, ProviderFault, ProviderReply, classify
from .endpoint import Endpoint
from .meter import Meter
from .reply_reader import ReplyReader
from .senders import ConnectionFailed, ModelRequest, Send
from .wire_formats.base import Reply, WireFormat, assistant

_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_WAIT = 0.5, 60.0, 300.0


@dataclass(frozen=True)
class CallResult:
    #: The model's reply. If there is a fault, this is only what arrived of it.
    reply: Reply
    fault: ProviderFault | None
    #: Why the run may spend no more, if this call overdrew its budget.
    overdrawn: str | None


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
            with self.meter.request(self.role):  # This refuses the call if a budget is spent, and waits for the pace.
                response = _ask_provider(request, send, relay)
                if self.transcript:
                    self.transcript.add_conversation(request.conversation)
                result = self.receive(response.reply(), request.wire_format, endpoint.name, endpoint.tariff.priced)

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

    def receive(
        self, answered: ProviderReply, wire_format: WireFormat | None, model: str, price: Callable[[Reply], Usage]
    ) -> CallResult:
        """Classify what a provider answered, price it, and charge and record it."""
        fault = classify(answered, wire_format)
        if wire_format and isinstance(answered.body, dict):
            reply = wire_format.read_reply(answered.body)
        else:
            reply = Reply(assistant("", []), None)

        usage = price(reply)

        overdrawn = None
        if fault is None:
            overdrawn = self.charge(model, usage, reply.message)
        elif usage.input_tokens or usage.output_tokens or usage.cost:
            # The provider bills a reply that broke off, but its text is not the model's answer.
            overdrawn = self.charge(model, usage)
        return CallResult(reply, fault, overdrawn)

    def charge(self, model: str, usage: Usage, message: Message | None = None) -> str | None:
        """Charge one call to the attempt and the run, and record its message. If the budget is overdrawn, say so."""
        call = Call(self.role, model, usage)
        if self.transcript and message:
            self.transcript.add_reply(message, call)
        return self.meter.charge(call)


def _ask_provider(request: ModelRequest, send: Send, relay: Callable[[bytes], None]) -> ReplyReader:
    """Send the request once, and read as much of the response as arrives."""
    reader = ReplyReader(request.wire_format)
    try:
        with send(request) as response:
            reader.begin(response.status, response.headers)
            for lines in response.lines:
                if piece := reader.feed(lines):
                    relay(piece)
    except ConnectionFailed as error:
        reader.connection_error = str(error)
    return reader


def _backoff(tried: int) -> float:
    """Double the wait with each try. The jitter keeps workers from retrying in step."""
    seconds: float = min(_FIRST_WAIT * 2 ** min(tried, 10), _LONGEST_BACKOFF)
    return seconds * random.SystemRandom().uniform(0.75, 1.25)
