"""What the user lets tasks have of this machine: its network, and its variables."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .settings import Phase, Settings

_FROM_HOST = re.compile(r"\$\{(?P<name>[^}:]+)(?::-(?P<default>.*))?\}", re.DOTALL)


@dataclass(frozen=True)
class Permissions:
    #: None if the user has not said.
    network: bool | None
    variables: tuple[str, ...]

    def connects(self, settings: Settings, phase: Phase) -> bool:
        return bool(self.network) and settings.asks_for_network(phase)

    def resolved(self, env: Mapping[str, str]) -> dict[str, str]:
        """Fill in the host's variables, of which none is ``lacking``."""
        return {name: self._value(written) or "" for name, written in env.items()}

    def lacking(self, env: Mapping[str, str]) -> Iterator[str]:
        """Name the host's variables that have no default, and are either not allowed or not set."""
        for written in env.values():
            if (match := _FROM_HOST.fullmatch(written)) and self._value(written) is None:
                yield match["name"]

    def _value(self, written: str) -> str | None:
        if not (match := _FROM_HOST.fullmatch(written)):
            return written
        name, default = match.groups()
        return os.environ.get(name, default) if name in self.variables else default
