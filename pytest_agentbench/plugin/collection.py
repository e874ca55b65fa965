"""Turning benchmarks into items: one for each attempt at each task."""

import re
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

import pytest

from ..benchmarks.abilities import Converses, ability
from ..benchmarks.catalogue import SAMPLES, listing_of, listings, named_by
from ..benchmarks.listing import ChosenBenchmark, Listing
from ..core.errors import InfrastructureError, InputError
from ..core.hashing import digest
from ..host.garbage import rarely_collected
from ..results.manifest import Shard
from ..run.coordination import Coordination
from ..run.options import RunOptions
from ..run.plan import PlannedAttempt, plan_attempts
from . import defaults, selection
from .items import planned_of
from .options import flag, typed, typed_keyword
from .suites import Suite

# In a subfolder, pytest prints ids as if they were paths from there.
_NODE_ID = re.compile(r"(?:\.\./)*(([\w-]+)::.+)", re.DOTALL)


class Collection:
    def __init__(self, config: pytest.Config, agents: Sequence[RunOptions], coordinator: Coordination) -> None:
        #: The first usage mistake. If it were raised inside a collector, it would be shown as a broken test file.
        self.mistake: str | None = None
        self.finished = False
        #: What to tell the user about the choice of agents and benchmarks.
        self.notes = [f"{each.label} is {each.agent}" for each in agents if each.label and each.dry]
        self.shard: Shard | None = None
        self._config = config
        self._agents = agents
        #: The agents' options differ in nothing that collection reads.
        self._options = agents[0]
        self._coordinator = coordinator
        self._benchmarks = {chosen.name: chosen for chosen in self._options.benchmarks}
        self._node_ids: list[str] = []
        self._only_named = False
        #: What was taken because the user named no benchmark.
        self._defaults: list[ChosenBenchmark] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        """Take the ids of built-in tests out of the arguments, since pytest would look for them on disk."""
        paths = []
        for argument in self._config.args:
            node_id = _NODE_ID.fullmatch(argument)
            if node_id and node_id[2] in listings():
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
        """Keep out of the folders of a benchmark's data, whose tests are not the user's to run."""
        data = (chosen.path.resolve() for chosen in self._options.benchmarks if chosen.path)
        in_data = collection_path.parent in data and collection_path.parent != self._config.rootpath
        return True if in_data and collection_path.is_dir() else None

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        marker = metafunc.definition.get_closest_marker("agentbench")
        if marker is None:
            return
        try:
            suite = metafunc.definition.getparent(Suite)
            benchmarks = [suite.chosen] if suite else self._served_by(marker, metafunc)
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
            item.extra_keyword_matches.update([planned.chosen.name, *planned.task.tags])
        elif item.get_closest_marker("agentbench"):
            item.add_marker(pytest.mark.skip(reason="its benchmark is not among those that --agentbench names"))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> Generator[None]:
        """Add the built-in tests before -k and -m select. Apply the limit after those, and before --lf."""
        try:
            if session.testsfailed and not self._config.getoption("continue_on_collection_errors"):
                # The broken file may hold a marked test, and xdist would run the rest all the same.
                items[:] = [item for item in items if not planned_of(item)]
            else:
                items[:] = selection.without_replaced(items)
                with rarely_collected():
                    items += self._built_in_items(session, items)
        except InputError as error:
            self.mistake = self.mistake or str(error)
        keyword, labels = self._config.getoption("keyword"), [each.label for each in self._agents if each.label]
        self.mistake = self.mistake or selection.ambiguous_keyword(keyword, labels)
        with selection.labels_hidden(items, keyword, labels):
            yield
        if self._config.getoption("lf", False) and not self.mistake:
            self.mistake = selection.stale_last_failures(self._config, items)
        self._deselect(items, self._unable(items))
        if self._defaults:
            repeated = defaults.repeats(items, self._defaults)
            self._deselect(items, set(repeated))
            matched = {planned.chosen for item in items if (planned := planned_of(item))}
            self.notes += defaults.explain(self._defaults, matched, keyword if typed_keyword(self._config) else None)
            self.notes += defaults.explain_repeats(repeated)
        if self._options.limit:
            self._deselect(items, selection.beyond_limit(items, self._options.limit))
        if self._options.shard:
            number, shards = self._options.shard
            whole = digest(sorted(planned.slot for item in items if (planned := planned_of(item))))
            self.shard = Shard(number=number, of=shards, selection=whole)
            try:
                self._deselect(items, selection.beyond_shard(items, number, shards))
            except InputError as error:
                self.mistake = self.mistake or str(error)
        if hasattr(self._config, "workerinput") and not self._config.getoption("failedfirst", False):
            names = sorted({planned.chosen.name for item in items if (planned := planned_of(item))})
            items[:] = selection.slow_first(items, self._coordinator.slow_tasks(names))
        self.finished = True

    def _deselect(self, items: list[pytest.Item], left_out: set[pytest.Item]) -> None:
        if left_out:
            self._config.hook.pytest_deselected(items=[item for item in items if item in left_out])
            items[:] = [item for item in items if item not in left_out]

    def _unable(self, items: list[pytest.Item]) -> set[pytest.Item]:
        """Find the attempts at benchmarks that lack a model. Running such a benchmark by name is a mistake."""
        benchmarks = {item: planned.chosen for item in items if (planned := planned_of(item))}
        named = {*self._benchmarks, *(node_id.partition("::")[0] for node_id in self._node_ids)} - self._options.implied
        unable = set()
        for chosen in dict.fromkeys(benchmarks.values()):
            conversing = ability(chosen.benchmark, Converses)
            lack = conversing.missing_model() if conversing else None
            if lack and chosen.name not in named:
                self.notes.append(f"{chosen.name} is left out. {lack}")
                unable.add(chosen)
            elif lack and not self._config.getoption("collectonly"):
                self.mistake = self.mistake or f"{chosen.name} cannot run. {lack}"
        return {item for item, chosen in benchmarks.items() if chosen in unable}

    def _served_by(self, marker: pytest.Mark, metafunc: pytest.Metafunc) -> list[ChosenBenchmark]:
        """Find the benchmarks of a marked test. If options name some, the marker only picks among those."""
        test = metafunc.definition.nodeid
        if len(marker.args) != 1 or not isinstance(marker.args[0], str) or marker.kwargs:
            raise InputError(f'{test}: the marker takes one name, as in @pytest.mark.agentbench("bigcodebench").')
        try:
            named = named_by(marker.args[0], self._config.rootpath, self._options.benchmark_options)
        except InputError as error:
            raise InputError(f"{test}: {error}") from None
        if marker.args[0] == SAMPLES:
            named = [each for each in named if each.listing.workspace_fixture in metafunc.fixturenames] or named
        if not self._options.benchmarks:
            return [self._benchmarks.setdefault(benchmark.name, benchmark) for benchmark in named]
        names = {benchmark.name for benchmark in named}
        return [each for each in self._options.benchmarks if names & {each.name, each.listing.family}]

    def _parameters(self, benchmarks: list[ChosenBenchmark]) -> list[tuple[str, PlannedAttempt]]:
        """Return each attempt with the id of its test. Agents take turns, so a run that is cut short still compares."""
        parameters = []
        for chosen in benchmarks:
            prefix = f"{chosen.name}-" if len(benchmarks) > 1 else ""
            for planned in plan_attempts(chosen, self._options, self._coordinator.say):
                suffix = f"-run{planned.number}" if planned.rules.attempts > 1 else ""
                for agent in self._agents:
                    name = f"{prefix}{planned.task.id}{suffix}{f'-{agent.label}' if agent.label else ''}"
                    parameters.append((name, replace(planned, agent=agent.place)))
        return parameters

    def _built_in_items(self, session: pytest.Session, marked: list[pytest.Item]) -> list[pytest.Item]:
        replaced = {planned.chosen.name for item in marked if (planned := planned_of(item))}
        agents = [each.choice.spec for each in self._agents if each.choice]
        suites = [Suite.of(each, session, agents) for each in self._wanted() if each.name not in replaced]
        # This bypasses pytest's collection hooks, where --lf would skip a suite as a file without failures.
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

    def _wanted(self) -> list[ChosenBenchmark]:
        """Choose the benchmarks whose built-in tests are collected."""
        if self._only_named:
            names = dict.fromkeys(node_id.partition("::")[0] for node_id in self._node_ids)
            return [self._benchmarks.get(name) or self._choose(listing_of(name)) for name in names]
        if self._benchmarks:
            return list(self._benchmarks.values())
        self._defaults = defaults.choose(self._options.benchmark_options, narrowed=typed_keyword(self._config))
        return self._defaults

    def _choose(self, listing: Listing) -> ChosenBenchmark:
        return ChosenBenchmark(listing, None, self._options.benchmark_options)
