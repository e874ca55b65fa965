"""This module collects output of any length in a bounded amount of memory."""


class BoundedLog:
    """The log keeps the start and the end of the output, and drops the middle."""

    def __init__(self, keep: int = 1 << 17) -> None:
        self.size = 0
        self._keep = keep
        self._data = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._data += data
        del self._data[self._keep : -self._keep]

    def __bytes__(self) -> bytes:
        dropped = self.size - len(self._data)
        gap = f"\n[... {dropped:,} bytes left out ...]\n".encode() if dropped else b""
        return bytes(self._data[: self._keep] + gap + self._data[self._keep :])

    def __str__(self) -> str:
        return bytes(self).decode(errors="replace")
