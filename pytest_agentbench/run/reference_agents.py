"""The two agents that prove the harness: one must pass everything, and the other nothing."""

from collections.abc import Sequence

from ..agents.base import Agent, Request
from ..benchmarks.abilities import GradesInWorkspace, ability
from ..benchmarks.grading import reference_of
from ..benchmarks.listing import ChosenBenchmark
from ..core.attempt import Answer
from ..core.errors import Unrun


class Oracle(Agent):
    varies = False

    def __init__(self, benchmarks: Sequence[ChosenBenchmark]) -> None:
        self._benchmarks = {chosen.name: chosen.benchmark for chosen in benchmarks}

    def answer(self, request: Request) -> Answer:
        benchmark = self._benchmarks[request.slot.benchmark]
        reference = reference_of(benchmark, request.task)
        if reference is None:
            raise Unrun("the task has no reference answer")
        if in_workspace := ability(benchmark, GradesInWorkspace):
            return in_workspace.apply_reference(request.task, request.workspace, request.timeout)
        return Answer(reference, reference)


class Null(Agent):
    varies = False

    def answer(self, request: Request) -> Answer:
        return Answer()
