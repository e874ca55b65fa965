"""The built-in tests, which need no file of the user's."""

import re
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

import pytest

from ..benchmarks.listing import ChosenBenchmark
from ..core.errors import InputError

# Names that mean something in a test module, but not in a conftest.
_SPECIAL = re.compile(r"_|pytest|test|setup|teardown", re.IGNORECASE)


class Suite(pytest.Module):
    """A benchmark's built-in test. Its id is the benchmark's name, wherever the package is installed."""

    chosen: ChosenBenchmark
    _agents: Sequence[str]

    @classmethod
    def of(cls, chosen: ChosenBenchmark, session: pytest.Session, agents: Sequence[str]) -> "Suite":
        # At the root directory, the root conftest's hooks apply to it.
        suite = cls.from_parent(session, path=session.config.rootpath, name=chosen.name, nodeid=chosen.name)
        suite.chosen, suite._agents = chosen, agents
        suite.add_marker(pytest.mark.agentbench(chosen.name))
        return suite

    def funcnamefilter(self, name: str) -> bool:
        return name.startswith("test_")  # The project's python_functions does not apply.

    def classnamefilter(self, name: str) -> bool:
        return False

    def _getobj(self) -> ModuleType:
        module = ModuleType(self.chosen.listing.suite)
        source = import_module(self.chosen.listing.suite)
        module.__file__ = source.__file__
        vars(module).update(self._fixtures_beside_the_agent())
        vars(module).update({name: value for name, value in vars(source).items() if self.funcnamefilter(name)})
        return module

    def _fixtures_beside_the_agent(self) -> dict[str, object]:
        """Return the content of a conftest below the root, such as tests/conftest.py, if an agent is defined there."""
        homes = list(dict.fromkeys(filter(None, map(self._conftest_of, self._agents))))
        if len(homes) > 1:
            raise InputError(
                f"The agents are defined in {homes[0].__file__} and {homes[1].__file__}. They share one test, where "
                "one could get the other's fixtures. Define them in one conftest, or run each in its own command."
            )
        if not homes or self._is_at_root(homes[0]):
            return {}
        return {name: value for name, value in vars(homes[0]).items() if not _SPECIAL.match(name)}

    def _conftest_of(self, agent: str) -> ModuleType | None:
        """Find the conftest that defines an agent. One below the root overrides the root's."""
        conftests = [
            plugin
            for _, plugin in self.config.pluginmanager.list_name_plugin()
            if isinstance(plugin, ModuleType) and (getattr(plugin, "__file__", None) or "").endswith("conftest.py")
        ]
        return min((each for each in conftests if agent in vars(each)), key=self._is_at_root, default=None)

    def _is_at_root(self, conftest: ModuleType) -> bool:
        return conftest.__file__ == str(self.path / "conftest.py")
