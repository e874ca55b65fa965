"""This module connects to the Docker engine, and reports its failures as infrastructure errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ...core.errors import InfrastructureError
from .races import repeat_if_raced

if TYPE_CHECKING:
    from docker import APIClient

_REMEDY = "Install and start Docker Desktop or Docker Engine, or point DOCKER_HOST at a running engine."
_PERMISSION = "Join the group that may use it (`sudo usermod -aG docker $USER`), and log in again."
_PROBE_SECONDS = 20
# The limit is long, because the engine sends nothing while it saves or deletes an image of several gigabytes.
_CALL_SECONDS = 900


def connect() -> "APIClient":
    """Connect to the engine that the ``docker`` command would use. The caller must close the client."""
    import docker

    try:
        api = docker.from_env(timeout=_PROBE_SECONDS).api
    except (docker.errors.DockerException, OSError, ValueError) as error:
        cause = _root_cause(error)
        where = f" at {host}" if (host := os.environ.get("DOCKER_HOST")) else ""
        remedy = _PERMISSION if isinstance(cause, PermissionError) else _REMEDY
        raise InfrastructureError(f"No Docker engine answers{where} ({cause}). {remedy}") from None
    api.timeout = _CALL_SECONDS
    api.hooks["response"].append(repeat_if_raced)
    return api


def engine_problem() -> str | None:
    """Say why no Linux container can run and what to do, or return None if one can."""
    try:
        with connect() as api, engine_faults():
            system = api.version().get("Os", "linux")
    except InfrastructureError as error:
        return str(error)
    return None if system == "linux" else f"The Docker engine runs {system} containers. Switch it to Linux ones."


def find_image(api: "APIClient", name: str) -> dict[str, Any] | None:
    """Return the engine's description of an image, or None if it does not have it. This never pulls."""
    from docker.errors import NotFound

    with engine_faults():
        try:
            return dict(api.inspect_image(name))
        except NotFound:
            return None


def is_podman(api: "APIClient") -> bool:
    with engine_faults():
        return any("Podman" in part["Name"] for part in api.version().get("Components", []))


def is_rootless(api: "APIClient") -> bool:
    with engine_faults():
        return any("rootless" in option for option in api.info().get("SecurityOptions") or [])


@contextmanager
def engine_faults() -> Iterator[None]:
    """Turn whatever a call of the SDK raises into an ``InfrastructureError``."""
    from http.client import HTTPException

    from docker.errors import APIError, DockerException, StreamParseError
    from urllib3.exceptions import HTTPError

    try:
        yield
    except APIError as error:
        raise InfrastructureError(f"The Docker engine refused a request: {error.explanation or error}") from None
    except (DockerException, StreamParseError, HTTPError, HTTPException, OSError) as error:
        raise InfrastructureError(
            f"The Docker engine failed ({_root_cause(error)}). Check that it is running."
        ) from None


def _root_cause(error: BaseException) -> BaseException:
    if error.__cause__:
        return _root_cause(error.__cause__)
    if error.__context__ and not error.__suppress_context__:
        return _root_cause(error.__context__)
    return error
