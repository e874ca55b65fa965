"""The hooks of a process that runs attempts. They drive ``run/attempt.py`` from the phases of a test."""

from collections.abc import Generator, Iterable, Sequence

import pytest

from ..agents.base import Traits
from ..agents.choice import Choice
from ..agents.inputs import AgentInputs
from ..benchmarks.context import in_progress
from ..benchmarks.listing import ChosenBenchmark
from ..core.errors import AttemptFailed, InfrastructureError, InputError, Unrun
from ..host.interruption import Interruption
from ..host.secrets import redact
from ..host.text import source_digest
from ..results.manifest import Manifest
from ..run import preparation
from ..run.attempt import RunningAttempt
from ..run.coordination import Coordination
from ..run.namesakes import modules_of, refuse_namesakes
from ..run.options import RunOptions
from ..run.plan import PlannedAttempt, outline
from ..sandbox.runtime import Runtime
from .attempt_item import AgentSource, AttemptItem
from .collection import Collection
from .fixture_agent import find_fixture_agent
from .fixtures import ATTEMPT
from .items import planned_of
from .presentation import present, tolerate
from .selection import in_random_order
from .shared_pool import pool_of
from .suites import Suite

# These end the session, and leave the attempt to a resumed run.
_SESSION_ENDS = (KeyboardInterrupt, pytest.exit.Exception)

_Attempts = dict[pytest.Item, PlannedAttempt]


