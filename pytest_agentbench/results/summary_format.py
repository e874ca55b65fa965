"""The format of ``summary.json``, of a baseline, and of the gate's verdict.

A ``Summary`` is what a run writes. A ``Baseline`` is the part of it that the gate reads, which is all that a file made
by hand needs. Scores and drops are from 0 to 1, and costs are in US dollars.
"""

from typing import Annotated, Any, Literal

from annotated_types import Ge, Interval, Len, Predicate
from typing_extensions import NotRequired, TypedDict

from ..core.attempt import Status
from .agent_record import AgentRecord

Score = Annotated[float, Interval(ge=0, le=1)]
ScoreInterval = Annotated[list[Score], Len(2, 2), Predicate(lambda ends: ends[0] <= ends[1])]
#: A cost or a count. The upper limit keeps out infinity, and numbers whose sum would overflow.
Amount = Annotated[float, Interval(ge=0, le=1e12)]
Count = Annotated[int, Ge(0)]

# The gate's verdict. docs/gate.md explains each key.

VerdictName = Literal["ok", "inconclusive", "invalid", "regressed"]


class Comparison(TypedDict):
    """The figures that the gate measures over the paired tasks of one benchmark."""

    baseline_score: float
    baseline_interval: list[float]
    candidate_score: float
    difference: float
    p: float
    adjusted_p: float
    bound: float
    detectable_drop: float | None
    baseline_cost: float | None
    candidate_cost: float | None
    cost_growth: float | None
    lost: list[str]
    gained: list[str]


class LargerRun(TypedDict):
    """Two ways to a run that would tell what this one cannot. None stands for no size that is within reach."""

    more_tasks: int | None
    #: The factor by which the attempts of both sides would have to grow, on the same tasks.
    times_the_attempts: int | None


class Judgement(TypedDict):
    """What the gate says of every benchmark, whether or not the two runs could be compared."""

    verdict: VerdictName
    reasons: list[str]
    notes: list[str]
    metric: str
    pairs: int
    unpaired: dict[str, int]
    excluded: int
    # Older summaries lack the remaining keys.
    missing: NotRequired[dict[str, int]]
    left_out: NotRequired[int]
    improved: NotRequired[bool]
    #: The scored attempts at the paired tasks, and the failed ones among them by cause.
    attempts: NotRequired[int]
    baseline_attempts: NotRequired[int]
    causes: NotRequired[dict[str, int]]
    baseline_causes: NotRequired[dict[str, int]]
    #: These are None unless the run is too small to reach a verdict, or to show that its rise is more than chance.
    to_settle: NotRequired[LargerRun | None]
    to_show_rise: NotRequired[LargerRun | None]


class ComparedBenchmark(Judgement, Comparison):
    pass


class UncomparedBenchmark(Judgement):
    """A benchmark that could not be compared has the keys of a ``Comparison``, with no figures in them."""

    baseline_score: None
    baseline_interval: None
    candidate_score: None
    difference: None
    p: None
    adjusted_p: None
    bound: None
    detectable_drop: None
    baseline_cost: None
    candidate_cost: None
    cost_growth: None
    lost: list[str]
    gained: list[str]


#: Testing ``p`` for None tells the two apart.
BenchmarkVerdict = ComparedBenchmark | UncomparedBenchmark


class GateSettingsRecord(TypedDict):
    margin: float
    strict: bool
    max_unpaired: float
    min_score: float | None
    max_cost_growth: float | None


class Savings(TypedDict):
    """What a run saved by stopping early."""

    attempts_made: int
    attempts_left: int
    #: About what the agent would have spent on the attempts that were left, or None if that is unknown.
    cost: float | None


class GateVerdict(TypedDict):
    verdict: VerdictName
    passed: bool
    settings: GateSettingsRecord
    benchmarks: dict[str, BenchmarkVerdict]
    #: The benchmarks that only the baseline has.
    not_run: list[str]
    # Older summaries lack these three.
    improved: NotRequired[bool]
    stopped_early: NotRequired[bool]
    savings: NotRequired[Savings | None]


# The summary that a run writes.


class UsageTotals(TypedDict):
    calls: int
    input_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    output_tokens: int
    reasoning_tokens: int
    cost: float | None


class UsageSummary(UsageTotals):
    roles: dict[str, UsageTotals]


class TaskUsage(TypedDict, total=False):
    """What one role used on one task. Zeros are left out, to keep the file small."""

    calls: int
    input_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    output_tokens: int
    reasoning_tokens: int
    cost: float | None


