"""Which agent the user chose, and with which settings. Nothing is imported or called yet."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ..core.errors import InputError, suggest
from ..core.hashing import digest
from ..host.secrets import register_among
from ..host.user_files import read_yaml
from ..models.endpoint import PROVIDERS
from ..models.model import Model
from . import distdebug_config
from .presets import PRESETS
from .settings import COMMON, CONNECTED, AgentSettings, check_settings, is_setting, parse_value

Kind = Literal["python", "stored", "built-in", "command", "preset"]

_YAML = (".yaml", ".yml", ".yaml.gz", ".yml.gz")
_ALLOWED: dict[Kind, list[str]] = {
    "python": COMMON,
    "stored": [],
    "built-in": [*CONNECTED, "model_kwargs", "reasoning_effort", "step_limit", "command_timeout", "output_limit"],
    "command": [*CONNECTED, "model", "mounts", "env"],
    "preset": [*CONNECTED, "reasoning_effort", "executable", "mounts", "env"],
}


@dataclass(frozen=True)
class Choice:
    spec: str
    kind: Kind
    #: The folder at which relative paths start.
    base: Path
    settings: AgentSettings
    #: A Python agent's keyword arguments: ``values`` come from its file, and ``texts`` from the command line.
    values: dict[str, Any] = field(default_factory=dict)
    texts: Mapping[str, str] = field(default_factory=dict)
    #: What to tell the user before the run.
    notes: list[str] = field(default_factory=list)


def choose(spec: str, arguments: Mapping[str, str], cwd: Path) -> Choice:
    filed: dict[str, Any] = {}
    notes: list[str] = []
    where = spec
    if spec.lower().endswith(_YAML) and not spec.startswith(("cmd:", "replay:")):
        path = cwd / Path(spec).expanduser()
        filed, notes = distdebug_config.translate(read_yaml(path), path.parent)
        spec, cwd, where = _named_in(filed, path), path.parent, str(path)
    given = {name: parse_value(text) for name, text in arguments.items()}
    register_among(filed)
    register_among(given)
    kind = _kind_of(spec)
    if kind == "command":
        register_among(spec, "--agent")
    values = filed.pop("args", None) or {} if kind == "python" else {}
    if not isinstance(values, dict):
        raise InputError(f"{where}: 'args' must be a mapping of the agent's keyword arguments.")
    settings = check_settings(filed, _ALLOWED[kind], where)
    if kind == "python":
        return Choice(spec, kind, cwd, AgentSettings(**settings), values, arguments, notes)
    if kind == "stored" and arguments:
        raise InputError(f"The agent {spec} takes no settings. Remove --agentbench-arg={next(iter(arguments))}=...")

    for_model = {name: given.pop(name) for name in list(given) if kind == "built-in" and not is_setting(name)}
    settings |= check_settings(given, _ALLOWED[kind], "--agentbench-arg")
    settings["model_kwargs"] = {**settings.get("model_kwargs", {}), **for_model}
    return Choice(spec, kind, cwd, AgentSettings(**settings), notes=notes)


class ChosenModel:
    """The model that an option such as ``--agentbench-judge`` names. Nothing is read until it is needed."""

    def __init__(self, spec: str, option: str) -> None:
        self._spec = spec
        self._option = option

    @property
    def identity(self) -> str:
        settings = self._choice.settings.decisive()
        return f"{self._choice.spec} (settings {digest(settings)[:8]})" if settings else self._choice.spec

    @cached_property
    def model(self) -> Model:
        return self._choice.settings.model_named(self._choice.spec)

    @cached_property
    def _choice(self) -> Choice:
        choice = choose(self._spec, {}, Path.cwd())
        if choice.kind != "built-in":
            raise InputError(
                f"{self._option} must be a model, as PROVIDER/MODEL or a YAML file that names one, "
                f"not {choice.spec!r}. The providers are {', '.join(PROVIDERS)}."
            )
        return choice


def _named_in(filed: dict[str, Any], path: Path) -> str:
    filed.pop("name", None)
    spec = filed.pop("agent", None) or filed.pop("model", None)
    if not isinstance(spec, str) or (spec.lower().endswith(_YAML) and not spec.startswith("cmd:")):
        hint = "" if spec else next(filter(None, (suggest(key, ["agent", "model"]) for key in filed)), "")
        raise InputError(f"{path} must name an agent, as in `agent: openai/MODEL` or `agent: my_agent`.{hint}")
    return spec.strip()


def _kind_of(spec: str) -> Kind:
    prefix, slash, rest = spec.partition("/")
    if spec in ("oracle", "null") or spec.startswith("replay:"):
        return "stored"
    if spec.startswith("cmd:"):
        return "command"
    if not slash or rest.partition(":")[0].endswith(".py") or ".py:" in rest:
        return "python"
    if prefix in PRESETS:
        return "preset"
    return "built-in" if prefix in PROVIDERS else "python"
