"""Follows a run as its attempts end, and says when the gate's verdict is known.

The verdict itself is always ``gate``'s. This module only finds the first tasks of the order on which ``gate`` gives
one, and the summary records how many those are.
"""

from collections import defaultdict
from collections.abc import Iterable

from ..core.attempt import Attempt, Slot
from ..results.store import StoredRun
from ..results.summary_format import Baseline, BaselineBenchmark, BaselineTask, EarlyStopping, VerdictName
from .completion import TaskKey
from .order import task_order
from .sequential import crossings
from .settings import GateSettings
from .significance import drops_of
from .verdict import verdict_so_far


class _Course:
    """How far one benchmark has come."""

    def __init__(self, run: StoredRun, name: str, seed: str) -> None:
        plan = run.manifest.benchmarks[name]
        self.slots: dict[str, list[Slot]] = defaultdict(list)
        for slot in run.slots(name):
            self.slots[slot.task].append(slot)
        self.order = task_order(seed, name, self.slots)
        tasks = {
            task: _entry(plan.hashes[task], [Attempt(slot, "unrun") for slot in self.slots[task]])
            for task in self.order
        }
        #: What a summary would say of it, if only the first ``finished`` tasks of the order had been run.
        self.figures = BaselineBenchmark(metric=plan.metric, grading=plan.grading, tasks=tasks)
        self.finished = self.unanswered = 0
        #: The drop at each of those tasks that has a pair.
        self.drops: list[float] = []
        self.verdict: VerdictName | None = None


class EarlyStop:
    def __init__(self, run: StoredRun, baseline: Baseline, settings: GateSettings, skipped: Iterable[TaskKey]) -> None:
        """``skipped`` are the tasks that an earlier command skipped on purpose."""
        assert run.manifest.seed
        self.skipped = set(skipped)
        self._run = run
        self._baseline = baseline
        self._settings = settings
        self._seed = run.manifest.seed
        courses = {name: _Course(run, name, self._seed) for name in run.manifest.benchmarks}
        self._courses = {name: course for name, course in courses.items() if course.order}
        self._pending = set(run.manifest.selected())
        self._refused: set[Slot] = set()

    def note_ended(self, slots: Iterable[Slot]) -> None:
        """Take in attempts that this command will not try again, and every task of the order that they complete."""
        self._pending.difference_update(slots)
        for name, course in self._courses.items():
            while not self._is_settled(name) and self._pending.isdisjoint(course.slots[course.order[course.finished]]):
                self._take_next_task(name, course)

    def note_skipped(self, slot: Slot) -> None:
        """Take in an attempt that ended unrun although the budget allowed it."""
        if slot not in self._refused:
            self.skipped.add(slot[:2])

    def refuses(self, slot: Slot) -> bool:
        """Say whether an attempt that is about to call the agent is needless, and remember it if so."""
        if needless := self._is_settled(slot.benchmark):
            self._refused.add(slot)
        return needless

    def record(self) -> EarlyStopping | None:
        """Say which tasks the gate is to judge. Return None if the run ended before its verdict was known.

        Those tasks do not depend on how far the other workers had come, so that the verdict does not either.
        """
        if not all(map(self._is_settled, self._courses)):
            return None
        record: EarlyStopping = {"seed": self._seed, "judged": {}, "left": {}, "skipped": {}}
        for name, course in self._courses.items():
            if beyond := course.order[course.finished :]:
                record["judged"][name] = course.finished
            if left := sum(self._is_left_out(slot) for task in beyond for slot in course.slots[task]):
                record["left"][name] = left
            unrun = {slot.task for slots in course.slots.values() for slot in slots if self._is_skipped(slot)}
            if unrun:
                record["skipped"][name] = sorted(unrun)
        return record

    def _is_settled(self, benchmark: str) -> bool:
        """Say whether further attempts at this benchmark could not change the run's verdict."""
        verdicts = {name: course.verdict for name, course in self._courses.items()}
        return verdicts[benchmark] is not None or "regressed" in verdicts.values()

    def _attempt(self, slot: Slot) -> Attempt:
        return self._run.attempt(slot) or Attempt(slot, "unrun")

    def _is_skipped(self, slot: Slot) -> bool:
        return slot[:2] in self.skipped and self._attempt(slot).status == "unrun"

    def _is_left_out(self, slot: Slot) -> bool:
        """Say whether a run that did not stop would have made this attempt, or tried it again after an error."""
        status = self._attempt(slot).status
        if status == "error":
            return slot in self._refused
        return status == "unrun" and slot[:2] not in self.skipped

    def _take_next_task(self, name: str, course: _Course) -> None:
        task, tasks = course.order[course.finished], course.figures["tasks"]
        attempts = [self._attempt(slot) for slot in course.slots[task]]
        new = tasks[task] = _entry(tasks[task]["hash"], attempts)
        course.finished += 1
        course.unanswered += sum(each.status == "failed" and not each.answered for each in attempts)
        course.figures["unanswered"] = course.unanswered
        before = self._baseline["benchmarks"].get(name)
        old = before["tasks"].get(task) if before else None
        if old and old["scores"] and new["scores"] and old["hash"] == new["hash"]:
            course.drops += drops_of([(old["scores"], new["scores"])])

        complete = course.finished == len(course.order)
        if complete or self._has_crossed(course):
            judged = None if complete else course.order[: course.finished]
            verdict = verdict_so_far(before, course.figures, judged, len(self._courses), self._settings)
            if complete or verdict in ("ok", "regressed"):
                course.verdict = verdict

    def _has_crossed(self, course: _Course) -> bool:
        """Make the quick check that spares most calls of the gate, whose other rules can only hold a verdict back."""
        boundaries = crossings(course.drops, self._settings.margin / 100, len(self._courses))
        return any(crossed[-1:].any() for crossed in boundaries)


def _entry(digest: str, attempts: list[Attempt]) -> BaselineTask:
    scores = [each.score for each in attempts if each.score is not None]
    return {"hash": digest, "scores": scores, "statuses": [each.status for each in attempts]}
