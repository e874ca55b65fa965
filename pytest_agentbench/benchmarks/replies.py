"""What models put around an answer: their reasoning, and the tokens that end a turn."""

import re

#: A server that does not know a model's template lets these through.
END_TOKEN = r"<[|\uff5c][^<>\s]{1,40}[|\uff5c]>|</s>|<(?:end_of_turn|eos|eot)>"
_THINKING = r"think|thinking|reasoning|thought"
_OPENED = re.compile(rf"\s*<({_THINKING})>")
# Some templates open the tag themselves, so a reply may only close it.
_CLOSED = re.compile(rf"^</(?:{_THINKING})>", re.MULTILINE)
_QUOTE_OR_OPENING = re.compile(rf"```+|~~~+|\"\"\"|\'\'\'|^<({_THINKING})>", re.MULTILINE)


def conclusion_of(reply: str) -> str:
    """Return what follows the reasoning. A reply that ends inside its reasoning has no conclusion."""
    if not _OPENED.match(reply) and (closed := list(_CLOSED.finditer(reply))):
        reply = reply[closed[-1].end() :]
    while opened := _OPENED.match(reply):
        reply = reply.partition(f"</{opened[1]}>")[2]
    return _without_later_reasoning(reply)


def _without_later_reasoning(reply: str) -> str:
    """Cut out the reasoning whose tag starts a line outside any fence or long string, whether it is closed or not."""
    kept, start, quote = [], 0, ""
    for mark in _QUOTE_OR_OPENING.finditer(reply):
        if mark.start() < start:
            continue
        if not mark[1]:
            quote = "" if mark[0] == quote else quote or mark[0]
        elif not quote:
            kept.append(reply[start : mark.start()])
            end = reply.find(closing := f"</{mark[1]}>", mark.end())
            start = len(reply) if end < 0 else end + len(closing)
    return "".join([*kept, reply[start:]])
