"""One attempt, from top to bottom.

A test, built-in or the user's own, drives the steps in this order:

1. ``recall`` what earlier commands stored.
2. ``open_workspace``, which is the workspace fixture.
3. ``solve``: let the agent work, collect its answer, and store that.
4. ``grade`` the answer, which an assertion asks for.
5. ``finish``: settle the status, and store the outcome.
"""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial

from ..agents.base import Agent, Request
from ..benchmarks.abilities import GradesInWorkspace, HasImages, HasOfficialFiles, ability
from ..benchmarks.answers import collect_answer, solution_of
from ..benchmarks.grading import grade_in, grade_solution, open_workspace, reference_fault, reference_of
from ..core.attempt import Answer, Attempt, Grade
from ..core.errors import AttemptFailed, InfrastructureError, InputError, OverLimit, Unrun
from ..core.task import Task
from ..core.transcript import Transcript
from ..core.usage import UNNAMED_MODEL
from ..core.workspace import Workspace
from ..host.secrets import conceal_answer, redact, restore_answer
from ..models.journal import Journal
from ..models.meter import Meter
from ..results.agent_record import Findings
from ..results.store import StoredTry
from ..sandbox.workspace import SandboxedWorkspace, WorkspaceHandle
from .coordination import EarlierWork
from .plan import PlannedAttempt
from .preparation import Harness
from .status import History, Settlement, settle
from .tracebacks import describe
from .tries import Try, make_try

# After a power cut, an answer that took fewer seconds is cheaper to ask for again than to have forced onto the disk.
_WORTH_A_SYNC = 0.02


