"""One sentence on each verdict, status, cause and metric, for a reader who has not seen the manual."""

from collections.abc import Iterable

from ..benchmarks.abilities import Aggregates, ability
from ..benchmarks.catalogue import reader_of
from ..results.summary_format import AnyBenchmark, GateVerdict

STATUSES = {
    "passed": "The answer was graded, and was good enough.",
    "failed": "The agent gave no answer that was good enough.",
    "error": "The harness, a provider or the test broke, so the attempt is not in the score.",
    "excluded": "The task's own reference solution fails here too, so the attempt is not in the score.",
    "unrun": "The attempt was skipped, or the run ended before it, so it is not in the score.",
}
CAUSES = {
    "wrong_result": "The answer was graded and fell short.",
    "failed_import": "The solution imports something that is not there.",
    "invalid_answer": "The answer does not parse, apply or build.",
    "no_answer": "The agent gave nothing, or a reply that holds no answer.",
    "refusal": "The model declined the task, or its provider's filter stopped it.",
    "timeout": "The agent ran out of time, or its solution did under the tests.",
    "limit": "The agent or its solution met a limit, such as on cost, steps or memory.",
    "exception": "The agent raised, or its program exited with an error.",
    "leakage": "The trajectory shows that the agent knew the task, or looked it up.",
    "unrecorded": "An earlier release stored the failure, without its cause.",
}
_VERDICTS = {
    "ok": "Ok means that there is no drop beyond chance, and that a drop of more than {margin:g} points is ruled out.",
    "inconclusive": "Inconclusive means that there is no drop beyond chance, but too few attempts have a score to "
    "be sure that the agent is as good as before.",
    "invalid": "Invalid means that the two runs allow no fair comparison, so this says nothing about the agent.",
    "regressed": "Regressed means that the agent does worse than chance explains, fails every task, or "
    "misses a limit on its score or its cost.",
}


def verdict_meaning(gate: GateVerdict) -> str:
    meaning = _VERDICTS[gate["verdict"]].format(margin=gate["settings"]["margin"])
    return f"The gate compares this run, task by task, with an earlier one: the baseline. {meaning}"


def metric_meanings(benchmark: str, figures: AnyBenchmark, further: Iterable[str] = ()) -> dict[str, str]:
    """Explain the score, and each further metric that the benchmark has a sentence for."""
    whole = all(score in (0, 1) for task in figures["tasks"].values() for score in task["scores"])
    found = {
        figures["metric"]: "The share of tasks that the agent solves in one attempt."
        if whole
        else "The mean score of a task, where each is graded from 0 to 100%."
    }
    if source := ability(reader_of(benchmark), Aggregates):
        found |= {name: text for name in [*found, *further] if (text := source.meaning(name))}
    return found
