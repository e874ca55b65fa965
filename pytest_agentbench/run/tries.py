"""One try of an agent at a task: its answer, or whose fault it is that there is none."""

from dataclasses import dataclass, replace

from ..agents.base import Agent, Request
from ..agents.blame import cause_of, outside_fault, starved
from ..agents.deadline import DeadlinePassed
from ..benchmarks.abilities import (
    ChecksReadiness,
    Converses,
    DetectsLeaks,
    GradesInWorkspace,
    HasOfficialFiles,
    ability,
)
from ..benchmarks.context import AttemptInProgress
from ..core.attempt import FLAGGED, Answer, Leak, Trajectory
from ..core.errors import InfrastructureError, OverLimit, Unrun
from ..core.rules import Rules
from .conversation import converse
from .tracebacks import describe

_SHOWN_LEAKS = 5


@dataclass(frozen=True)
class Try:
    #: None if the harness or a provider failed, the budget ran out, or the run was interrupted.
    answer: Answer | None
    #: The cause of that, or else what the agent raised.
    raised: BaseException | None
    trajectory: Trajectory
    leaks: list[Leak]


def make_try(
    agent: Agent,
    request: Request,
    attempt: AttemptInProgress,
    rules: Rules,
    session_exits: tuple[type[BaseException], ...],
) -> Try:
    """Call the agent once. Of all that it may raise, only ``session_exits`` get through."""
    raised = None
    try:
        answer = _answer(agent, request, attempt)
    except session_exits:
        raise
    except BaseException as error:
        answer, raised = Answer(failure=_failure(error, request), cause=cause_of(error)), error
    trajectory = agent.stored_trajectory(request.slot) or request.transcript.trajectory(answer.text)
    if fault := _not_the_agents_fault(raised, request):
        return Try(None, fault, trajectory, [])

    limit = _limit_met(raised, request)
    if ability(attempt.benchmark, GradesInWorkspace):
        answer = _however_it_ended(answer, limit, request)
    elif limit:
        may_grade = rules.grades_at_limit and not ability(attempt.benchmark, Converses)
        try:
            answer = _at_limit(limit, answer, request, may_grade=may_grade)
        except InfrastructureError as error:
            return Try(None, error, trajectory, [])
    detector, official = ability(attempt.benchmark, DetectsLeaks), ability(attempt.benchmark, HasOfficialFiles)
    leaks = detector.leaks(request.task, trajectory) if detector else []
    if leaks:
        evidence = "\n".join(f"  {leak['scope']}: {leak['snippet']}" for leak in leaks[:_SHOWN_LEAKS])
        failure = f"{FLAGGED}: the trajectory names {leaks[0]['match']!r}, which the agent was not told\n\n{evidence}"
        answer = replace(answer, failure=failure, cause="leakage")
    details = answer.details | (official.answer_details(request.task) if official else {})
    return Try(replace(answer, details=details), raised, trajectory, leaks)


def _answer(agent: Agent, request: Request, attempt: AttemptInProgress) -> Answer:
    if agent.varies:
        if request.meter.exhausted and not request.meter.journal.has_replies:
            return Answer(failure="the agent spent its budget for an attempt before the run was resumed", cause="limit")
        if checker := ability(attempt.benchmark, ChecksReadiness):
            checker.check_ready(request.task)
    if agent.varies and (benchmark := ability(attempt.benchmark, Converses)):
        answer = converse(benchmark, agent, request, attempt.runtime)
    else:
        answer = agent.answer(request)
    if not answer.failure and not answer.solution.strip():
        return Answer(answer.text, "", "the agent answered nothing", answer.details, cause="no_answer")
    return answer


def _limit_met(raised: BaseException | None, request: Request) -> BaseException | None:
    if isinstance(request.meter.stopped, OverLimit):  # The agent may have caught it.
        return request.meter.stopped
    return raised if raised and cause_of(raised) in ("limit", "timeout") else None


def _at_limit(limit: BaseException, answer: Answer, request: Request, *, may_grade: bool) -> Answer:
    """Take what the agent returned or had left in its workspace when it met a limit. Without that, it has failed."""
    said, cause, left = _failure(limit, request), cause_of(limit), answer
    if may_grade and answer.failure:
        if request.handle:
            request.handle.dismiss_agent(limit)  # Its threads may still be at work.
        left = request.collect(None)
    if may_grade and not left.failure and left.solution.strip():
        return replace(left, limit=said.partition("\n")[0], cause=cause)
    return replace(answer, failure=said, cause=cause)


def _however_it_ended(answer: Answer, limit: BaseException | None, request: Request) -> Answer:
    """Make an answer that is graded even if the agent failed. Only its workspace counts, so it need not reply."""
    if limit:
        return replace(answer, failure=None, limit=_failure(limit, request).partition("\n")[0], cause=cause_of(limit))
    if answer.cause == "no_answer":
        return replace(answer, failure=None, cause=None)
    return replace(answer, failure=None, limit=answer.failure)


def _failure(error: BaseException, request: Request) -> str:
    if isinstance(error, DeadlinePassed):
        return f"the agent timed out after {request.timeout:g} s"
    return str(error) if isinstance(error, OverLimit) else f"the agent raised {describe(error)}"


def _not_the_agents_fault(raised: BaseException | None, request: Request) -> BaseException | None:
    if isinstance(raised, KeyboardInterrupt):
        return raised
    if isinstance(request.meter.stopped, Unrun | InfrastructureError):
        return request.meter.stopped
    if isinstance(raised, Unrun):
        return raised
    if isinstance(raised, DeadlinePassed):
        if not starved(raised, request.meter, request.timeout):
            return None
        return InfrastructureError(
            f"The agent's {request.timeout:g} s ran out while its provider kept it waiting. "
            "Resume the run later, or with a higher --agentbench-timeout."
        )
    if request.handle and request.handle.fault:
        return request.handle.fault
    return outside_fault(raised) if raised else None
