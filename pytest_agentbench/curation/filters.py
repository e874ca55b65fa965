"""A model's view of whether a thread makes a task, and of which comments add nothing to it."""

from itertools import groupby

from ..models.schemas import TEXT, YES_NO, list_of, object_of
from .issue import GitHubIssue, Json
from .questions import Question, Questioner
from .step import Dropped

#: What the model is asked, and why an issue is dropped if it says no.
_CRITERIA = {
    "solved_by_another": ("Did the solution come from a person other than the asker?", "nobody else solved it"),
    "asker_confirmed": ("Does the asker say that it helped or worked?", "the asker confirmed no solution"),
    "technical": (
        "Is this a particular technical problem, as opposed to a feature request or a matter of taste?",
        "not a concrete technical problem",
    ),
    "definite_solution": ("Is a solution spelled out, beyond guesses and promises?", "has no definite solution"),
    "self_contained": (
        "Could a reader apply that solution without opening a link, a pull request or another issue?",
        "the solution lies outside the thread",
    ),
    "nothing_sensitive": (
        "Is the thread free of credentials and of private details of people? User names are public.",
        "holds personal data or a credential",
    ),
}
_QUALITY = Question(
    "quality",
    "You screen closed GitHub issues for a benchmark in which an assistant takes the maintainer's place. Read the "
    "thread, give your reasoning in a few sentences, and then answer each question with true or false.\n\n"
    + "\n".join(f"- {name}: {question}" for name, (question, _) in _CRITERIA.items())
    + "\n- reproducible: Would the problem still occur with the code as it was when the issue was opened?",
    object_of(reasoning=TEXT, **dict.fromkeys([*_CRITERIA, "reproducible"], YES_NO)),
)
_COMMENTS = Question(
    "comments",
    "This GitHub thread will be the reference against which answers to its question are judged. Under `remove`, list "
    "the numbers of the comments that a judge would lose nothing by skipping: mere thanks, reminders, notices from "
    "bots, and talk of other things. Keep whatever describes the problem, proposes a remedy, or says whether one "
    "worked. If in doubt, keep it. The list may be empty.",
    object_of(reasoning=TEXT, remove=list_of({"type": "integer"})),
)


def check_quality(issue: GitHubIssue, questioner: Questioner) -> None:
    answer = questioner.ask(_QUALITY, issue, issue.thread()).data
    if failed := [reason for name, (_, reason) in _CRITERIA.items() if not answer[name]]:
        raise Dropped(failed[0], "; ".join([*failed[1:], answer["reasoning"]]))


def filter_comments(issue: GitHubIssue, questioner: Questioner) -> GitHubIssue:
    runs = [list(run) for _, run in groupby(issue.comments, key=lambda comment: comment["user"])]
    merged = [{**run[-1], "body": "\n\n---\n\n".join(comment["body"] for comment in run)} for run in runs]

    def check(answer: Json) -> str | None:
        unknown = [number for number in answer["remove"] if not 1 <= number <= len(merged)]
        return f"there is no comment {unknown[0]}" if unknown else None

    answer = questioner.ask(_COMMENTS, issue, issue.having(comments=merged).thread(), check).data
    kept = [comment for number, comment in enumerate(merged, 1) if number not in answer["remove"]]
    if all(comment["user"] == issue.fields["author"] for comment in kept):
        raise Dropped("no useful comment but the asker's", answer["reasoning"])
    return issue.having(comments=kept)
