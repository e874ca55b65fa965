"""The replies that an attempt has paid for. If it is cut short, the resumed attempt gets them again for nothing."""

import json
import os
import re
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

from ..core.attempt import HiddenSecret
from ..core.errors import InfrastructureError
from ..core.hashing import digest
from ..core.usage import Call
from ..host.secrets import conceal, restore
from .wire_formats.base import Json, objects, part

# Clients fill these fields with ids that are new in each process. They do not change what the model is asked.
_LABELS = {"metadata", "client_metadata", "user", "safety_identifier", "prompt_cache_key", "session_id", "trace"}
# Test runners and agents' shells print how long they took, and Codex gives each output a random id.
_RANDOM_ID = re.compile(r"Chunk ID: \w+")
_FRACTION_OF_A_SECOND = re.compile(r"\.\d+(?= ?(?:m?s|seconds)\b)")


@dataclass(frozen=True)
class Place:
    """Where in an attempt a request was made."""

    #: The ``fingerprint`` of the request.
    request: str
    #: How many answers of the attempt had been discarded. A further try must get replies of its own.
    retries: int
    #: The journal's ``label`` during that try.
    label: str
    #: Requests are numbered as they are made, so that equal ones get their replies in the same order again.
    number: int


@dataclass(frozen=True)
class JournalEntry:
    place: Place
    call: Call
    #: The response as it arrived, apart from its secrets.
    body: str
    is_stream: bool
    secrets: list[HiddenSecret | None] = field(default_factory=list)


def fingerprint(role: str, path: str, body: Json) -> str:
    """Hash what the model is asked, without the parts that differ each time that the same work is done."""
    asked = {key: value for key, value in body.items() if key not in _LABELS}
    for key in asked.keys() & {"messages", "input", "contents"}:
        if isinstance(asked[key], list):
            asked[key] = [_steady(item) if isinstance(item, dict) else item for item in asked[key]]
    return digest(role, path, asked)


def _steady(item: Json) -> object:
    if "parts" in item:
        return {**item, "parts": [_steady_part(each) for each in objects(item["parts"])]}
    if "content" in item or "output" in item:  # A client may give each item of its own a random id.
        item = {key: value for key, value in item.items() if key != "id"}
    results = (block.get("type") == "tool_result" for block in objects(item.get("content")))
    if item.get("role") == "tool" or "output" in item or any(results):
        return _steady_output(item)
    return item


def _steady_part(each: Json) -> object:
    """Steady a part of a message in Google's format, in which a tool call's id is the client's invention."""
    for kind in each.keys() & {"functionCall", "functionResponse"}:
        each = {**each, kind: {**part(each, kind), "id": None}}
    return _steady_output(each) if "functionResponse" in each else each


def _steady_output(item: Json) -> str:
    return _RANDOM_ID.sub("", _FRACTION_OF_A_SECOND.sub("", json.dumps(item, sort_keys=True)))


class Journal:
    """Gives out each stored reply once, to a request that is the same as the one that bought it.

    The order of the requests does not matter, since parallel calls come in another order each time.
    """

    def __init__(self, delete: Callable[[str], None] = lambda request: None) -> None:
        """``delete`` removes from the stored journal its last entry for a request."""
        #: Whether this try has had replies, and all of them were stored ones.
        self.only_replayed = False
        #: A random name for the try, which a resumed one takes over. So its workspace can be where replies say it is.
        self.label = ""
        self._delete = delete
        self._retries = 0
        self._numbers = count()
        self._unused: list[JournalEntry] = []
        self._answered: list[str] = []
        self._lock = threading.Lock()

    @property
    def has_replies(self) -> bool:
        return bool(self._unused)

    def load(self, entries: Iterable[JournalEntry]) -> None:
        for entry in sorted(entries, key=lambda entry: entry.place.number):
            self._numbers = count(entry.place.number + 1)
            with suppress(InfrastructureError):  # The reply held a secret that is gone, so it must be bought again.
                self._unused.append(replace(entry, body=restore(entry.body, entry.secrets)))

    def select(self, retries: int) -> None:
        """Turn to the try that follows this many discarded answers."""
        self._unused = [entry for entry in self._unused if entry.place.retries == retries]
        self._retries, self._answered, self.only_replayed = retries, [], False
        self.label = self._unused[-1].place.label if self._unused else os.urandom(8).hex()

    def place_for(self, request: str) -> Place:
        return Place(request, self._retries, self.label, next(self._numbers))

    def take(self, request: str) -> JournalEntry | None:
        with self._lock:
            entry = next((entry for entry in self._unused if entry.place.request == request), None)
            self.only_replayed = entry is not None and (self.only_replayed or not self._answered)
            if entry:
                self._unused.remove(entry)
                self._answered.append(request)
            return entry

    def new_entry(self, place: Place, call: Call, body: bytearray, is_stream: bool) -> JournalEntry:
        """Make the entry that is to be stored for a reply."""
        text = body.decode(errors="replace")
        if not is_stream:  # A server may escape characters that need none, and so disguise a secret.
            text = json.dumps(json.loads(text))
        text, secrets = conceal(text)
        self._answered.append(place.request)
        return JournalEntry(place, call, text, is_stream, secrets)

    def withdraw(self, replies: int) -> None:
        """Delete the latest replies, because they caused an error and would cause it again on every resume."""
        for request in self._answered[-replies:]:
            self._delete(request)
        del self._answered[-replies:]
