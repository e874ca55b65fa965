from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Say:
    """A reply. ``input`` includes ``cached`` and ``cache_write``, and ``output`` includes ``reasoning_tokens``."""

    text: str = ""
    #: Pairs of a tool's name and its arguments. Arguments given as a string are sent as they are, valid or not.
    calls: Sequence = ()
    reasoning: str = ""
    input: int = 100
    cached: int = 0
    cache_write: int = 0
    output: int = 20
    reasoning_tokens: int = 0
    #: End as if the limit on output tokens had been reached.
    cut_off: bool = False
    #: Seconds before the first byte.
    delay: float = 0

    def __post_init__(self):
        if self.cached + self.cache_write > self.input or self.reasoning_tokens > self.output:
            raise ValueError("input must include cached and cache_write, and output must include reasoning_tokens")


@dataclass(frozen=True)
class Fail:
    """An HTTP error. ``code`` is OpenAI's ``error.code``, or Anthropic's ``error.type``."""

    status: int
    message: str = ""
    code: str | None = None
    retry_after: float | str | None = None


@dataclass(frozen=True)
class Raw:
    """A JSON body that is sent as it is, for the ways in which real servers depart from the wire formats."""

    body: object
    status: int = 200


@dataclass(frozen=True)
class RawStream:
    """Events that are sent as they are, all in one piece."""

    events: Sequence


@dataclass(frozen=True)
class Overflow:
    """The 400 for a prompt that is longer than the model's context."""


@dataclass(frozen=True)
class Hang:
    """No reply, for as long as the server runs."""


@dataclass(frozen=True)
class Cut:
    """The connection drops halfway through this reply."""

    say: Say | str = "This reply never ends."


@dataclass(frozen=True)
class StreamError:
    """A 200, half of this reply, and an error event. A request that does not stream gets a 500."""

    say: Say | str = "This reply never ends."
