"""One attempt, from its set-up to its one status."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import pytest

from ..agents.base import Agent, Request, Traits
from ..agents.inputs import AgentInputs
from ..core.agent import BenchAgent
from ..core.attempt import Answer, Attempt, Grade, Status
from ..core.benchmark import Context
from ..core.errors import AttemptFailed, InfrastructureError, InputError, Unrun
from ..core.task import Task
from ..core.transcript import Transcript
from ..core.usage import Call, Usage
from ..core.workspace import Workspace
from ..host.interruption import Interruption
from ..host.secrets import redact
from ..models.meter import Meter
from ..sandbox.runtime import Runtime
from ..sandbox.workspace import WorkspaceHandle
from .asking import Try, ask
from .conversing import Conversing
from .link import Link
from .planned import Planned
from .presentation import describe
from .settings import Settings

# In seconds. An answer that came sooner is cheaper to ask for again, after a power cut, than to force onto the disk.
_WORTH_A_SYNC = 0.02


@dataclasses.dataclass(frozen=True)
class _BenchAgent:
    _solve: Callable[[Task, Workspace], Answer]

    def solve(self, task: Task, workspace: Workspace) -> Answer:
        __tracebackhide__ = True
        return self._solve(task, workspace)


class _Spending:
    def __init__(self, store: Callable[..., Any]) -> None:
        self._store = store

    def take_turn(self) -> Any:
        return self._store("take_turn")

    def refusal(self) -> Any:
        return self._store("no_more_calls")

    def retried(self) -> None:
        self._store("retried")

    def halt(self, message: str) -> None:
        self._store("halt", message=message)


class RunningAttempt:
    def __init__(
        self,
        planned: Planned,
        session: pytest.Session,
        link: Link,
        runtime: Runtime,
        agent: Callable[[pytest.FixtureRequest], Agent],
        settings: Settings,
        traits: Traits,
        inputs: AgentInputs,
        interruption: Interruption,
    ) -> None:
        self.planned = planned
        self.answer: Answer | None = None
        self.ended: Attempt | None = None
        self._session = session
        self._link = link
        self._runtime = runtime
        self._agent = agent
        self._settings = settings
        self._traits = traits
        self._inputs = inputs
        self._signals = interruption
        self.failed_subtest: BaseException | None = None
        self._meter = Meter(
            _Spending(self._store), self._book, run_capped=bool(settings.budget), attempt_cap=settings.attempt_budget
        )
        self._paid_before = Usage()
        self._retries = 0
        self._handle: WorkspaceHandle | None = None
        self._grade: Grade | None = None
        self._asked = False
        #: Why the agent could not be heard, which no test may turn into a pass or a failure.
        self._interruption: BaseException | None = None
        self._started = time.monotonic()

    def recall(self) -> None:
        stored = self._store("recall", slot=self.planned.slot, answer_file=self.planned.benchmark.answer_file)
        self._retries = stored["retries"]
        self.ended = stored["attempt"] and Attempt.from_json(stored["attempt"])
        self.answer = stored["answer"] and Answer._from_json(stored["answer"])
        self._paid_before = Usage(**stored["usage"])
        self._meter.carry_over(self._paid_before)
        if self.answer and not self.ended:
            self.answer = self.answer._restored()
        if stored["no_more_calls"] and self._traits.varies and not (self.ended or self.answer):
            self.ended = stored["error"] and Attempt.from_json(stored["error"])  # It cannot be tried again.
            pytest.skip(stored["no_more_calls"])

    def agent(self, request: pytest.FixtureRequest) -> BenchAgent:
        try:
            agent = self._agent(request)
        except InputError as error:  # A fixture's value cannot be checked any earlier.
            self._link.call("refuse", message=str(error))
            self._session.shouldstop = "the agent cannot be used"
            raise
        return _BenchAgent(lambda task, workspace: self._solve(agent, task, workspace))

    @contextmanager
    def workspace(self, fixture: str) -> Iterator[Workspace]:
        benchmark = self.planned.benchmark
        if fixture != benchmark.workspace_fixture:
            raise InputError(f"The workspace of {benchmark.name} is {benchmark.workspace_fixture}, not {fixture}.")
        workspace = benchmark.workspace(self.planned.task, self._runtime)
        with closing(workspace._handle) as handle:
            if self._traits.needs_workspace and self.answer is None:
                handle.prepare()  # Here, where neither the agent's time nor its money is spent.
            handle.longest_command = self.planned.rules.longest_command or math.inf
            self._handle, self._started = handle, time.monotonic()
            yield workspace

    def end(self, error: BaseException | None, *, in_setup: bool) -> Attempt:
        """Settle the status, given what the test or its fixtures raised, and store it."""
        if self.ended is None:
            self._signals.check()
            try:
                self.ended = self._judge(error or self.failed_subtest, in_setup)
            except Exception as fault:
                self.ended = self._outcome("error", describe(fault))
            self._signals.check()
            try:
                files = redact(self.planned.benchmark.attempt_files(self.ended))
                if self._store("save_attempt", attempt=self.ended.to_json(), files=files):
                    self.ended = self.ended.counted()
            except InfrastructureError as fault:
                self.ended = self._outcome("error", describe(fault))
        return self.ended

    def _solve(self, agent: Agent, task: Task, workspace: Workspace) -> Answer:
        __tracebackhide__ = True
        if self._asked or not isinstance(task, Task) or task.id != self.planned.task.id:
            raise InputError(
                "A test calls bench_agent.solve(bench_task, workspace) once. Use --agentbench-attempts for more."
            )
        self._asked = True
        raised = None
        while self.answer is None:
            try:
                self.answer, raised = self._try(agent, workspace)
            except (Exception, Unrun) as error:
                self._interruption = error
                raise
        if self.answer.failure:
            # With the agent's own frames, --pdb stops where it raised.
            raise AttemptFailed(self.answer.failure).with_traceback(raised.__traceback__ if raised else None)
        if self._handle:  # The same for the test whether the answer was left, returned or recalled.
            self._handle.stage(self.planned.benchmark.answer_file, self.answer.solution)
        return dataclasses.replace(self.answer, _on_grade=self._set_grade, _context=self._context())

    def _try(self, agent: Agent, workspace: Workspace) -> tuple[Answer | None, BaseException | None]:
        """Call the agent once, and store what came of it. The answer is None if it was discarded."""
        planned, handle, meter = self.planned, self._handle, self._meter
        problem = planned.task.problem
        transcript = Transcript(problem.messages)
        meter.begin_try(self._traits.limit_under(planned.rules))
        if handle:
            handle.hand_over(transcript, agent.programs)
        benchmark, timeout = planned.benchmark, self._settings.timeout
        request = Request(
            benchmark, planned.task, problem, planned.number, workspace, handle, timeout, meter, transcript
        )
        started = time.monotonic()
        if not agent.varies:
            result = ask(agent, request)
        elif meter.exhausted:
            spent = Answer(failure="the agent spent its budget for an attempt before the run was resumed")
            result = Try(spent, None, transcript.trajectory(), [])
        else:
            result = ask(Conversing(agent, self._context()), request)
        if self._signals.happened:
            result = dataclasses.replace(result, answer=None, raised=KeyboardInterrupt())
        if (refusal := self._note_findings(result)) and not self._signals.happened:
            self._session.shouldstop = "the agent has changed"
            result = dataclasses.replace(result, answer=None, raised=Unrun(refusal))
        if isinstance(result.raised, Unrun) and not agent.varies:
            raise result.raised
        may_retry = agent.varies and self._retries < planned.rules.retries and not meter.exhausted
        discard = bool(result.answer and result.answer.failure) and may_retry
        self._store(
            "save_try",
            slot=planned.slot,
            answer=result.answer._concealed(self._is_public)._to_json() if result.answer else None,
            trajectory=redact(result.trajectory),
            answer_file=planned.benchmark.answer_file,
            leaks=redact(result.leaks),
            discard=discard,
            costly=bool(meter.usage.calls) or time.monotonic() - started > _WORTH_A_SYNC,
        )
        if result.answer is None:
            assert result.raised
            if isinstance(result.raised, Unrun | KeyboardInterrupt):
                raise result.raised
            raise InfrastructureError(describe(result.raised)) from result.raised
        self._retries += discard
        return None if discard else result.answer, result.raised

    def _note_findings(self, result: Try) -> str | None:
        """Tell the controller what a Python agent read and called. It objects if that is another agent's doing."""
        inputs, models = self._inputs.news(), sorted(self._meter.models) if self._traits.modules else []
        if not (inputs or models):
            return None
        answered = bool(result.answer and not result.answer.failure)
        refusal: str | None = self._store("note_findings", inputs=inputs, models=models, answered=answered)
        return refusal

    def _is_public(self, value: str) -> bool:
        """Whether the task itself holds a text that looks like a secret. A right answer may need it."""
        task, reference = self.planned.task, None
        with suppress(Exception):
            reference = self.planned.benchmark.reference(task)
        return value in task.prompt or value in (
            reference.solution if isinstance(reference, Answer) else reference or ""
        )

    def _context(self) -> Context:
        return Context(self.planned.benchmark, self._runtime, self._meter, self._handle)

    def _set_grade(self, grade: Grade) -> None:
        self._grade = grade

    def _judge(self, error: BaseException | None, in_setup: bool) -> Attempt:
        error = self._interruption or error
        if self._asked and self.answer and self.answer.failure:
            error = AttemptFailed(self.answer.failure)
        if isinstance(error, Unrun | pytest.skip.Exception):
            return self._outcome("unrun", str(error))
        if error and (in_setup or not isinstance(error, AssertionError | pytest.fail.Exception)):
            return self._outcome("error", describe(error))
        if not self._asked:
            mistake = "The test never called bench_agent.solve(bench_task, workspace), so it says nothing of the agent."
            return self._outcome("error", f"{mistake}\n\n{describe(error)}" if error else mistake)
        if error is None:
            return self._outcome("passed", score=self._grade.score if self._grade else 1.0)
        if not isinstance(error, AttemptFailed):  # The test's own check overrules any grade.
            return self._outcome("failed", describe(error), score=0.0)
        explanation = describe(error)
        try:
            if fault := self.planned.benchmark.reference_fault(self.planned.task, self._runtime):
                return self._outcome("excluded", f"the reference solution fails here too: {fault}\n\n{error}")
        except Exception as trouble:  # Only failures come here, so an error would take only failures out of the score.
            explanation += f"\n\nThe reference solution could not be checked: {describe(trouble)}"
        return self._outcome("failed", explanation, score=self._grade.score if self._grade else 0.0)

    def _outcome(self, status: Status, explanation: str = "", score: float | None = None) -> Attempt:
        seconds = round(time.monotonic() - self._started, 3)
        usage = self._paid_before + self._meter.usage
        paid = usage if usage.calls else None
        answered = bool(self.answer and not self.answer.failure) or not self._asked
        facets = self.planned.benchmark.facets(self.planned.task)
        grade = self._grade and Grade(self._grade.score, redact(self._grade.details))
        return Attempt(
            self.planned.slot, status, score, redact(explanation), grade, seconds, paid, self._retries, answered, facets
        )

    def _book(self, call: Call) -> Any:
        return self._store("charge", slot=self.planned.slot, role=call.role, model=call.model, usage=vars(call.usage))

    def _store(self, method: str, **arguments: object) -> Any:
        try:
            return self._link.call(method, **arguments)
        except InfrastructureError as error:
            self._session.shouldstop = str(error)  # Any further answer would be paid for and lost.
            raise
