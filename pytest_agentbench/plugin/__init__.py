"""pytest's entry point. It loads in every suite, so it imports nothing heavy until an agent is named."""

import sys
from collections.abc import Generator, Sequence
from importlib.machinery import ModuleSpec, PathFinder

import pytest

from . import hookspecs, options
from .containment import Containment
from .fixtures import bench_agent, bench_task, bench_workspace, library_venv, repo_snapshot

__all__ = ["bench_agent", "bench_task", "bench_workspace", "library_venv", "repo_snapshot"]


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    Containment(early_config).spare_initial_conftests()
    if options.names_an_agent(args):
        from ..host.file_watch import WATCH

        WATCH.start()  # A conftest may import the agent, which then reads its prompts.
        early_config.add_cleanup(WATCH.stop)
    yield
    options.add_agent_alias(early_config, parser, args)
    options.refuse_misspellings(parser, args)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "agentbench(name): run this test for each task of a benchmark, in place of its built-in test."
    )
    config.pluginmanager.register(Containment(config), "agentbench-containment")
    if options.wanted(config):
        _spare_from_rewriting(config)
        from ..host.garbage import rarely_collected

        with rarely_collected():
            from .activation import activate

        activate(config)
    else:
        config.pluginmanager.register(_Idle(), "agentbench-idle")


def _spare_from_rewriting(config: pytest.Config) -> None:
    """Keep pytest from rewriting this package's asserts, which it repeats in each worker that cannot cache them."""

    class Plain:
        @staticmethod
        def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
            return PathFinder.find_spec(name, path) if name.startswith("pytest_agentbench.") else None

    sys.meta_path.insert(0, Plain)
    config.add_cleanup(lambda: sys.meta_path.remove(Plain) if Plain in sys.meta_path else None)


class _Idle:
    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if item.get_closest_marker("agentbench"):
            item.add_marker(pytest.mark.skip(reason="needs an agent: pass --agent=SPEC"))
