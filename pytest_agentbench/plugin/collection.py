"""Turning benchmarks into items: one for each attempt at each task."""

import re
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import pytest

from ..benchmarks import SAMPLES, all_benchmarks, load_benchmark, named_by
from ..core.benchmark import Benchmark
from ..core.errors import InfrastructureError, InputError
from ..core.hashing import digest
from ..host.run_folder import holds_run
from . import selection
from .link import Link
from .options import flag, typed, typed_keyword
from .planned import Planned, planned_of
from .settings import Settings
from .suites import Suite

# In a subfolder, pytest prints ids as if they were paths from there.
_NODE_ID = re.compile(r"(?:\.\./)*(([\w-]+)::.+)", re.DOTALL)


class Collection:
    def __init__(self, config: pytest.Config, settings: Settings, link: Link) -> None:
        #: The first usage mistake. Raised inside a collector, it would be reported as a broken test file.
        self.mistake: str | None = None
        self.finished = False
        self.took_samples = False
        #: Why some benchmarks that nobody asked for by name are not run.
        self.left_out: list[str] = []
        #: A hash of the attempts of all shards together.
        self.unsharded: str | None = None
        self._config = config
        self._settings = settings
        self._link = link
        self._benchmarks = {benchmark.name: benchmark for benchmark in settings.benchmarks}
        self._node_ids: list[str] = []
        self._only_named = False

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        """pytest would look for a built-in test's id on disk."""
        names = {benchmark.name for benchmark in all_benchmarks()}
        paths = []
        for argument in self._config.args:
            node_id = _NODE_ID.fullmatch(argument)
            if node_id and node_id[2] in names:
                self._node_ids.append(node_id[1])
            else:
                paths.append(argument)
        self._config.args = paths
        # Whoever names a file or a test means those tests, not also a benchmark from the ini file.
        typed_paths = paths if self._config.args_source is pytest.Config.ArgsSource.ARGS else []
        files = [path for path in typed_paths if (self._config.invocation_params.dir / path).is_file()]
        narrowed = files and not typed(self._config, flag("benchmarks"))
        self._only_named = bool(self._node_ids or narrowed) or any("::" in path for path in paths)
        return (yield)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        stored = holds_run(collection_path) and (collection_path / ".lock").exists()
        # A task's hidden tests are not the user's to run.
        data = (benchmark.path for benchmark in self._settings.benchmarks if benchmark.path)
        root = self._config.rootpath
        in_data = any(path.resolve() == collection_path.parent != root for path in data) and collection_path.is_dir()
        return True if stored or in_data else None

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        marker = metafunc.definition.get_closest_marker("agentbench")
        if marker is None:
            return
        try:
            suite = metafunc.definition.getparent(Suite)
            benchmarks = [suite.benchmark] if suite else self._served_by(marker, metafunc)
            parameters = self._parameters(benchmarks)
        except (InputError, InfrastructureError) as error:
            self.mistake = self.mistake or str(error)
            return
        if parameters:
            if "bench_task" not in metafunc.fixturenames:
                metafunc.fixturenames.append("bench_task")
            names, values = zip(*parameters, strict=True)
            metafunc.parametrize("bench_task", values, ids=names, indirect=True)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if planned := planned_of(item):
            item.extra_keyword_matches.update([planned.benchmark.name, *planned.task.tags])
        elif item.get_closest_marker("agentbench"):
            item.add_marker(pytest.mark.skip(reason="its benchmark is not among those that --agentbench names"))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> Generator[None]:
        """The built-in tests join before -k and -m select. The limit applies after those, and before --lf."""
        try:
            if session.testsfailed and not self._config.getoption("continue_on_collection_errors"):
                # The broken file may hold a marked test, and xdist would run the rest all the same.
                items[:] = [item for item in items if not planned_of(item)]
            else:
                items[:] = selection.without_replaced(items)
                items += self._built_in_items(session, items)
        except InputError as error:
            self.mistake = self.mistake or str(error)
        yield
        if self._config.getoption("lf", False) and not self.mistake:
            self.mistake = selection.stale_last_failures(self._config, items)
        self._deselect(items, self._unable(items))
        if self._settings.limit:
            self._deselect(items, selection.beyond_limit(items, self._settings.limit))
        if self._settings.shard:
            self.unsharded = digest(sorted(planned.slot for item in items if (planned := planned_of(item))))
            try:
                self._deselect(items, selection.beyond_shard(items, *self._settings.shard))
            except InputError as error:
                self.mistake = self.mistake or str(error)
        if hasattr(self._config, "workerinput") and not self._config.getoption("failedfirst", False):
            names = sorted({planned.benchmark.name for item in items if (planned := planned_of(item))})
            items[:] = selection.slow_first(items, self._link.call("slow_tasks", benchmarks=names))
        self.finished = True

    def _deselect(self, items: list[pytest.Item], left_out: set[pytest.Item]) -> None:
        if left_out:
            self._config.hook.pytest_deselected(items=[item for item in items if item in left_out])
            items[:] = [item for item in items if item not in left_out]

    def _unable(self, items: list[pytest.Item]) -> set[pytest.Item]:
        """The attempts at benchmarks that lack something. Asking for one by name is a mistake, but may list it."""
        benchmarks = {item: planned.benchmark for item in items if (planned := planned_of(item))}
        named = {
            *self._benchmarks,
            *(node_id.partition("::")[0] for node_id in self._node_ids),
        } - self._settings.implied
        unable = set()
        for benchmark in dict.fromkeys(benchmarks.values()):
            if (lack := benchmark.lacks()) and benchmark.name not in named:
                self.left_out.append(f"{benchmark.name} is left out. {lack}")
                unable.add(benchmark)
            elif lack and not self._config.getoption("collectonly"):
                self.mistake = self.mistake or f"{benchmark.name} cannot run. {lack}"
        return {item for item, benchmark in benchmarks.items() if benchmark in unable}

    def _served_by(self, marker: pytest.Mark, metafunc: pytest.Metafunc) -> list[Benchmark]:
        """Options choose the benchmarks, and the marker which of those its test is for. Else it chooses."""
        test = metafunc.definition.nodeid
        if len(marker.args) != 1 or not isinstance(marker.args[0], str) or marker.kwargs:
            raise InputError(f'{test}: the marker takes one name, as in @pytest.mark.agentbench("bigcodebench").')
        try:
            named = named_by(marker.args[0], self._config.rootpath)
        except InputError as error:
            raise InputError(f"{test}: {error}") from None
        if marker.args[0] == SAMPLES:
            named = [each for each in named if each.workspace_fixture in metafunc.fixturenames] or named
        if not self._settings.benchmarks:
            return [self._benchmarks.setdefault(benchmark.name, benchmark) for benchmark in named]
        names = {benchmark.name for benchmark in named}
        return [each for each in self._settings.benchmarks if names & {each.name, each.family}]

    def _parameters(self, benchmarks: list[Benchmark]) -> list[tuple[str, Planned]]:
        parameters = []
        for named in benchmarks:
            benchmark = named.configured(self._settings.options)
            chosen = {"attempts": self._settings.attempts, "retries": self._settings.retries}
            rules = replace(benchmark.rules, **{name: value for name, value in chosen.items() if value is not None})
            prefix = f"{benchmark.name}-" if len(benchmarks) > 1 else ""
            if benchmark.path is None and not benchmark.available():
                benchmark.fetch(self._link.say)
            for task in benchmark.tasks():
                for number in range(1, rules.attempts + 1):
                    suffix = f"-run{number}" if rules.attempts > 1 else ""
                    parameters.append((f"{prefix}{task.id}{suffix}", Planned(benchmark, task, number, rules)))
        return parameters

    def _built_in_items(self, session: pytest.Session, marked: list[pytest.Item]) -> list[pytest.Item]:
        replaced = {planned.benchmark.name for item in marked if (planned := planned_of(item))}
        agent = self._settings.choice.spec if self._settings.choice else None
        suites = [Suite.of(each, session, agent) for each in self._wanted() if each.name not in replaced]
        # Not through pytest's collection hooks, where --lf would skip a suite as a file without failures.
        items = [item for suite in suites for item in suite.collect() if isinstance(item, pytest.Item)]
        if self._node_ids and not self.mistake:
            items = selection.matching(items, self._node_ids)
        for suite in suites:
            own = [item for item in items if item.parent is suite]
            suite.ihook.pytest_collectstart(collector=suite)
            for item in own:
                item.ihook.pytest_itemcollected(item=item)
            suite.ihook.pytest_collectreport(report=pytest.CollectReport(suite.nodeid, "passed", None, [*own]))
        return items

    def _wanted(self) -> list[Benchmark]:
        if self._only_named:
            names = dict.fromkeys(node_id.partition("::")[0] for node_id in self._node_ids)
            return [self._benchmarks.get(name) or load_benchmark(name) for name in names]
        if self._benchmarks:
            return list(self._benchmarks.values())
        defaults = [benchmark for benchmark in all_benchmarks() if benchmark.default_variant]
        if typed_keyword(self._config) and (staged := [each for each in defaults if each.staged()]):
            return staged
        self.took_samples = True
        return [benchmark for benchmark in defaults if benchmark.samples]
