"""The hooks by which a run always ends: after Ctrl-C or SIGTERM, and whatever the agent left running."""

from collections.abc import Generator

import pytest

from ..host.interruption import Interruption
from ..host.shutdown import exit_despite_leftovers
from .controller import Controller


class Ending:
    def __init__(self, interruption: Interruption, controller: Controller | None) -> None:
        self._interruption = interruption
        self._controller = controller
        self._session: pytest.Session | None = None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Make a cancelled CI job end as Ctrl-C does: with a summary, and the way to resume."""
        self._session = session
        if self._controller:
            self._interruption.listen(termination=True, last_words=self._controller.summaries)
        else:
            self._interruption.listen(termination=False, last_words=lambda: None)

    def pytest_enter_pdb(self) -> None:
        self._interruption.close()  # At the debugger's prompt, Ctrl-C only clears the line.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        self._interruption.check()
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self._interruption.ending()
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        self._interruption.close()
        if self._session:
            exit_despite_leftovers(int(self._session.exitstatus))
