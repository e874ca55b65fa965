"""This module runs a command in a running container, whose image needs only a POSIX shell and its tools."""

import secrets
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from ...core.errors import InfrastructureError
from ..spec import Limits
from .engine import engine_faults
from .log import BoundedLog
from .streams import Streams

if TYPE_CHECKING:
    from docker import APIClient

# The arguments are a token and the size of the command's input. The output carries two notes that begin with the token:
# the session's id, and then the exit status. The host stops reading at the second, so it never waits for a server
# that was left running. The last `cat` then drains that server's output, which would otherwise die of a broken pipe.
# The command comes in a variable, or else `pkill -f` would find its own pattern in this shell's arguments.
_WRAPPER = r"""
script=$AGENTBENCH_COMMAND; unset AGENTBENCH_COMMAND
shell=$(command -v bash || command -pv bash || echo /bin/sh)
{
  printf '\001%s%9s' "$1" $$
  if [ "$2" = 0 ]; then ("$shell" -c "$script" </dev/null 2>&1)
  else command -p head -c "$2" | "$shell" -c "$script" 2>&1; fi
  printf '\001%s%9s' "$1" $?
} 2>/dev/null | { command -p cat; command -p cat >/dev/null; }
"""
_NOTE_DIGITS = 9
# This kills each process of the session $1, and looks again for any that were started meanwhile.
_KILL_SESSION = r"""
session=$1 found=yes rounds=0
while [ "$found" ] && [ $((rounds += 1)) -le 50 ]; do
  found=
  for file in /proc/[0-9]*/stat; do
    read -r line <"$file" || continue
    set -- ${line##*) }
    [ "$4" = "$session" ] && [ "$1" != Z ] && kill -9 "${line%% *}" && found=yes
  done
done 2>/dev/null
"""
# This kills the program that the wrapper $1 runs, with its children, but not the servers that it has started. Those are
# orphans, or have another session, or are as a shell's `&` leaves them: ignoring SIGINT, and reading from /dev/null.
# Each process is frozen first, so that it leaves no orphan. The wrapper lives on, to drain the servers' output.
_KILL_PROGRAM = r"""
wrapper=$1 tree=" $1 " frozen= found=yes
while [ "$found" ]; do
  found=
  for folder in /proc/[0-9]*; do
    read -r line <"$folder/stat" || continue
    set -- ${line##*) }
    pid=${line%% *} parent=$2 session=$4 ignored=${31}
    case $tree in *" $pid "*) continue ;; *" $parent "*) ;; *) continue ;; esac
    case $line in *" (cat) "*) continue ;; esac
    [ "$session" = "$wrapper" ] || continue
    [ "$parent" != "$wrapper" ] && [ $((ignored & 2)) = 2 ] && [ "$folder/fd/0" -ef /dev/null ] && continue
    tree="$tree$pid " found=yes
    [ "$parent" != "$wrapper" ] && kill -STOP "$pid" && frozen="$frozen $pid"
  done
done 2>/dev/null
kill -9 $frozen
"""
_MOST_OUTPUT = Limits().output
_KILL_SECONDS = 60
_KILLED = 137


class Execution(Streams):
    def __init__(
        self, api: "APIClient", container: str, argv: Sequence[str], user: str, env: Mapping[str, str] | None = None
    ) -> None:
        """Start a program in the container. An empty ``user`` stands for the container's own."""
        super().__init__()
        self._api = api
        with engine_faults():
            options = {"user": user, "environment": dict(env or {}), "workdir": "/"}
            self._id = api.exec_create(container, list(argv), stdin=True, **options)["Id"]  # type: ignore[arg-type]
            self.attach(api.exec_start(self._id, socket=True))

    def status(self) -> int | None:
        with engine_faults():
            status: int | None = self._api.exec_inspect(self._id).get("ExitCode")
        return status


class Command:
    """This is one shell command. What it leaves in the background lives on, unless it is stopped."""

    def __init__(self, api: "APIClient", container: str, keep: int, *, spares_servers: bool = False) -> None:
        """The log keeps this many bytes from each end of the output."""
        self.log = BoundedLog(keep)
        #: This names the limit for which the command was stopped, if there was one.
        self.exceeded: str | None = None
        self._api = api
        self._container = container
        self._kill_script = _KILL_PROGRAM if spares_servers else _KILL_SESSION
        self._token = secrets.token_hex(8)
        self._notes: list[int] = []
        self._unread = b""
        self._stopped = False
        self._execution: Execution | None = None

    def run(self, script: str, user: str, env: Mapping[str, str], stdin: bytes, timeout: float) -> int:
        """Wait for the command, and return its exit status as a shell gives it."""
        argv = ["/bin/sh", "-c", _WRAPPER, "sh", self._token, str(len(stdin))]
        variables = {**env, "AGENTBENCH_COMMAND": script}
        expired = threading.Event()
        with closing(Execution(self._api, self._container, argv, user, variables)) as execution:
            self._execution = execution
            if stdin:
                threading.Thread(target=_send, args=(execution, stdin), daemon=True).start()
            for data in execution.output_within(timeout, expired):
                self._take(data)
                if len(self._notes) == 2:
                    return self._notes[1]
                if self.log.size > _MOST_OUTPUT:
                    self.exceeded = "output"
                if self.exceeded or (self._stopped and self._notes):
                    break
            self.log.add(self._unread)
            if expired.is_set():
                self.exceeded = "time"
        self._check_container()
        if self._notes:
            self._kill()
            return _KILLED
        return _KILLED if self.exceeded else execution.status() or _KILLED

    def stop(self) -> None:
        """Have the thread that waits for the command kill it."""
        self._stopped = True
        if self._execution and self._notes:
            self._execution.hang_up()

    def _take(self, data: bytes) -> None:
        """Take the wrapper's notes out of the output. An end that may be the start of one is held back."""
        mark, data = b"\1" + self._token.encode(), self._unread + data
        size = len(mark) + _NOTE_DIGITS
        while len(self._notes) < 2 and 0 <= (start := data.find(mark)) <= len(data) - size:
            digits = data[start + len(mark) : start + size].strip()
            self.log.add(data[:start])
            self._notes.append(int(digits) if digits.isdigit() else _KILLED)
            data = data[start + size :]
        if len(self._notes) < 2:
            self.log.add(data[:-size])
            self._unread = data[-size:]

    def _check_container(self) -> None:
        """Raise InfrastructureError if it was the container or the engine that cut the command off."""
        with engine_faults():
            if not self._api.inspect_container(self._container)["State"]["Running"]:
                raise InfrastructureError("The task's container stopped while a command ran in it.")

    def _kill(self) -> None:
        argv = ["/bin/sh", "-c", self._kill_script, "sh", str(self._notes[0])]
        with closing(Execution(self._api, self._container, argv, "0")) as killer:
            list(killer.output_within(_KILL_SECONDS, threading.Event()))


def _send(execution: Execution, data: bytes) -> None:
    with suppress(OSError):  # A command need not read its input.
        execution.send(data)
