"""Translating DistDebug-Bench's configuration files for mini-swe-agent, Codex and OpenCode into our settings."""

import re
from pathlib import Path
from typing import Any

from ..core.errors import InputError, suggest
from ..host.user_files import Record, as_record, read_record

_HARNESSES = ["mini-swe-agent", "codex", "opencode"]
_APIS = {"litellm": "chat", "litellm_response": "responses"}
# LiteLLM calls the Responses API for a model that has no other, or whose name asks for it.
_RESPONSES_ONLY = re.compile(r"^openai/(responses/|.*(codex|-pro\b|deep-research|computer-use|daybreak|-healthcare))")
_CONFIG = {"agent.step_limit": "step_limit", "agent.cost_limit": "cost_limit", "environment.timeout": "command_timeout"}
# These arguments of a model are meant for LiteLLM and not for the provider, so they become settings of ours.
_CLIENT = {"api_base": "base_url", "base_url": "base_url", "timeout": "request_timeout", "num_retries": "max_retries"}
_RATES = {
    "input_cost_per_token": "input",
    "output_cost_per_token": "output",
    "cache_read_input_token_cost": "cached_input",
    "cache_creation_input_token_cost": "cache_write",
}


def translate(record: Record, folder: Path) -> tuple[dict[str, Any], list[str]]:
    """Return the settings, and a note on any that have no effect here. A file in our own form is not changed."""
    fields = dict(record.fields)
    if "harness" not in fields and "model_name" not in fields:
        return fields, []
    harness = str(fields.pop("harness", _HARNESSES[0]))
    if harness not in _HARNESSES:
        raise InputError(
            f"{record.where}: there is no harness {harness!r}.{suggest(harness, _HARNESSES)} "
            f"Choose from: {', '.join(_HARNESSES)}."
        )
    if harness == _HARNESSES[0]:
        return _mini_swe_agent(record, folder)
    agent = f"{harness}/{record.text('model')}"
    del fields["model"]
    return {"agent": agent, "reasoning_effort": "medium", **fields}, []


def _mini_swe_agent(record: Record, folder: Path) -> tuple[dict[str, Any], list[str]]:
    name, kind = record.text("model_name"), record.optional_text("model_class") or "litellm"
    if kind == "openrouter":
        name = f"openrouter/{name.removeprefix('openrouter/')}"
    elif "/" not in name:
        name = f"{'anthropic' if name.startswith('claude') else 'openai'}/{name}"
    arguments, config, env = (
        dict(as_record(record.fields.get(key) or {}, f"{record.where}, {key!r}").fields)
        for key in ("model_kwargs", "mini_config", "env")
    )
    settings = {"agent": name, "step_limit": 0, "cost_limit": record.fields.get("cost_limit", 3.0)}
    if name.startswith("openai/") and kind in _APIS:
        settings["api"] = "responses" if _RESPONSES_ONLY.match(name) else _APIS[kind]
        settings["agent"] = name.replace("openai/responses/", "openai/")

    ignored = [] if kind in (*_APIS, "openrouter") else [f"model_class {kind}"]
    for key, value in env.items():
        if key == "LITELLM_MODEL_REGISTRY_PATH":
            settings["pricing"] = _registered_rates(folder / str(value), record.text("model_name"))
        elif str(key).endswith(("_API_BASE", "_BASE_URL")):
            settings["base_url"] = value
        elif not str(key).startswith("MSWEA_"):
            ignored.append(f"env {key}")
    for key, value in config.items():
        if key in _CONFIG:
            settings[_CONFIG[key]] = value
        elif str(key).startswith("model.model_kwargs.") and key.count(".") == 2:
            arguments[key.rpartition(".")[2]] = value
        else:
            ignored.append(f"mini_config {key}")
    arguments.pop("drop_params", None)
    arguments |= as_record(arguments.pop("extra_body", {}), f"{record.where}, 'extra_body'").fields
    settings |= {ours: arguments.pop(theirs) for theirs, ours in _CLIENT.items() if theirs in arguments}
    settings["model_kwargs"] = arguments
    if not ignored:
        return settings, []
    return settings, [f"The built-in agent has no use for these settings: {', '.join(ignored)}."]


def _registered_rates(path: Path, model: str) -> dict[str, float] | None:
    """Read a model's rates from a price file in LiteLLM's format, if the file exists and lists the model."""
    registry = read_record(path).fields if path.is_file() else {}
    entry = as_record(registry.get(model) or registry.get(model.partition("/")[2]) or {}, f"{path}, {model!r}").fields
    rates = {ours: entry[theirs] * 1e6 for theirs, ours in _RATES.items() if isinstance(entry.get(theirs), int | float)}
    return rates or None
