"""Registering the plugin's parts, each in the process where it belongs."""

from collections.abc import Iterable, Sequence

import pytest

from ..benchmarks.catalogue import register
from ..core.errors import InputError
from ..host.file_watch import WATCH
from ..host.interruption import Interruption
from ..host.secrets import redact
from ..run.coordination import Coordination
from ..run.tracebacks import describe
from . import link
from .collection import Collection
from .controller import Controller
from .crashes import CrashedWorkers
from .ending import Ending
from .failures import ShortFailures
from .forking import ForkedWorkers
from .option_values import read_options
from .redaction import Redaction
from .shared_pool import PoolSharing
from .worker import Worker


def activate(config: pytest.Config) -> None:
    _register_own_benchmarks(config)
    try:
        agents = read_options(config)
        # Without xdist, one process is both controller and worker.
        controller = None if hasattr(config, "workerinput") else Controller(config, agents)
    except InputError as error:
        raise pytest.UsageError(redact(str(error))) from None
    if not any(options.choice and options.choice.kind == "python" for options in agents):
        WATCH.stop()

    coordinators: Sequence[Coordination]
    if controller:
        _register_controller(config, controller)
        config.pluginmanager.register(ForkedWorkers(config, agents, controller.screen.say), "agentbench-forking")
        config.pluginmanager.register(PoolSharing(), "agentbench-pool-sharing")
        coordinators = controller.coordinators
    else:
        coordinators = [link.connect(channel) for channel in config.workerinput["agentbench"]]  # type: ignore[attr-defined]
    interruption, collection = Interruption(), Collection(config, agents, coordinators[0])
    plugins = config.pluginmanager
    plugins.register(Ending(interruption, controller), "agentbench-ending")
    plugins.register(Redaction(), "agentbench-redaction")
    plugins.register(collection, "agentbench-collection")
    plugins.register(Worker(agents, coordinators, collection, interruption), "agentbench-worker")


def _register_controller(config: pytest.Config, controller: Controller) -> None:
    plugins = config.pluginmanager
    plugins.register(controller, "agentbench-controller")
    plugins.register(controller.mishaps, "agentbench-mishaps")
    plugins.register(ShortFailures(config, controller), "agentbench-failures")
    if controller.options.progress:
        plugins.register(controller.screen.live_line, "agentbench-live-line")
    plugins.register(CrashedWorkers(config, controller), "agentbench-crashes")
    if config.getoption("htmlpath", None):
        from .html_report import HtmlReport

        plugins.register(HtmlReport(config, controller), "agentbench-html")
    # xdist would hand out long runs of neighbours, and so bunch slow tasks on one worker.
    if config.getoption("maxschedchunk", 1) is None:
        config.option.maxschedchunk = 1
    # The verdict waits for the first tasks of the order, and work stealing would give all of those to one worker.
    if controller.options.stop_early and config.getoption("dist", None) in ("load", "worksteal"):
        config.option.dist, config.option.maxschedchunk = "load", 1


def _register_own_benchmarks(config: pytest.Config) -> None:
    try:
        returned = config.hook.pytest_agentbench_benchmarks()
        register(kind for each in returned for kind in (each if isinstance(each, Iterable) else [each]))
    except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
        raise pytest.UsageError(f"pytest_agentbench_benchmarks failed. Fix this first: {describe(error)}") from None
    config.add_cleanup(lambda: register([]))
