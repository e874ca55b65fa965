"""An agent that is the value of a fixture, and so can be made only when a test runs."""

import inspect
from pathlib import Path

import pytest

from ..agents.base import Agent, Traits
from ..agents.choice import Choice
from ..agents.python import PythonAgent, python_source
from ..agents.source import with_local_imports
from ..core.errors import InputError
from ..host.file_watch import WATCH
from ..run.coordination import Coordination


class FixtureAgent(Traits):
    def __init__(self, choice: Choice, modules: list[Path], coordinator: Coordination) -> None:
        self.modules, self.source = modules, python_source(choice, modules)
        self.cost_limit = choice.settings.cost_limit
        self._choice = choice
        self._coordinator = coordinator

    def get(self, request: pytest.FixtureRequest) -> Agent:
        with WATCH.agent_running(__name__):
            function = request.getfixturevalue(self._choice.spec)
        try:
            return PythonAgent(function, self._choice)
        except InputError as error:  # A fixture's value cannot be checked any earlier.
            self._coordinator.report_mistake(str(error))
            request.session.shouldstop = "the agent cannot be used"
            raise


def find_fixture_agent(choice: Choice, items: list[pytest.Item], coordinator: Coordination) -> FixtureAgent | None:
    """Return the agent if its name is that of a fixture that all of these items can use."""
    if choice.kind != "python":
        return None
    session = items[0].session
    one_each = {item.parent: item for item in items}.values()
    # pytest has no public way to ask for a fixture's definition.
    found = [session._fixturemanager.getfixturedefs(choice.spec, item) for item in one_each]
    if not all(found):
        return None
    files = {Path(inspect.getfile(inspect.unwrap(definitions[-1].func))) for definitions in found if definitions}
    modules = [each for file in files for each in with_local_imports(file, session.config.rootpath)]
    return FixtureAgent(choice, modules, coordinator)