class TaskSummary(TypedDict):
    #: The score of each attempt that passed or failed, in the order of ``statuses``.
    scores: list[float]
    statuses: list[Status]
    hash: str
    #: The agent's cost over all attempts, or None if it is unknown.
    cost: float | None
    #: A hash of its answers, by which a baseline's run is recognised. Older summaries lack it.
    answers: NotRequired[str]
    # The remaining keys are the task's part in the benchmark's figures, from which those are worked out again when a
    # run is added to a baseline. A key is left out if it is zero, or if it follows from the scores.
    causes: NotRequired[dict[str, int]]
    unanswered: NotRequired[int]
    retries: NotRequired[int]
    usage: NotRequired[dict[str, TaskUsage]]
    metrics: NotRequired[dict[str, float]]
    official: NotRequired[dict[str, float]]


def _has_score_for_each_graded_attempt(task: TaskSummary) -> bool:
    return len(task["scores"]) == sum(status in ("passed", "failed") for status in task["statuses"])


class DataSummary(TypedDict):
    """The hash and the number of all of a benchmark's tasks, selected or not."""

    hash: str
    tasks: int


class BenchmarkSummary(TypedDict):
    metric: str
    score: float | None
    interval: list[float] | None
    metrics: dict[str, float]
    official: dict[str, float]
    details: dict[str, Any]
    #: The number of attempts with each status.
    counts: dict[str, int]
    #: The number of failed attempts by cause. Older summaries lack it.
    causes: NotRequired[dict[str, int]]
    # These three are None only in a baseline that was added to, if its older tasks did not record their part.
    unanswered: int | None
    retries: int | None
    usage: UsageSummary | None
    data: DataSummary
    grading: dict[str, Any]
    caveats: list[str]
    tasks: dict[str, Annotated[TaskSummary, Predicate(_has_score_for_each_graded_attempt)]]


class EarlyStopping(TypedDict):
    """What the gate must know of a run that was allowed to stop early."""

    #: The seed of the order of its tasks.
    seed: str
    #: For each benchmark that was settled before its last task, how many tasks of that order the gate judges.
    judged: dict[str, Count]
    #: For each benchmark that did stop early, how many attempts it left out for that reason.
    left: dict[str, Count]
    #: The tasks at which an attempt is unrun because its test skipped it, by benchmark.
    skipped: dict[str, list[str]]


class Stop(TypedDict):
    """Why a command left its run unfinished."""

    reason: str
    #: If the budget is spent, one that should be enough, or 0 if there is nothing to estimate that from.
    budget: Amount | None


class OtherFailure(TypedDict):
    """Something that failed the command, and is neither an attempt nor the gate."""

    test: str
    reason: str


class Summary(TypedDict):
    format: int
    agent: AgentRecord
    platform: dict[str, str]
    benchmarks: dict[str, BenchmarkSummary]
    #: This is None if the usage of any benchmark is.
    usage: UsageSummary | None
    gate: GateVerdict | None
    #: Whether the run came to its end. Older summaries do not say.
    finished: NotRequired[bool]
    early_stopping: NotRequired[EarlyStopping]
    #: Only a shard has these. It cannot be gated, so it keeps them for the merge.
    gate_settings: NotRequired[GateSettingsRecord]
    # These two are present only if there is something to tell.
    stopped: NotRequired[Stop]
    other_failures: NotRequired[list[OtherFailure]]


# The part of a summary that the gate reads. Any other keys of the file are kept.


class BaselineTask(TypedDict):
    scores: list[Score]
    hash: str
    cost: NotRequired[Amount | None]
    statuses: NotRequired[list[Status] | None]
    causes: NotRequired[dict[str, Count] | None]


class BaselineBenchmark(TypedDict):
    metric: str
    score: NotRequired[Score | None]
    interval: NotRequired[ScoreInterval | None]
    counts: NotRequired[dict[str, Amount] | None]
    #: This is only compared with a count, so a file may hold anything here.
    unanswered: NotRequired[object]
    grading: NotRequired[dict[str, Any] | None]
    tasks: dict[str, BaselineTask]


class Baseline(TypedDict):
    finished: NotRequired[bool | None]
    early_stopping: NotRequired[EarlyStopping]
    #: A file may hold anything here. Only saving reads it, after asking ``is_record``.
    agent: NotRequired[Any]
    benchmarks: dict[str, BaselineBenchmark]


# Either side of the gate may be a run's own summary, or a file that a user brought.
AnySummary = Summary | Baseline
AnyBenchmark = BenchmarkSummary | BaselineBenchmark
AnyTask = TaskSummary | BaselineTask
