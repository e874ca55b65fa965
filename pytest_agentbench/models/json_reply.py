"""Asking a model for a JSON object, checking it, and asking once more if it cannot be used."""

from collections.abc import Callable, Sequence

from ..core.transcript import Message
from ..host.text import shorten
from .wire_formats.base import Json, Reply

#: Says what is wrong with an object that fits its schema, or returns None to accept it.
Objection = Callable[[Json], str | None]
CHANCES = 2


class UnusableReply(Exception):
    """Neither reply could be used. The message says what was wrong with the second, and ``text`` is what it said."""

    def __init__(self, fault: str, text: str) -> None:
        super().__init__(fault)
        self.text = text


def ask_for_json(
    ask: Callable[[Sequence[Message]], Reply],
    messages: Sequence[Message],
    schema: Json,
    *,
    extract: Callable[[str], Json],
    extra_keys: bool,
    objection: Objection | None,
    quote: Callable[[str], str] = str,
) -> Json:
    """Return the object in the first of two replies that can be used.

    ``extract`` takes the object out of a reply's text, or raises ``ValueError`` to say why it cannot. With
    ``extra_keys``, the object may have more keys than the schema. After a bad reply, the model is shown that reply as
    ``quote`` renders it, and what was wrong with it.
    """
    for _ in range(CHANCES):
        reply = ask(messages)
        try:
            data = _read(reply, schema, extract, extra_keys)
        except ValueError as error:
            fault = str(error)
        else:
            objected = objection(data) if objection else None
            if not objected:
                return data
            fault = objected
        text = quote(reply.text).strip() or "(nothing)"
        again = f"That reply cannot be used: {fault}. Send the whole JSON object again, and nothing else."
        messages = [*messages, {"role": "assistant", "content": text}, {"role": "user", "content": again}]
    raise UnusableReply(fault, text)


def _read(reply: Reply, schema: Json, extract: Callable[[str], Json], extra_keys: bool) -> Json:
    import jsonschema

    if reply.cut_off:
        raise ValueError(f"it was cut off, since {reply.cut_off}")
    data = extract(reply.text)
    errors = jsonschema.Draft202012Validator(schema).iter_errors(data)
    faults = (error for error in errors if not (extra_keys and error.validator == "additionalProperties"))
    if fault := jsonschema.exceptions.best_match(faults):
        raise ValueError(f"at {fault.json_path}, {shorten(fault.message, 300)}")
    return data
