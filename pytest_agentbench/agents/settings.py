"""An agent's settings, from its YAML file or from ``--agentbench-arg``."""

import difflib
import json
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ..core.agent import CIRCUMSTANCES
from ..core.errors import InputError, suggest
from ..host.secrets import is_secret_name
from ..models.endpoint import Endpoint, find_endpoint
from ..models.model import DEFAULT_RETRIES, DEFAULT_TIMEOUT, Model
from ..models.prices import Pricing

#: Every agent takes the common settings. One that the harness connects to a model takes the connected ones.
COMMON = ["pricing", "cost_limit", "timeout_seconds"]
CONNECTED = [*COMMON, "api", "base_url", "api_key_env", "request_timeout", "max_retries"]
#: The usual limit on a command of the built-in agent.
COMMAND_SECONDS = 60
_RESERVED = {"model", "messages", "input", "tools", "stream"}


@dataclass(frozen=True)
class AgentSettings:
    model: str | None = None
    api: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    pricing: Pricing | None = None
    model_kwargs: dict[str, Any] = field(default_factory=dict)
    reasoning_effort: str | None = None
    request_timeout: float = DEFAULT_TIMEOUT
    max_retries: int = DEFAULT_RETRIES
    #: For these two, 0 means no limit.
    cost_limit: float | None = None
    step_limit: int = 250
    #: None leaves it to the kind of task.
    command_timeout: float | None = None
    output_limit: int = 10_000
    timeout_seconds: float | None = None
    executable: str | None = None
    mounts: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    def endpoint(self, name: str) -> Endpoint:
        return find_endpoint(
            name, api=self.api, base_url=self.base_url, api_key_env=self.api_key_env, pricing=self.pricing
        )

    def model_named(self, name: str) -> Model:
        arguments = dict(self.model_kwargs)
        if refused := next((key for key in arguments if key in _RESERVED or is_secret_name(key)), None):
            raise InputError(f"{refused!r} cannot be an argument for the model. A key goes in an environment variable.")
        if self.reasoning_effort:
            arguments["reasoning_effort"] = self.reasoning_effort
        return Model(self.endpoint(name), arguments, timeout=self.request_timeout, retries=self.max_retries)

    def decisive(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults and can change an answer."""
        defaults = asdict(AgentSettings(command_timeout=COMMAND_SECONDS))
        given = {key: value for key, value in asdict(self).items() if value not in (None, defaults[key])}
        return {key: value for key, value in given.items() if key not in CIRCUMSTANCES}


NAMES = [each.name for each in fields(AgentSettings)]


def check_settings(values: Mapping[str, object], allowed: Collection[str], where: str) -> dict[str, Any]:
    checked = {}
    for name, value in values.items():
        if name not in allowed:
            raise InputError(
                f"{where}: this agent has no setting {name!r}.{suggest(name, allowed)} It has: {', '.join(allowed)}."
            )
        if value is not None:
            wanted, convert = _KINDS.get(name, ("text", _text))
            try:
                checked[name] = convert(value)
            except (ValueError, TypeError, OverflowError):
                raise InputError(f"{where}: {name!r} must be {wanted}, not {value!r}.") from None
    return checked


def is_setting(name: str) -> bool:
    """Say whether a name is a setting, or so near to one that it is a typing slip and no argument for the model."""
    return bool(difflib.get_close_matches(name, NAMES, cutoff=0.85))


def parse_value(text: str) -> object:
    """Parse a text as JSON, or as Python's True, False or None. Any other text stays as it is."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise TypeError
    return value.strip()


def _amount(value: Any) -> float:
    # The value is converted through a string, since YAML reads 1e-3 as one.
    if not 0 <= (amount := float(str(value))) < math.inf:
        raise ValueError
    return amount


def _positive(value: Any) -> float:
    if not _amount(value):
        raise ValueError
    return min(_amount(value), 604_800)


def _whole(value: Any) -> int:
    if _amount(value) % 1:
        raise ValueError
    return int(_amount(value))


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise TypeError
    return dict(json.loads(json.dumps(value, allow_nan=False)))


_KINDS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "pricing": (
        "dollars per million tokens, as {input: 1.25, output: 10}, optionally with cached_input and cache_write",
        lambda value: Pricing(**{key: _amount(rate) for key, rate in _mapping(value).items()}),
    ),
    "model_kwargs": ("a mapping of JSON data", _mapping),
    "env": (
        "a mapping",
        lambda value: {
            key: item if isinstance(item, str) else json.dumps(item) for key, item in _mapping(value).items()
        },
    ),
    "mounts": ("a list of paths", lambda value: list(map(_text, value if isinstance(value, list) else [value]))),
    "cost_limit": ("a number of dollars", _amount),
    "output_limit": ("a number of characters above 0", lambda value: _whole(_positive(value))),
    **dict.fromkeys(["max_retries", "step_limit"], ("a whole number of 0 or more", _whole)),
    **dict.fromkeys(["request_timeout", "command_timeout", "timeout_seconds"], ("seconds above 0", _positive)),
}
