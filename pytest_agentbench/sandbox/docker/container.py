"""This module creates one labelled container."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any

from ...core.errors import InfrastructureError
from .engine import engine_faults
from .leftovers import labels, remove_container
from .streams import Streams

if TYPE_CHECKING:
    from docker import APIClient

# Detach keys are off, because podman's default is two bytes that may occur in any file and would end the connection.
_ATTACH = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1, "detachKeys": ""}


class Container(Streams):
    def __init__(
        self, api: "APIClient", image: str, argv: Sequence[str], purpose: str, host: Mapping[str, Any], **options: Any
    ) -> None:
        """Create a container that runs ``argv``, whatever the image's entry point is.

        ``host`` goes to the Docker SDK's ``create_host_config``, and ``options`` to its ``create_container``.
        """
        from docker.types import LogConfig

        super().__init__()
        self._api = api
        with engine_faults():
            # The engine's log would keep a copy of every task and answer.
            defaults: dict[str, Any] = {"log_config": LogConfig(type="none"), "security_opt": ["no-new-privileges"]}
            self.id: str = api.create_container(
                image,
                entrypoint=list(argv[:1]),
                command=list(argv[1:]),
                labels=labels(purpose),
                host_config=api.create_host_config(**{**defaults, **host}),
                stdin_open=True,
                healthcheck={"test": ["NONE"]},
                use_config_proxy=False,
                **options,
            )["Id"]

    def put(self, folder: str, archive: IO[bytes]) -> None:
        with engine_faults():
            self._api.put_archive(self.id, folder, archive)

    def start(self) -> None:
        """Attach to the container and start it. Its standard input ends when our process does."""
        with engine_faults():
            self.attach(self._api.attach_socket(self.id, dict(_ATTACH)))
            self._api.start(self.id)

    def wait(self) -> int:
        with engine_faults():
            return int(self._api.wait(self.id, timeout=self._api.timeout)["StatusCode"])

    def events(self) -> dict[str, dict[str, str]]:
        """Return the attributes of each kind of event that the engine has noted, or nothing if it does not answer."""
        with suppress(InfrastructureError), engine_faults():
            # An event is noted a moment after the fact.
            noted = self._api.events(1, int(time.time()) + 2, {"container": self.id}, decode=True)
            return {event["Action"]: event["Actor"]["Attributes"] for event in noted}
        return {}

    def close(self) -> None:
        """Remove the container. If the engine cannot be reached, a later run removes it."""
        self.hang_up()
        with suppress(InfrastructureError), engine_faults():
            remove_container(self._api, self.id)
        super().close()
