"""How to run the well-known programs unattended: on one model, offline, and ignoring the repository's settings."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from ..models.endpoint import Endpoint
from .command import NO_KEY, Invocation
from .settings import AgentSettings

# The gateway does the waiting and the retrying, so a program need only retry a stream that breaks off.
_PATIENCE_MS = 86_400_000
_STREAM_RETRIES = 3


@dataclass(frozen=True)
class Preset:
    executable: str
    #: The name of its package on npm.
    package: str
    #: The providers that it can use. The first is the default.
    providers: tuple[str, ...]
    #: Builds its invocation from the program's path, its model, the gateway's address and the settings.
    invoke: Callable[[str, Endpoint, str, AgentSettings], Invocation]
    #: Other programs that it would do worse without.
    needs: tuple[str, ...] = ()


def _codex(program: str, endpoint: Endpoint, url: str, settings: AgentSettings) -> Invocation:
    provider = {"name": "gateway", "base_url": f"{url}/v1", "env_key": "OPENAI_API_KEY", "wire_api": "responses"}
    patience = {"request_max_retries": 0, "stream_max_retries": _STREAM_RETRIES, "stream_idle_timeout_ms": _PATIENCE_MS}
    features = ["plugins", "apps", "image_generation", "hooks", "unbounded_connection_retries", "multi_agent", "goals"]
    off = ["check_for_update_on_startup", "analytics.enabled", "skills.include_instructions", "agents.enabled"]
    config: dict[str, object] = {"model_provider": "gateway", "web_search": "disabled", "project_doc_max_bytes": 0}
    config |= {f"model_providers.gateway.{key}": value for key, value in {**provider, **patience}.items()}
    config |= dict.fromkeys([*off, *(f"features.{name}" for name in features)], False)
    if settings.reasoning_effort:
        config["model_reasoning_effort"] = settings.reasoning_effort
    # Its own sandbox cannot start inside ours.
    argv = [program, "exec", "--skip-git-repo-check", "--ephemeral", "--dangerously-bypass-approvals-and-sandbox"]
    argv += ["--model", endpoint.model, *(f"--config={key}={json.dumps(value)}" for key, value in config.items()), "-"]
    return Invocation(shlex.join(argv), ends_with_a_reply=True)


def _opencode(program: str, endpoint: Endpoint, url: str, settings: AgentSettings) -> Invocation:
    name = {"responses": "openai", "messages": "anthropic", "chat": "gateway"}[endpoint.apis[0]]
    model, effort = f"{name}/{endpoint.model}", "effort" if name == "anthropic" else "reasoningEffort"
    provider = {
        "options": {"baseURL": f"{url}/v1", "apiKey": NO_KEY, "timeout": False},
        "models": {
            endpoint.model: {"options": {effort: settings.reasoning_effort} if settings.reasoning_effort else {}}
        },
        **({"npm": "@ai-sdk/openai-compatible"} if name == "gateway" else {}),
    }
    config = {
        "provider": {name: provider},
        "enabled_providers": [name],
        "small_model": model,
        "share": "disabled",
        "permission": {"*": "allow", **dict.fromkeys(["webfetch", "websearch", "codesearch", "question"], "deny")},
        **dict.fromkeys(["autoupdate", "snapshot", "formatter", "lsp"], False),
    }
    off = "AUTOUPDATE DEFAULT_PLUGINS MODELS_FETCH LSP_DOWNLOAD PROJECT_CONFIG CLAUDE_CODE EXTERNAL_SKILLS SHARE"
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps(config), **{f"OPENCODE_DISABLE_{each}": "1" for each in off.split()}}
    # Without a title, it would ask a model for one.
    return Invocation(shlex.join([program, "run", "--model", model, "--title", "task", "--pure"]), env, True)


def _claude_code(program: str, endpoint: Endpoint, url: str, settings: AgentSettings) -> Invocation:
    argv = [program, "--print", "--model", endpoint.model, "--dangerously-skip-permissions", "--no-session-persistence"]
    argv += ["--disallowedTools", "WebFetch,WebSearch", "--safe-mode", "--setting-sources", "user"]
    argv += ["--effort", settings.reasoning_effort] if settings.reasoning_effort else []
    env = {"API_TIMEOUT_MS": str(_PATIENCE_MS), "CLAUDE_CODE_MAX_RETRIES": str(_STREAM_RETRIES)}
    env["IS_SANDBOX"] = "1"  # Otherwise it refuses to skip permissions as root, which it is in a task's own image.
    for feature in ("NONESSENTIAL_TRAFFIC", "NONSTREAMING_FALLBACK", "BACKGROUND_TASKS"):
        env[f"CLAUDE_CODE_DISABLE_{feature}"] = "1"
    others = [f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in ("HAIKU", "SONNET", "OPUS", "FABLE")]
    env |= dict.fromkeys(["CLAUDE_CODE_SUBAGENT_MODEL", *others], endpoint.model)
    return Invocation(shlex.join(argv), env, ends_with_a_reply=True)


PRESETS = {
    "codex": Preset("codex", "@openai/codex", ("openai",), _codex),
    "opencode": Preset("opencode", "opencode-ai", ("openai", "anthropic"), _opencode, needs=("rg",)),
    "claude-code": Preset("claude", "@anthropic-ai/claude-code", ("anthropic",), _claude_code),
}
