"""Registering the plugin's parts, each in the process where it belongs."""

from collections.abc import Iterable

import pytest

from ..benchmarks import register
from ..core.errors import InputError
from ..gate.baseline import read_baseline
from ..host.file_watch import WATCH
from ..host.interruption import Interruption
from ..host.secrets import redact
from .collection import Collection
from .controller import Controller
from .ending import Ending
from .link import Link
from .presentation import describe
from .redaction import Redaction
from .settings import read_settings
from .worker import Worker


def activate(config: pytest.Config) -> None:
    _register_own_benchmarks(config)
    try:
        settings = read_settings(config)
        # Without xdist, one process is both controller and worker.
        controller = None if hasattr(config, "workerinput") else Controller(config, settings)
    except InputError as error:
        raise pytest.UsageError(redact(str(error))) from None
    plugins = config.pluginmanager

    if controller is None:
        link = Link.over(config.workerinput["agentbench"])  # type: ignore[attr-defined]
    else:
        plugins.register(controller, "agentbench-controller")
        link = Link(controller.respond)
        if config.getoption("htmlpath", None):
            from ..reports.html import HtmlReport

            # Now, since this run may replace the file.
            baseline = read_baseline(settings.baseline) if settings.baseline else None
            plugins.register(HtmlReport(config, controller, baseline), "agentbench-html")
        # xdist would hand out long runs of neighbours, and so bunch slow tasks on one worker.
        if config.getoption("maxschedchunk", 1) is None:
            config.option.maxschedchunk = 1

    if not (settings.choice and settings.choice.kind == "python"):
        WATCH.stop()
    interruption = Interruption()
    plugins.register(Ending(interruption, controller), "agentbench-ending")
    plugins.register(Redaction(), "agentbench-redaction")
    collection = Collection(config, settings, link)
    plugins.register(collection, "agentbench-collection")
    plugins.register(Worker(config, settings, link, collection, interruption), "agentbench-worker")


def _register_own_benchmarks(config: pytest.Config) -> None:
    try:
        returned = config.hook.pytest_agentbench_benchmarks()
        register(kind for each in returned for kind in (each if isinstance(each, Iterable) else [each]))
    except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
        raise pytest.UsageError(f"pytest_agentbench_benchmarks failed. Fix this first: {describe(error)}") from None
    config.add_cleanup(lambda: register([]))
