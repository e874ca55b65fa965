"""The hooks of a process that runs attempts."""

import inspect
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path

import pytest

from ..agents import resolve_agent
from ..agents.base import Agent, Traits
from ..agents.choice import Choice
from ..agents.inputs import AgentInputs
from ..agents.python import PythonAgent, python_source
from ..agents.source import with_local_imports
from ..core.errors import AttemptFailed, InfrastructureError, InputError
from ..host.cache import in_use
from ..host.file_watch import WATCH
from ..host.interruption import Interruption
from ..host.secrets import redact
from ..models.prices import HOW_TO_PRICE
from ..results.agent_record import with_findings
from ..sandbox import choose_sandbox
from ..sandbox.runtime import Runtime
from . import identity
from .attempt import RunningAttempt
from .collection import Collection
from .desk import DEFAULT_PARENT
from .fixtures import RUNNING
from .link import Link
from .planned import Planned, planned_of
from .presentation import present, tolerate
from .settings import Settings

AgentSource = Callable[[pytest.FixtureRequest], Agent]

_TOOK_SAMPLES = "No benchmark was named, so this run takes the samples. Choose one with --agentbench=NAME."
# After the answer: its grading and two of the reference, each perhaps on a machine that is badly overloaded.
_GRADINGS = 30


class Worker:
    def __init__(
        self, config: pytest.Config, settings: Settings, link: Link, collection: Collection, interruption: Interruption
    ) -> None:
        self._config = config
        self._settings = settings
        self._link = link
        self._collection = collection
        self._runtime: Runtime | None = None
        self._agent: AgentSource | None = None
        self._traits = Traits()
        self._inputs: AgentInputs | None = None
        self._interruption = interruption
        self._calling = False

    # First, because xdist's implementation tells the controller to begin.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not self._collection.finished:
            return
        try:
            if self._collection.mistake:
                raise InputError(self._collection.mistake)
            attempts = {item: planned for item in session.items if (planned := planned_of(item))}
            if attempts and not self._config.getoption("collectonly"):
                self._prepare(attempts)
            else:
                planned_only = identity.outline(attempts.values())
                self._link.call("preview", planned=planned_only, notes=self._collection_notes())
        except (InputError, InfrastructureError) as error:
            session.items.clear()
            if not hasattr(self._config, "workerinput"):
                raise pytest.UsageError(redact(str(error))) from None
            self._link.call("refuse", message=str(error))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if planned := planned_of(item):
            assert self._runtime
            assert self._agent
            assert self._inputs
            attempt = RunningAttempt(
                planned,
                item.session,
                self._link,
                self._runtime,
                self._agent,
                self._settings,
                self._traits,
                self._inputs,
                self._interruption,
            )
            item.stash[RUNNING] = attempt
            if not self._settings.dry:
                attempt.recall()
            _skip_if_ended(attempt)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if attempt := item.stash.get(RUNNING, None):
            if attempt.ended and attempt.ended.status == "failed" and item.get_closest_marker("xfail"):
                raise AttemptFailed(attempt.ended.explanation)  # For the marker to see.
            _skip_if_ended(attempt)

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self) -> Generator[None, object, object]:
        self._calling = True
        try:
            return (yield)
        finally:
            self._calling = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        attempt = item.stash.get(RUNNING, None)
        if attempt is None or self._settings.dry:
            return report
        if self._calling:  # The report is of a subtest.
            if call.excinfo and report.failed:
                attempt.failed_subtest = attempt.failed_subtest or call.excinfo.value
                report.outcome, report.longrepr = "passed", None  # The attempt's own report shows it.
        elif call.when == "teardown":
            del item.stash[RUNNING]  # Items live as long as the session, and answers are large.
        elif call.when == "setup" and attempt.ended:
            report.outcome, report.longrepr = "passed", None  # The stored outcome is the call's.
        elif call.when == "call" or call.excinfo:
            ended = attempt.end(call.excinfo.value if call.excinfo else None, in_setup=call.when == "setup")
            present(ended, attempt.answer, item, call, report)
            if self._settings.tolerant:
                tolerate(ended, report)
        return report

    def pytest_sessionfinish(self) -> None:
        if self._runtime:
            self._runtime.close()

    def _prepare(self, attempts: dict[pytest.Item, Planned]) -> None:
        """Find every usage mistake that can be found, then open the run."""
        settings, root = self._settings, self._config.rootpath
        if not (choice := settings.choice):
            raise InputError("Setting up attempts needs an agent. Pass --agent=SPEC.")
        benchmarks = list({planned.benchmark: None for planned in attempts.values()})
        traits = self._traits
        if choice.kind == "python" and (fixture_files := _fixture_files(choice.spec, list(attempts))):
            traits.modules = [each for file in fixture_files for each in with_local_imports(file, root)]
            traits.source = python_source(choice, traits.modules)
            traits.cost_limit = choice.settings.cost_limit
            self._agent = partial(_fixture_agent, choice)
        else:
            agent = traits = self._traits = resolve_agent(choice, benchmarks, root)
            self._agent = lambda request: agent
        self._inputs = AgentInputs(root, traits.modules, traits.shown)
        notes = self._collection_notes() + choice.notes
        notes += traits.notes(max(planned.rules.attempts for planned in attempts.values()))
        limited = any(traits.limit_under(planned.rules) for planned in attempts.values())
        if traits.tariff and (settings.capped or limited) and not traits.tariff.known:
            raise InputError(
                f"The price of {traits.tariff.model} is unknown, so no cap on its cost can hold. {HOW_TO_PRICE}"
            )

        private = [root, root / DEFAULT_PARENT]
        private += filter(None, [settings.results, *(benchmark.path for benchmark in benchmarks)])
        sandbox = choose_sandbox(settings.sandbox, private, settings.image)
        self._runtime = Runtime(sandbox, self._link.say, self._link.call("invocation"), settings.grade_timeout)
        self._runtime.shared("cache", in_use)
        if not settings.dry:
            manifest = identity.make_manifest(attempts, settings, traits.source, sandbox.description, root)
            inputs = self._inputs.at_start(self._link.call("recorded_inputs"))
            manifest.agent = with_findings(manifest.agent, {"inputs": inputs})
            if settings.shard:
                number, shards = settings.shard
                manifest.shard = {"number": number, "of": shards, "selection": self._collection.unsharded}
            for benchmark, caveat in traits.caveats.items():
                manifest.benchmarks[benchmark].caveats.append(caveat)
            notes += sandbox.prepare(self._link.say)
            if sandbox.warning:
                notes.append(sandbox.warning)
                for plan in manifest.benchmarks.values():
                    plan.caveats.append(sandbox.warning)
            slots = {item.nodeid: planned.slot for item, planned in attempts.items()}
            header = redact(identity.header(manifest, sandbox.name) + notes)
            self._link.call(
                "start",
                manifest=manifest.to_json(),
                slots=slots,
                header=header,
                planned=identity.outline(attempts.values()),
            )
            self._add_backstop(attempts, max(plan.grading.get("timeout", 0) for plan in manifest.benchmarks.values()))

    def _collection_notes(self) -> list[str]:
        return [_TOOK_SAMPLES] * self._collection.took_samples + self._collection.left_out

    def _add_backstop(self, attempts: dict[pytest.Item, Planned], grade_timeout: float) -> None:
        """For an agent that cannot be interrupted. It overrides --timeout and markers, which would score 0."""
        if self._config.pluginmanager.hasplugin("timeout"):
            tries = 1 + max(planned.rules.retries for planned in attempts.values())
            benchmarks = {planned.benchmark for planned in attempts.values()}
            own = max(benchmark.own_seconds(self._settings.grade_timeout) for benchmark in benchmarks)
            seconds = min(tries * (self._settings.timeout + own + 60) + _GRADINGS * grade_timeout, 1e7)
            marker = pytest.mark.timeout(seconds, method="thread", func_only=True)
            for item in attempts:
                item.add_marker(marker, append=False)


def _fixture_agent(choice: Choice, request: pytest.FixtureRequest) -> Agent:
    with WATCH.agent_running(__name__):
        function = request.getfixturevalue(choice.spec)
    return PythonAgent(function, choice)


def _skip_if_ended(attempt: RunningAttempt) -> None:
    """Skipping is the only way to leave out a phase. The report is rewritten afterwards."""
    if attempt.ended:
        pytest.skip("finished in an earlier command")


def _fixture_files(name: str, items: list[pytest.Item]) -> set[Path]:
    """Where the fixture of this name is defined, if the agent is one."""
    manager = items[0].session._fixturemanager  # pytest has no public way to ask.
    found = [manager.getfixturedefs(name, item) for item in {item.parent: item for item in items}.values()]
    if not all(found):
        return set()
    functions = (inspect.unwrap(definitions[-1].func) for definitions in found if definitions)
    return {Path(inspect.getfile(function)) for function in functions}