class Worker:
    def __init__(
        self,
        agents: Sequence[RunOptions],
        coordinators: Sequence[Coordination],
        collection: Collection,
        interruption: Interruption,
    ) -> None:
        self._agents, self._coordinators = agents, coordinators
        # The first agent's serve for whatever concerns the whole command.
        self._options, self._coordinator = agents[0], coordinators[0]
        #: These two are by the agent's place.
        self._harnesses: dict[int, preparation.Harness] = {}
        self._agent_sources: dict[int, AgentSource] = {}
        self._runtime: Runtime | None = None
        self._collection = collection
        self._interruption = interruption

    # This runs first, because xdist's implementation tells the controller to begin.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not self._collection.finished:
            return
        try:
            if self._collection.mistake:
                raise InputError(self._collection.mistake)
            attempts = {item: planned for item in session.items if (planned := planned_of(item))}
            if attempts and not session.config.getoption("collectonly"):
                self._prepare(session, attempts)
            else:
                self._coordinator.preview(outline(attempts.values()), redact(self._collection.notes))
        except (InputError, InfrastructureError) as error:
            session.items.clear()
            if not hasattr(session.config, "workerinput"):
                raise pytest.UsageError(redact(str(error))) from None
            self._coordinator.report_mistake(str(error))

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_runtest_setup")
    def pytest_runtest_setup_around(self, item: pytest.Item) -> Generator[None]:
        if not (planned := planned_of(item)):
            return (yield)
        attempt = RunningAttempt(planned, self._harnesses[planned.agent])
        state = item.stash[ATTEMPT] = AttemptItem(attempt, self._agent_sources[planned.agent])
        state.clean_up.enter_context(in_progress(state.attempt))
        try:
            return (yield)
        except _SESSION_ENDS:
            raise
        except BaseException as error:
            if not (self._options.dry or state.attempt.outcome):
                state.finish(error, in_setup=True)
            raise

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if (state := item.stash.get(ATTEMPT, None)) and not self._options.dry:
            try:
                state.attempt.recall()
            except Unrun as refusal:
                pytest.skip(str(refusal))
            _skip_if_ended(state.attempt)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object], request: pytest.FixtureRequest) -> None:
        # The node of a fixture with a wider scope is not the item.
        if state := request.node.stash.get(ATTEMPT, None):
            state.own_fixtures.append(fixturedef.func)

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_runtest_call")
    def pytest_runtest_call_around(self, item: pytest.Item) -> Generator[None]:
        state = item.stash.get(ATTEMPT, None)
        if state is None or state.attempt.outcome:
            return (yield)
        state.in_body = True
        try:
            yield
        except _SESSION_ENDS:
            raise
        except BaseException as error:
            state.finish(error)
            raise
        else:
            state.finish(None)
        finally:
            state.in_body = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if (state := item.stash.get(ATTEMPT, None)) and (outcome := state.attempt.outcome):
            if outcome.status == "failed" and item.get_closest_marker("xfail"):
                raise AttemptFailed(outcome.explanation)  # The marker must see the failure.
            _skip_if_ended(state.attempt)

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_runtest_teardown")
    def pytest_runtest_teardown_around(self, item: pytest.Item) -> Generator[None]:
        if (state := item.stash.get(ATTEMPT, None)) is None:
            return (yield)
        with state.clean_up:
            try:
                return (yield)
            except (AssertionError, pytest.fail.Exception) as error:
                if state.attempt.outcome and state.attempt.outcome.score and state.raised_by_own_fixture(error):
                    state.finish(error)  # A fixture that checks the answer on its way out is part of the test.
                raise

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        state = item.stash.get(ATTEMPT, None)
        if state is None or self._options.dry:
            return report
        attempt = state.attempt
        if state.in_body:
            if call.excinfo and report.failed:
                state.failed_subtest = state.failed_subtest or call.excinfo.value
                report.outcome, report.longrepr = "passed", None  # The attempt's own report shows the failure.
        elif call.when == "teardown":
            del item.stash[ATTEMPT]  # Items live as long as the session, and answers are large.
            item.session.shouldstop = item.session.shouldstop or attempt.stops_run or False
        elif attempt.outcome and call.when == "setup" and attempt.was_recalled:
            report.outcome, report.longrepr = "passed", None  # The stored outcome is shown as the call's.
        elif attempt.outcome:
            present(attempt.outcome, attempt.answer, item, call, report)
            if self._options.judged_as_a_whole:
                tolerate(attempt.outcome, report)
        return report

    def pytest_sessionfinish(self) -> None:
        if self._runtime:
            self._runtime.close()

    def _prepare(self, session: pytest.Session, attempts: _Attempts) -> None:
        by_agent: dict[int, _Attempts] = {}
        for item, planned in attempts.items():
            by_agent.setdefault(planned.agent, {})[item] = planned
        by_agent = dict(sorted(by_agent.items()))
        benchmarks = list(dict.fromkeys(planned.chosen for planned in attempts.values()))
        self._collection.notes += preparation.check_tasks(attempts.values())
        found, modules = {}, []
        for place, own in by_agent.items():
            found[place] = self._find_agent(place, own, benchmarks)
            if len(by_agent) > 1:
                modules.append(modules_of(*found[place], self._options.root))
        refuse_namesakes(modules)
        inputs = {
            place: AgentInputs(self._options.root, each.modules, each.shown) for place, (_, each) in found.items()
        }
        self._runtime = preparation.open_runtime(benchmarks, self._options, self._coordinator, pool_of(session.config))
        for place, (_, traits) in found.items():
            options, coordinator, exits = self._agents[place], self._coordinators[place], (pytest.exit.Exception,)
            self._harnesses[place] = preparation.Harness(
                options, coordinator, self._runtime, traits, inputs[place], self._interruption, exits
            )
        if self._options.dry:
            return

        # Every agent's run is checked before any is opened, so that a refusal leaves them all as they were.
        manifests = {place: self._describe(place, own) for place, own in by_agent.items()}
        for place, own in by_agent.items():
            by_id = {item.nodeid: planned for item, planned in own.items()}
            notes = self._collection.notes + found[place][0].notes
            preparation.start_run(self._harnesses[place], manifests[place], by_id, notes)
            if session.config.pluginmanager.hasplugin("timeout"):
                _add_backstop(own, preparation.longest_attempt(own.values(), manifests[place], self._agents[place]))
        if self._options.stop_early and (seed := self._coordinator.seed()):
            # This comes after every plugin that reorders tests, and once a resumed run's seed is known.
            session.items[:] = in_random_order(session.items, seed)

    def _find_agent(self, place: int, attempts: _Attempts, benchmarks: list[ChosenBenchmark]) -> tuple[Choice, Traits]:
        options = self._agents[place]
        if not (choice := options.choice):
            raise InputError("Setting up attempts needs an agent. Pass --agent=SPEC.")
        traits: Traits
        if fixture := find_fixture_agent(choice, list(attempts), self._coordinators[place]):
            traits, self._agent_sources[place] = fixture, fixture.get
        else:
            agent = preparation.resolve_agent(choice, benchmarks, options.root)
            traits, self._agent_sources[place] = agent, lambda request: agent
        preparation.check_price(traits, attempts.values(), options)
        return choice, traits

    def _describe(self, place: int, attempts: _Attempts) -> Manifest:
        one_each = {planned.chosen.name: item for item, planned in attempts.items()}
        tests = {name: _identity_of_test(item) for name, item in one_each.items()}
        return preparation.describe_run(self._harnesses[place], attempts.values(), tests, self._collection.shard)


def _add_backstop(items: Iterable[pytest.Item], seconds: float) -> None:
    """Let pytest-timeout end an agent that cannot be interrupted. This overrides --timeout and markers too."""
    marker = pytest.mark.timeout(seconds, method="thread", func_only=True)
    for item in items:
        item.add_marker(marker, append=False)


def _skip_if_ended(attempt: RunningAttempt) -> None:
    """Leave out a phase of an attempt that an earlier command finished. Its report is rewritten afterwards."""
    if attempt.outcome:
        pytest.skip("finished in an earlier command")


def _identity_of_test(item: pytest.Item) -> str:
    """Name and hash a user's own test. It decides what passes, so it is part of the grading."""
    assert isinstance(item, pytest.Function)
    if isinstance(item.parent, Suite):
        return "built-in"
    return f"{item.originalname} {source_digest(item.function)}".strip()
