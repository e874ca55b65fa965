"""What a program in a sandbox may ask of its model. A provider can browse on its behalf, and would find the answer."""

import re
from collections.abc import Iterator

from ...models.endpoint import Endpoint
from ...models.wire_formats import WIRE_FORMATS
from ...models.wire_formats.base import Api, Json, objects, part

#: The paths that are allowed, each with its wire format and whether a request to it is paid for.
_PATHS = {wire_format.path: (name, True) for name, wire_format in WIRE_FORMATS.items()}
_PATHS |= {"responses/compact": ("responses", True), "messages/count_tokens": ("messages", False)}
# The program itself carries out tools of these types. Any other type runs at the provider.
_LOCAL_TOOL = re.compile(r"None|function|custom|namespace|local_shell|apply_patch|tool_search|(bash|text_editor)_\d+")
# These settings also lead to hosted tools, to other models, or to work that goes on unmetered.
_SETTINGS = ["web_search_options", "search_parameters", "mcp_servers", "plugins", "container", "prompt"]
_SETTINGS += ["models", "fallbacks", "background"]
_FETCHED = {"image_url": "image_url", "input_image": "image_url", "input_file": "file_url", "url": "url"}


class Denied(Exception):
    pass


def admit(path: str, body: Json, endpoint: Endpoint) -> tuple[Api, bool]:
    """Return the request's wire format and whether it is paid for, or raise ``Denied`` if it is not allowed."""
    api, paid = _PATHS.get(path, ("", False))
    if api not in endpoint.apis:
        offered = ", ".join(f"/v1/{each}" for each, (name, _) in _PATHS.items() if name in endpoint.apis)
        raise Denied(f"the path {path!r} is not allowed; {endpoint.name} has {offered}")
    if body.setdefault("model", endpoint.model) != endpoint.model:
        raise Denied(f"the model {body['model']!r} is not allowed, only {endpoint.model!r}")
    if setting := next((name for name in _SETTINGS if body.get(name) not in (None, False, [])), None):
        raise Denied(f"the setting {setting!r} is not allowed")
    for item in _walk(body):
        for tool in objects(item.get("tools")):
            if not _LOCAL_TOOL.fullmatch(str(tool.get("type"))):
                raise Denied(f"the hosted tool {tool['type']!r} is not allowed")
        if key := _FETCHED.get(str(item.get("type"))):
            address = part(item, key).get("url") or item.get(key)
            if isinstance(address, str) and not address.startswith("data:"):
                raise Denied("having the provider fetch an address is not allowed")
    return WIRE_FORMATS[api], paid


def _walk(body: Json) -> Iterator[Json]:
    """Yield every object in the body except a tool's schema and arguments, which the provider does not act on."""
    pending = [body]
    while pending:
        item = pending.pop()
        yield item
        for key, value in item.items():
            if key not in ("parameters", "input_schema") and (key, item.get("type")) != ("input", "tool_use"):
                pending += [value] if isinstance(value, dict) else objects(value)
