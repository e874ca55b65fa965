"""Telling a call of a model from other HTTP traffic, by the end of its path and the shape of its body."""

import json
import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from ...models.wire_formats import WIRE_FORMATS
from ...models.wire_formats.base import Json, WireFormat
from ...models.wire_formats.generate_content import GenerateContent

#: Each row has the end of a path, the keys of which the body must have one from each group, and the wire format.
_CALLS: list[tuple[str, list[str], WireFormat]] = [
    (r"(/deployments/(?P<model>[^/]+))?/chat/completions", ["messages"], WIRE_FORMATS["chat"]),
    (r"/responses(/compact)?", ["model prompt", "input prompt previous_response_id"], WIRE_FORMATS["responses"]),
    (r"/messages", ["model", "messages", "max_tokens"], WIRE_FORMATS["messages"]),
    # These two are Claude on Bedrock and on Vertex AI.
    (r"/model/(?P<model>.+)/invoke", ["anthropic_version", "messages"], WIRE_FORMATS["messages"]),
    (r"/models/(?P<model>[^/]+):(r|streamR)awPredict", ["anthropic_version", "messages"], WIRE_FORMATS["messages"]),
    (r"/models/(?P<model>[^/]+):(g|streamG)enerateContent", ["contents"], GenerateContent()),
]


@dataclass(frozen=True)
class ClientRequest:
    """A call of a model, as an agent's client is about to send it."""

    wire_format: WireFormat
    #: The scheme, the host and the path. A query may hold a key, so it is left out.
    address: str
    #: The end of the path, which stays the same if the server moves.
    path: str
    model: str
    body: Json


def may_be_a_call(url: str) -> bool:
    path = _path_of(url)
    return any(re.search(f"{ending}$", path) for ending, _, _ in _CALLS)


def recognise(url: str, content: bytes | str) -> ClientRequest | None:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        return None
    address = urlsplit(url)
    # Without this parameter, Google streams one JSON array instead of events.
    if not isinstance(body, dict) or ("streamGenerateContent" in address.path and "alt=sse" not in address.query):
        return None
    for ending, groups, wire_format in _CALLS:
        if (match := re.search(f"{ending}$", _path_of(url))) and all(body.keys() & keys.split() for keys in groups):
            model = str(body.get("model") or match.groupdict().get("model") or "")
            host = address.netloc.rpartition("@")[2]
            return ClientRequest(wire_format, f"{address.scheme}://{host}{address.path}", match[0], model, body)
    return None


def _path_of(url: str) -> str:
    return unquote(urlsplit(url).path).rstrip("/")
