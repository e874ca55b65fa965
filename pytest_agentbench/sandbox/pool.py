"""A pool keeps sandboxes warm. Each has libraries loaded, and runs a program in a fork for every call."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from .running import JobResult, RunningSandbox
from .spec import Sandbox, Spec

# A sandbox for one further library takes a second or two to start, and up to 150 MB.
_CALLS_WORTH_A_SANDBOX = 3


@dataclass(frozen=True)
class WarmCall:
    #: Calls of one kind may share a sandbox, so this must change with each of the next four fields.
    kind: str
    sandbox: Sandbox
    spec: Spec
    program: Path
    preload: Sequence[str]
    payload: bytes
    timeout: float
    #: A further module that the call is sure to import. It only saves time to have that loaded.
    library: str | None = None
    #: Whether to start a new sandbox, in case a warm one was at fault.
    afresh: bool = False


class Pool(Protocol):
    def run(self, call: WarmCall) -> JobResult: ...

    def close(self) -> None: ...


class PoolFull(Exception):
    """The call needs a new sandbox, and the pool may have no more."""


_Key = tuple[str, str | None]


class WarmSandboxes:
    """Threads may share it. A sandbox is started when a call finds none idle."""

    def __init__(self, *, most: float = math.inf, most_idle: int = 1, most_for_a_library: int = 1) -> None:
        self._most, self._most_idle, self._most_for_a_library = most, most_idle, most_for_a_library
        self._idle: defaultdict[_Key, list[RunningSandbox]] = defaultdict(list)
        self._busy: Counter[_Key] = Counter()
        self._wanted: Counter[_Key] = Counter()
        self._closed = False
        self._lock = threading.Lock()

    def run(
        self, call: WarmCall, around: Callable[[RunningSandbox], AbstractContextManager[object]] = nullcontext
    ) -> JobResult:
        """``around`` is entered for as long as the sandbox is this call's."""
        key, box = self._take(call)
        try:
            if box and call.afresh:
                box.close()
            if box is None or box.closed:
                box = RunningSandbox(call.sandbox, call.spec, call.program, [*call.preload, *filter(None, key[1:])])
            with around(box):
                return box.call(call.payload, timeout=call.timeout)
        finally:
            self._give_back(key, box)

    def close(self) -> None:
        """Close the idle sandboxes now, and each of the others when its call ends."""
        with self._lock:
            self._closed, idle, self._idle = True, self._idle, defaultdict(list)
        for boxes in idle.values():
            for box in boxes:
                box.close()

    def _take(self, call: WarmCall) -> tuple[_Key, RunningSandbox | None]:
        key: _Key = call.kind, call.library
        with self._lock:
            self._wanted[key] += 1
            if call.afresh or self._wanted[key] < _CALLS_WORTH_A_SANDBOX or self._busy[key] >= self._most_for_a_library:
                key = call.kind, None
            if not self._idle[key] and self._busy.total() + sum(map(len, self._idle.values())) >= self._most:
                raise PoolFull
            self._busy[key] += 1
            return key, self._idle[key].pop() if self._idle[key] else None

    def _give_back(self, key: _Key, box: RunningSandbox | None) -> None:
        with self._lock:
            self._busy[key] -= 1
            if box and not (box.closed or self._closed) and len(self._idle[key]) < self._most_idle:
                self._idle[key].append(box)
                return
        if box:
            box.close()
