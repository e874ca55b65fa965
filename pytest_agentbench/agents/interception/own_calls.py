"""The calls that a Python agent makes with its own client during one try."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from ...core.errors import InfrastructureError, OverLimit, Unrun
from ...core.usage import AGENT, UNNAMED_MODEL, Call
from ...models.blame import ProviderFault
from ...models.call import Caller, ModelCall
from ...models.prices import Pricing, Tariff
from ...models.reply_reader import ReplyReader
from ...models.senders import HttpResponse, ModelRequest
from ...models.wire_formats.base import Reply
from .recognition import ClientRequest

# An agent that cancels a request sooner than this has changed its mind, and has not been kept waiting.
_PATIENCE_SECONDS = 1


@dataclass(eq=False)
class SeenCall:
    """A call that was intercepted and charged."""

    reply: Reply
    call: Call
    #: Whether ``record`` has been told of it.
    is_recorded: bool = False
    #: Whether it is part of a total that ``record`` has been told.
    is_covered: bool = False


class OwnCalls:
    def __init__(self, caller: Caller, pricing: Pricing | None) -> None:
        self.caller, self.pricing = caller, pricing
        self.seen: list[SeenCall] = []
        #: How the latest call failed, if the provider or the account is to blame.
        self.outage: InfrastructureError | None = None
        #: Whether the agent has returned or raised.
        self.is_over = False
        self.was_cut_short = False
        #: This is called with whatever refuses a call.
        self.on_refusal: Callable[[BaseException], None] = lambda error: None
        self.lock = threading.Lock()
        self._last_reply = 0.0
        self._gave_up: InfrastructureError | None = None

    def open(self, request: ClientRequest) -> "OwnCall":
        self.check_open()
        return OwnCall(self, request)

    def check_open(self) -> None:
        if self.is_over:
            raise Unrun("The attempt has ended, so its agent may call no model.")

    def end(self, *, cut_short: bool) -> None:
        self.is_over, self.was_cut_short = True, cut_short
        if not cut_short:  # Otherwise it was not the agent that gave up.
            self.outage = self.outage or self._gave_up

    def note_ending(self, fault: ProviderFault | None, model: str) -> None:
        if not self.is_over:
            self._last_reply, self._gave_up = time.monotonic(), None
            self.outage = InfrastructureError(str(fault.as_error(model))) if fault and fault.is_outside else None

    def note_giving_up(self, waited: float, model: str) -> None:
        """Take a request that the agent cancelled for an outage, if no reply at all came while it waited."""
        if waited >= _PATIENCE_SECONDS and self._last_reply < time.monotonic() - waited:
            self._gave_up = InfrastructureError(
                f"The agent gave up on {model} after {waited:.0f} s, in which the provider, --agentbench-rpm "
                "or a budget that is nearly spent kept it waiting."
            )


class OwnCall:
    """One of these calls. It adds to ``ModelCall`` what the try must know, and a forked child can drive it."""

    def __init__(self, calls: OwnCalls, request: ClientRequest) -> None:
        self._calls, self._request = calls, request
        self._model = request.model or UNNAMED_MODEL
        conversation = request.wire_format.read_request(request.body)
        sent = ModelRequest(request.wire_format, request.path, request.body, conversation=conversation)
        self._call = ModelCall(calls.caller, sent, self._price)

    def recall(self) -> HttpResponse | None:
        return self._call.recall()

    def wait(self) -> float | None:
        self._calls.check_open()
        try:
            return self._call.wait()
        except (OverLimit, Unrun, InfrastructureError) as error:
            self._calls.on_refusal(error)
            raise

    def beat(self) -> None:
        self._call.ticket.heartbeat = time.monotonic()

    def begin_stream(self) -> None:
        """Note that the provider is answering. The agent may take what it needs, and return before the end."""
        self._calls.note_ending(None, self._model)

    def give_up(self, waited: float) -> None:
        self._calls.note_giving_up(waited, self._model)

    def finish(self, response: ReplyReader, is_left: bool) -> None:
        result = self._call.finish(response)
        if not is_left:
            self._calls.note_ending(result.fault, self._model)
        if result.billed:
            self._calls.seen.append(SeenCall(result.reply, result.billed))
        self.close()

    def close(self) -> None:
        self._call.close()

    def _price(self, reply: Reply) -> Call:
        """Price by the model that the reply names, which is not a mere alias, or else by the one that was asked for."""
        for name in dict.fromkeys([reply.model or self._model, self._model]):
            usage = Tariff(name, self._calls.pricing, base_url=self._request.address).priced(reply)
            if usage.cost is not None:
                break
        return Call(AGENT, name, usage)
