"""A task's ``task.toml``. The classes are its tables, and their fields its keys."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le, MinLen

from ...core.errors import InputError, suggest
from ...host.validation import InvalidRecord, validated

# The bound is a week. Timers overflow long before infinity.
Seconds = Annotated[float, Gt(0), Le(604_800)]
Pause = Annotated[float, Ge(0), Le(604_800)]
NetworkMode = Literal["public", "no-network", "allowlist"]

_SIZE = re.compile(r"\s*([0-9]{1,12}(?:\.[0-9]+)?)\s*([KMG])\s*", re.IGNORECASE)
_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}


@dataclass(frozen=True)
class Package:
    name: Annotated[str, MinLen(1)]
    keywords: tuple[str, ...] = ()
    version: Any = None
    description: Any = None
    authors: Any = None


@dataclass(frozen=True)
class Phase:
    network_mode: NetworkMode | None = None
    allowed_hosts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Agent(Phase):
    timeout_sec: Seconds | None = None
    user: str | int | None = None


@dataclass(frozen=True)
class Verifier(Phase):
    timeout_sec: Seconds = 600
    user: str | int | None = None
    env: dict[str, str] = field(default_factory=dict)
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Any = None
    collect: Any = None


@dataclass(frozen=True)
class Solution:
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class HealthCheck:
    command: str
    interval_sec: Pause = 5
    timeout_sec: Seconds = 30
    start_period_sec: Pause = 0
    start_interval_sec: Pause = 5
    retries: int = 3


@dataclass(frozen=True)
class Environment(Phase):
    docker_image: str | None = None
    build_timeout_sec: Seconds = 600
    workdir: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    healthcheck: HealthCheck | None = None
    cpus: Annotated[float, Gt(0), Le(1e6)] | None = None
    memory_mb: Annotated[int, Gt(0)] | None = None
    storage_mb: int | None = None
    #: These three are older spellings.
    memory: str | None = None
    storage: str | None = None
    allow_internet: bool = True
    os: str = "linux"
    gpus: int = 0
    gpu_types: Any = None
    tpu: Any = None
    mcp_servers: Any = None
    skills_dir: Any = None

    @property
    def memory_bytes(self) -> int | None:
        megabytes = self.memory_mb or _megabytes(self.memory)
        return megabytes << 20 if megabytes else None


@dataclass(frozen=True)
class Settings:
    task: Package | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    agent: Agent = field(default_factory=Agent)
    verifier: Verifier = field(default_factory=Verifier)
    solution: Solution = field(default_factory=Solution)
    environment: Environment = field(default_factory=Environment)
    schema_version: Any = None
    version: Any = None
    source: Any = None
    artifacts: Any = None
    steps: Any = None
    multi_step_reward_strategy: Any = None

    @property
    def phases(self) -> tuple[Phase, ...]:
        return self.environment, self.agent, self.verifier

    def asks_for_network(self, phase: Phase) -> bool:
        by_default = "public" if self.environment.allow_internet else "no-network"
        return (phase.network_mode or self.environment.network_mode or by_default) != "no-network"


def settings_from(table: Mapping[str, Any], path: Path) -> Settings:
    try:
        settings = validated(Settings, table)
    except InvalidRecord as error:
        raise InputError(f"{path}: {error}. Repair that key.") from None
    environment = settings.environment
    sizes = {
        "memory": (environment.memory, environment.memory_mb),
        "storage": (environment.storage, environment.storage_mb),
    }
    for key, (old, new) in sizes.items():
        if old is not None and not _megabytes(old):
            raise InputError(f'{path}: environment.{key} is {old!r}. Write a size such as "2G" or "512M".')
        if old is not None and new not in (None, _megabytes(old)):
            raise InputError(f"{path}: environment.{key} is {old!r}, but {key}_mb is {new}. Remove one.")
    return settings


def unknown_keys(table: Mapping[str, Any], read: Any, prefix: str = "") -> Iterator[str]:
    """Describe each key of a table that the record which was ``read`` from it does not have."""
    known = [each.name for each in fields(read)]
    for key, value in table.items():
        if key not in known:
            yield f"The key {prefix + key!r} is unknown, and is ignored.{suggest(key, known)}"
        elif is_dataclass(inner := getattr(read, key)):
            yield from unknown_keys(value, inner, f"{prefix}{key}.")


def _megabytes(size: str | None) -> int | None:
    match = _SIZE.fullmatch(size or "")
    return int(float(match[1]) * _MEGABYTES[match[2].upper()]) if match else None
