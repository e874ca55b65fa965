"""How a benchmark describes a container of a task's own image, and what that asks of the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .engine import engine_faults
from .task_images import TaskImage

if TYPE_CHECKING:
    from docker import APIClient

_MOST_PROCESSES = 4096


@dataclass(frozen=True)
class ContainerSpec:
    image: TaskImage
    #: For these two, None stands for the image's own.
    workdir: str | None = None
    user: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    #: Whether ``set_network`` may give it a network later, if it starts without one.
    may_connect: bool = False
    #: For these two, None is no limit. Memory is in bytes.
    cpus: float | None = None
    memory: int | None = None
    keeps_entrypoint: bool = False
    #: This shell text comes before each of the agent's commands, and should print nothing.
    preamble: str = ""
    #: Whether the working directory may move to the host, for ``workspace.path``.
    on_host: bool = False


def host_config(api: "APIClient", spec: ContainerSpec) -> dict[str, Any]:
    config: dict[str, Any] = {
        "network_mode": None if spec.network or spec.may_connect else "none",
        "extra_hosts": {"sandbox": "127.0.0.1"},
        "security_opt": [],  # A task may expect sudo to work.
        "ipc_mode": "private",
        "init": False,
        "auto_remove": True,
        "mem_limit": spec.memory,
        "memswap_limit": spec.memory,
        "pids_limit": _MOST_PROCESSES,
    }
    if spec.cpus:
        with engine_faults():  # Docker refuses a share of more processors than there are.
            cpus = min(spec.cpus, api.info()["NCPU"])
        config |= {"cpu_period": 100_000, "cpu_quota": max(1000, round(cpus * 100_000))}
    return config
