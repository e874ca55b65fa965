"""What an answer must do to satisfy the asker. One call drafts the conditions, and another weeds them."""

from ..models.schemas import TEXT, YES_NO, list_of, object_of
from .issue import GitHubIssue, Json
from .questions import Question, Questioner
from .step import Dropped

_STANDARD = """A good condition:
- says what the asker needed, and leaves open how to provide it, so that different right answers all meet it;
- names no command, setting, version or change that appears only in the solution;
- is technical, and can be met by a written answer: not courtesy, speed, a release or a merge;
- follows from what was said in the thread;
- is particular enough for a judge to call it met or unmet."""

_DRAFT = Question(
    "conditions",
    "An assistant will answer this GitHub issue without seeing its comments, and a judge will check the answer "
    "against a list of conditions. Write that list, usually two to five, each one sentence, with the evidence for it "
    f"as its explanation. If the thread supports none, leave the list empty.\n\n{_STANDARD}",
    object_of(conditions=list_of(object_of(condition=TEXT, explanation=TEXT))),
)
_REVIEW = Question(
    "review",
    "Someone has drafted conditions for judging answers to this GitHub issue. The model that plays the asker will see "
    "them, so one that reveals the solution spoils the task. Give exactly one verdict for each, by its number, and "
    f"keep it only if it is good in every respect.\n\n{_STANDARD}",
    object_of(verdicts=list_of(object_of(number={"type": "integer"}, explanation=TEXT, keep=YES_NO))),
)


def add_conditions(issue: GitHubIssue, questioner: Questioner) -> GitHubIssue:
    if issue.fields.get("satisfaction_conditions"):
        return issue
    if not issue.comments:
        raise Dropped("has no comments")
    draft = questioner.ask(_DRAFT, issue, issue.thread())
    texts = dict.fromkeys(each["condition"].strip() for each in draft.data["conditions"])
    numbered = dict(enumerate(filter(None, texts), 1))
    if not numbered:
        raise Dropped("the thread supports no condition")

    def check(answer: Json) -> str | None:
        given = sorted(verdict["number"] for verdict in answer["verdicts"])
        return None if given == list(numbered) else f"it needs one verdict for each of {list(numbered)}"

    drafted = [{"number": number, "condition": text} for number, text in numbered.items()]
    verdicts = questioner.ask(_REVIEW, issue, {**issue.thread(), "conditions": drafted}, check).data["verdicts"]
    accepted = sorted(verdict["number"] for verdict in verdicts if verdict["keep"])
    if not accepted:
        raise Dropped("no condition passed the review", " ".join(verdict["explanation"] for verdict in verdicts))
    return issue.having(
        satisfaction_conditions=[numbered[number] for number in accepted],
        _conditions={"origin": "model-written", "model": draft.model},
    )