class RunningAttempt:
    def __init__(self, planned: PlannedAttempt, harness: Harness) -> None:
        self.planned = planned
        self.benchmark = planned.chosen.benchmark
        self.runtime = harness.runtime
        self.meter = Meter(
            harness.coordinator,
            partial(harness.coordinator.charge, planned.slot),
            Journal(partial(harness.coordinator.delete_reply, planned.slot)),
            run_capped=bool(harness.options.budget),
            attempt_cap=harness.options.attempt_budget,
            paced=bool(harness.options.rpm),
        )
        self.handle: WorkspaceHandle | None = None
        self.answer: Answer | None = None
        self.outcome: Attempt | None = None
        #: Whether the outcome is that of an earlier command.
        self.was_recalled = False
        #: Why this process should start no further attempt.
        self.stops_run: str | None = None
        self._harness = harness
        self._coordinator = harness.coordinator
        self._is_graded_in_workspace = bool(ability(self.benchmark, GradesInWorkspace))
        self._workspace: SandboxedWorkspace | None = None
        self._history = History()
        self._retries = 0
        self._started = time.monotonic()

    def recall(self) -> None:
        """Take up what earlier commands stored. Raises ``Unrun`` if the agent is needed but may not be called."""
        earlier = self._coordinator.recall(self.planned.slot, self.benchmark.answer_file) or EarlierWork()
        self.answer, self._retries = earlier.answer, earlier.retries
        if self._is_graded_in_workspace and not (earlier.attempt and earlier.attempt.final):
            self.answer = None  # The workspace is gone. The agent works again, on the replies that it has paid for.
        self.meter.carry_over(earlier.calls)
        self.meter.journal.load(earlier.replies)
        self.meter.journal.select(self._retries)
        if earlier.attempt and earlier.attempt.final:
            self.outcome = earlier.attempt
        elif self.answer:
            self.answer = restore_answer(self.answer)
        elif refusal := earlier.needless or (self._harness.traits.varies and earlier.refusal):
            if not (earlier.attempt and earlier.attempt.status == "error"):
                raise Unrun(refusal)
            self.outcome = earlier.attempt  # It cannot be tried again, so it stays an error.
        self.was_recalled = self.outcome is not None

    @contextmanager
    def open_workspace(self) -> Iterator[Workspace]:
        workspace = open_workspace(self.benchmark, self.planned.task, self.runtime)
        with closing(workspace._handle) as handle:
            if self._harness.traits.needs_workspace and self.answer is None:
                handle.prepare()  # Build it here, where neither the agent's time nor its money is spent.
            elif (images := ability(self.benchmark, HasImages)) and self._harness.traits.may_answer(self.planned.slot):
                self.runtime.image(images.image(self.planned.task))  # Grading needs it, and a pull may take long.
            handle.longest_command = self.planned.rules.longest_command or math.inf
            handle.label = self.meter.journal.label
            self._workspace, self.handle, self._started = workspace, handle, time.monotonic()
            yield workspace

    def solve(self, agent: Agent, task: Task, workspace: Workspace) -> Answer:
        """Return the stored answer, or else get one from the agent. Raises ``AttemptFailed`` if it is unusable."""
        __tracebackhide__ = True
        if self._history.asked or not isinstance(task, Task) or task.id != self.planned.task.id:
            raise InputError(
                "A test calls bench_agent.solve(bench_task, workspace) once. Use --agentbench-attempts for more."
            )
        if self._is_graded_in_workspace and workspace is not self._workspace:
            raise InputError(f"{self.benchmark.name} grades the agent's workspace. Pass bench_workspace to solve().")
        self._history = replace(self._history, asked=True)
        raised = None
        while self.answer is None:
            try:
                self.answer, raised = self._try_once(agent, workspace)
            except (Exception, Unrun) as error:
                self._history = replace(self._history, cut_short=error)
                raise
        if self.answer.failure:
            # With the agent's own frames, --pdb stops where the agent raised.
            raise AttemptFailed(self.answer.failure).with_traceback(raised.__traceback__ if raised else None)
        if self.handle and not self._is_graded_in_workspace:
            # The test finds this file whether the answer was left, returned or recalled.
            self.handle.stage(self.benchmark.answer_file, self.answer.solution)
        return self.answer

    def grade(self, task: Task, answer: Answer) -> Grade:
        if self._is_graded_in_workspace:  # Grading changes the workspace, so it happens only once.
            grade = self._history.grade or self._grade_workspace(task, answer)
        else:
            grade = grade_solution(self.benchmark, task, solution_of(self.benchmark, task, answer), self.runtime)
        self._history = replace(self._history, grade=grade)
        return grade

    def finish(self, raised: BaseException | None, *, in_setup: bool = False) -> Attempt:
        """Settle the status, given what the test or its fixtures raised, and store the outcome."""
        self._harness.interruption.check()
        history = replace(self._history, answer=self.answer, raised=raised, in_setup=in_setup)
        settlement = settle(history)
        if settlement.check_reference:
            settlement = settle(self._with_reference_checked(history))
            self._harness.interruption.check()
        self.outcome = self._store_outcome(settlement)
        return self.outcome

    # The parts of ``solve``

    def _try_once(self, agent: Agent, workspace: Workspace) -> tuple[Answer | None, BaseException | None]:
        """Call the agent, and store what came of it. Return the answer, unless it is discarded, and what was raised."""
        started = time.monotonic()
        result = make_try(agent, self._request(agent, workspace), self, self.planned.rules, self._harness.session_exits)
        if self.handle:  # The test, or the next try, may use the workspace again.
            self.handle.dismiss_agent(None)
        if isinstance(result.raised, Unrun) and not agent.varies:
            raise result.raised
        result = self._keep_or_drop_answer(result)

        may_retry = agent.varies and self._retries < self.planned.rules.retries and not self.meter.exhausted
        discard = may_retry and bool(result.answer and result.answer.failure)
        stored = StoredTry(
            answer=conceal_answer(result.answer, self._is_public) if result.answer else None,
            trajectory=redact(result.trajectory),
            answer_file=self.benchmark.answer_file,
            leaks=redact(result.leaks),
            discard=discard,
            costly=bool(self.meter.usage.calls) or time.monotonic() - started > _WORTH_A_SYNC,
        )
        self._coordinator.save_try(self.planned.slot, stored)

        if result.answer is None:
            assert result.raised
            if isinstance(result.raised, Unrun | KeyboardInterrupt):
                raise result.raised
            raise InfrastructureError(describe(result.raised)) from result.raised
        if discard:
            self._retries += 1
            self.meter.journal.select(self._retries)
            return None, result.raised
        return result.answer, result.raised

    def _request(self, agent: Agent, workspace: Workspace) -> Request:
        """Put the meter, the workspace and the transcript in their state for a new try."""
        task = self.planned.task
        problem = task.problem
        transcript = Transcript(problem.messages)
        self.meter.begin_try(self._harness.traits.limit_under(self.planned.rules))
        if self.handle:
            self.handle.label = self.meter.journal.label
            self.handle.hand_over(transcript, agent.programs)
        return Request(
            slot=self.planned.slot,
            task=task,
            problem=problem,
            workspace=workspace,
            handle=self.handle,
            timeout=self.planned.agent_seconds(self._harness.options),
            meter=self.meter,
            transcript=transcript,
            collect=lambda returned: collect_answer(self.benchmark, task, returned, self.handle),
        )

    def _keep_or_drop_answer(self, result: Try) -> Try:
        """Report what the try showed of the agent, and drop its answer if that makes it another agent.

        The answer is also dropped if the run was interrupted meanwhile, since the agent may have caught that.
        """
        interrupted = self._harness.interruption.happened
        findings = Findings(inputs=self._harness.inputs.news())
        if self._harness.traits.modules and (models := self.meter.models - {UNNAMED_MODEL}):
            cause = self._harness.inputs.model_choice(models, self._harness.options.arguments.values())
            findings["models"] = {cause: [sorted(models)]}
        if any(findings.values()):
            answered = bool(result.answer and not result.answer.failure and not interrupted)
            self.stops_run = self._coordinator.note_findings(findings, answered)
        if interrupted:
            return replace(result, answer=None, raised=KeyboardInterrupt())
        if self.stops_run:
            return replace(result, answer=None, raised=Unrun(self.stops_run))
        return result

    def _is_public(self, value: str) -> bool:
        """Say whether the task itself holds a text that looks like a secret. A right answer may need it."""
        reference = None
        with suppress(Exception):
            reference = reference_of(self.benchmark, self.planned.task)
        return value in self.planned.task.prompt or value in (reference or "")

    # The part of ``grade``

    def _grade_workspace(self, task: Task, answer: Answer) -> Grade:
        if not (self._workspace and self.handle and self.answer):
            raise InputError(f"{self.benchmark.name} grades the agent's workspace. Call bench_agent.solve() first.")
        self.handle.dismiss_agent(OverLimit("the agent's work is over"))  # Its threads may still be running.
        try:
            return grade_in(self._workspace, self.benchmark, task, answer.solution)
        finally:
            self.handle.dismiss_agent(None)

    # The parts of ``finish``

    def _with_reference_checked(self, history: History) -> History:
        try:
            return replace(history, reference_fault=reference_fault(self.benchmark, self.planned.task, self.runtime))
        except Exception as error:
            return replace(history, reference_trouble=describe(error))

    def _store_outcome(self, settlement: Settlement) -> Attempt:
        usage, grade = self.meter.usage, self._history.grade
        crashed = self.answer and self.answer.cause == "exception" and settlement.status != "passed"
        outcome = Attempt(
            slot=self.planned.slot,
            status=settlement.status,
            score=settlement.score,
            explanation=redact(settlement.explanation),
            grade=Grade(grade.score, redact(grade.details)) if grade else None,
            seconds=round(time.monotonic() - self._started, 3),
            usage=usage if usage.calls else None,
            retries=self._retries,
            answered=bool(self.answer and not self.answer.failure and not crashed) or not self._history.asked,
            facets=self.planned.chosen.facets(self.planned.task),
            cause=settlement.cause,
        )
        official = ability(self.benchmark, HasOfficialFiles)
        files = redact(official.attempt_files(outcome)) if official else {}
        try:
            return outcome.counted() if self._coordinator.save_attempt(outcome, files) else outcome
        except InfrastructureError as error:
            self.stops_run = str(error)
            return replace(outcome, status="error", score=None, explanation=str(error))
