"""Whether checking an answer takes a built project, and whether a container can hold it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import InputError
from ..models.schemas import TEXT, object_of
from .issue import GitHubIssue, Json
from .questions import Question, Questioner


@dataclass(frozen=True)
class Category:
    #: The label and the folder's name are those of the original pipeline.
    label: str
    folder: str


READING = Category("Does not need build environment", "no_need_docker")
CONTAINER = Category("Can be dockerized without any issue", "need_docker")
BEYOND = Category("Requires build environment but hard to be dockerized", "need_docker_but_cannot")
_CATEGORIES = {"reading": READING, "container": CONTAINER, "beyond": BEYOND}

_QUESTION = Question(
    "classify",
    """What would it take to check an answer to this GitHub issue? Give your reasoning briefly, then one category.

- reading: an expert can tell from the answer and the source. Choose this unless something really has to run.
- container: the project has to be built or run, and an ordinary Linux container is enough.
- beyond: it has to run, and needs more than that: a GPU or a device, another operating system, an account or a remote \
service, a paid licence, exact timing, or several people.""",
    object_of(reasoning=TEXT, category={"type": "string", "enum": list(_CATEGORIES)}),
)


def category_of(issue: GitHubIssue) -> Category | None:
    label = (issue.fields.get("_classification") or {}).get("category")
    found = next((each for each in _CATEGORIES.values() if each.label == label), None)
    if label and not found:
        known = ", ".join(repr(each.label) for each in _CATEGORIES.values())
        raise InputError(f"{issue.file}: {issue.name} has the category {label!r}. Use one of {known}.")
    return found


def classify(issue: GitHubIssue, questioner: Questioner) -> GitHubIssue:
    if not (category := category_of(issue)):
        answer = questioner.ask(_QUESTION, issue, {**issue.question(), "opened": issue.fields["created_at"]})
        category = _CATEGORIES[answer.data["category"]]
        issue = issue.having(
            _classification={"category": category.label, "timestamp": answer.time, "model": answer.model}
        )
    folders = {each.folder for each in _CATEGORIES.values()}
    return replace(issue, file=Path(category.folder, *(part for part in issue.file.parts if part not in folders)))


def summary(issues: Sequence[GitHubIssue]) -> Json:
    found = Counter(map(category_of, issues))
    counts = {each.label: found[each] for each in _CATEGORIES.values()}
    percentages = {label: round(100 * number / max(len(issues), 1), 2) for label, number in counts.items()}
    return {"total": len(issues), "counts": counts, "percentages": percentages}
