"""Asking a model for a JSON object, checking it, and asking once more if it cannot be used."""

from collections.abc import Callable, Sequence

from ..core.transcript import Message
from .wire_formats.base import Json, Reply

#: Says what is wrong with an object that fits its schema, or returns None to accept it.
Objection = Callable[[Json], str | None]


class UnusableReply(Exception):
    """Neither reply could be used. The message says what was wrong with the second, and ``text`` is what it said."""

    def __init__(self, fault: str, text: str) -> None:
        super().__init__(fault)
        self.text = text


def ask_for_json(
    ask: Callable[[Sequence[Message]], Reply],
    messages: Sequence[Message],
    *,
    parse: Callable[[Reply], Json],
    objection: Objection | None,
    reminder: str,
    quote: Callable[[str], str] = str,
) -> Json:
    """Return the object in the first of two replies that can be used.

    ``parse`` takes the object out of a reply, or raises ``ValueError`` to say why it cannot. After a bad reply, the
    model is shown that reply as ``quote`` renders it, what was wrong with it, and ``reminder``.
    """
    for _ in range(2):
        reply = ask(messages)
        try:
            data = parse(reply)
        except ValueError as error:
            fault = str(error)
        else:
            objected = objection(data) if objection else None
            if not objected:
                return data
            fault = objected
        text = quote(reply.text).strip() or "(nothing)"
        again = f"That reply cannot be used: {fault}. {reminder}"
        messages = [*messages, {"role": "assistant", "content": text}, {"role": "user", "content": again}]
    raise UnusableReply(fault, text)
