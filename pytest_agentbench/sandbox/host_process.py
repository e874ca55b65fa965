"""This module runs the guest as a child process, for the bubblewrap sandbox and the local one."""

import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from ..core.errors import InfrastructureError
from ..host.files import remove_tree
from .spec import Layout


class HostProcess:
    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], layout: Layout, cwd: str = "/", fds: Sequence[int] = ()
    ) -> None:
        """Start the process. It inherits ``fds``, which are then closed on our side."""
        self.layout = layout
        self._stderr = b""
        started: Future[subprocess.Popen[bytes]] = Future()
        self._keeper = threading.Thread(target=self._keep, args=(argv, env, cwd, fds, started), daemon=True)
        self._keeper.start()
        self._process = started.result()
        assert self._process.stdin
        assert self._process.stdout
        self.stdin, self.stdout = self._process.stdin, self._process.stdout

    def stop(self) -> bytes:
        self._keeper.join(5)
        if self._keeper.is_alive():
            self._process.kill()
            self._keeper.join(5)
        if self.layout.remove:
            remove_tree(Path(self.layout.remove))
        return self._stderr

    def _keep(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str,
        fds: Sequence[int],
        started: "Future[subprocess.Popen[bytes]]",
    ) -> None:
        """Start the process, and keep the end of its standard error until it exits."""
        # Linux ties "die with the parent" to the starting thread, so this one lasts as long as the sandbox.
        try:
            process = subprocess.Popen(
                argv,
                env=env,
                cwd=cwd,
                pass_fds=fds,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
        except Exception as error:
            started.set_exception(InfrastructureError(f"The sandbox does not start: {error}"))
            return
        finally:
            for fd in fds:
                os.close(fd)
        started.set_result(process)
        assert process.stderr
        with process.stderr, suppress(OSError):
            while chunk := process.stderr.read(4096):
                self._stderr = (self._stderr + chunk)[-4096:]
        process.wait()
