"""This module collects output of any length in a bounded amount of memory."""

_KEPT = 1 << 17


class BoundedLog:
    """The log keeps the start and the end of the output, and drops the middle."""

    def __init__(self) -> None:
        self.size = 0
        self._data = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._data += data
        del self._data[_KEPT:-_KEPT]

    def __str__(self) -> str:
        dropped = self.size - len(self._data)
        gap = f"\n[... {dropped:,} bytes left out ...]\n".encode() if dropped else b""
        return (self._data[:_KEPT] + gap + self._data[_KEPT:]).decode(errors="replace")
