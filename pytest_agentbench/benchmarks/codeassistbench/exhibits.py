"""What a report shows of an attempt."""

from ...core.attempt import Answer, Attempt
from ...core.exhibits import Check, Checklist, Conversation, Exhibit, Text
from .conversation import MAINTAINER, Dialogue


def exhibits(attempt: Attempt, answer: Answer) -> list[Exhibit]:
    dialogue, graded = Dialogue.of(answer), attempt.grade.details if attempt.grade else {}
    shown: list[Exhibit] = []
    if judgment := graded.get("judgment"):
        checks = [Check(each["met"], each["text"], each["reason"]) for each in judgment["conditions"]]
        lines = [f"Technically {judgment['technical_correctness']}. Verbosity: {judgment['verbosity']}."]
        lines += [judgment["reasoning"], *(f"Fault: {text}" for text in judgment["key_issues"])]
        lines += [f"Left out: {text}" for text in judgment["omissions"]]
        shown += [Checklist("Conditions", checks), Text("Verdict", "\n\n".join([judgment["verdict"], *lines]))]
    if dialogue.history:
        messages = [
            {**each, "role": "assistant" if each["role"] == MAINTAINER else "user"} for each in dialogue.history
        ]
        shown.append(Conversation("Conversation", messages))
    elif answer.solution:
        shown.append(Text("Answer", answer.solution))
    if dialogue.status or dialogue.reason:
        shown.append(Text("The user's last status", f"{dialogue.status or 'Unknown'}: {dialogue.reason}"))
    if docker := graded.get("docker"):
        shown.append(Text("Docker validation", f"{docker['error'] or 'passed'}\n\n{docker['logs']}"))
    if notes := graded.get("repository"):
        steps = [f"$ {step['command']}\n{step['output']}" for step in notes["commands"]]
        shown.append(Text("What the judge read", "\n".join([*steps, notes["findings"]])))
    return shown
