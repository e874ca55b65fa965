"""What happened during one try, as a trajectory in the Chat Completions style that other tools read."""

import json
import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from .usage import Call

Message = dict[str, Any]


class Transcript:
    """Collects replies, commands and whole conversations, which may arrive in any mix, and keeps each message once."""

    def __init__(self, opening: Sequence[Mapping[str, Any]] = ()) -> None:
        self._messages: list[Message] = [dict(message) for message in opening]
        if not opening or opening[0]["role"] != "system":  # Readers expect the task at index 1.
            self._messages.insert(0, {"role": "system", "content": ""})
        #: Whatever else is known of the try.
        self.info: dict[str, object] = {}
        self._places: dict[object, list[int]] = defaultdict(list)
        for place, message in enumerate(self._messages):
            self._places[_identity(message)].append(place)
        self._task = self._messages[1]["content"] if len(self._messages) == 2 else None
        self._heard = False
        #: The conversation that was added last, and how often each message occurs in it.
        self._latest: list[Message] = []
        self._seen: Counter[object] = Counter()
        self._unanswered: list[str] = []
        #: The place of the agent's latest message, and what is known of each step, by that place and the call's id.
        self._asked_at = 0
        self._steps: dict[tuple[int, str], dict[str, object]] = {}
        self._lock = threading.Lock()

    def add_reply(self, message: Message, call: Call, seconds: float | None = None) -> None:
        """Add a model's reply. Its time is unknown if the call was not seen, or an earlier command made it."""
        timing = {} if seconds is None else {"seconds": round(seconds, 3)}
        with self._lock:
            self._append({**message, "extra": {"model": call.model, "usage": asdict(call.usage), **timing}})

    def add_step(
        self, tool: str, arguments: Mapping[str, object], result: Mapping[str, object], seconds: float
    ) -> None:
        """Add a use of the workspace. It counts as the answer to the model's first open tool call, if there is one."""
        # How a command ended is kept apart from the content, which gives way to what the model was shown.
        extra = {key: value for key, value in result.items() if key != "output"} | {"seconds": round(seconds, 3)}
        with self._lock:
            answer: Message = {"role": "tool", "content": json.dumps(result)}
            if self._unanswered:
                extra |= {"tool": tool, "arguments": dict(arguments)}
            else:
                call = tool_call(f"step-{len(self._messages)}", tool, json.dumps(arguments))
                self._append({"role": "assistant", "content": None, "tool_calls": [call]})
            self._steps[self._asked_at, self._call_for(arguments)] = extra
            self._append({**answer, "tool_call_id": self._unanswered[0]})

    def add_conversation(self, messages: Sequence[Message]) -> None:
        """Add the new messages among those sent to a model. A request repeats most of the one before it."""
        with self._lock:
            if not self._heard:
                self._adopt_opening(messages)
            self._heard = True
            conversation = list(messages)
            if conversation[: len(self._latest)] != self._latest:
                self._latest, self._seen = [], Counter()
            new, seen, self._latest = conversation[len(self._latest) :], self._seen, conversation
            for message in (each for each in new if each["content"] or len(each) > 2):
                identity = _identity(message)
                seen[identity] += 1
                if seen[identity] > len(self._places[identity]):
                    self._append(message)
                elif message["role"] == "tool":  # The model may have been shown only a part of a command's output.
                    self._messages[self._places[identity][seen[identity] - 1]]["content"] = message["content"]

    def trajectory(self, reply: str = "") -> dict[str, Any]:
        with self._lock:
            messages, asked_at = list(self._messages), 0
            for place, message in enumerate(messages):
                if message["role"] == "assistant":
                    asked_at = place
                elif extra := self._steps.get((asked_at, message.get("tool_call_id", ""))):
                    messages[place] = {**message, "extra": extra}
        if reply and (messages[-1]["role"], (messages[-1]["content"] or "").strip()) != ("assistant", reply.strip()):
            messages.append({"role": "assistant", "content": reply})
        return {"messages": messages, **({"info": self.info} if self.info else {})}

    def _call_for(self, arguments: Mapping[str, object]) -> str:
        """Find the tool call that a step carries out. An agent may refuse a call, or make them in another order."""
        calls = self._messages[self._asked_at]["tool_calls"]
        free = [call for call in calls if (self._asked_at, call["id"]) not in self._steps]
        wanted = arguments.get("command", arguments.get("path"))
        spellings = [json.dumps(wanted, ensure_ascii=escaped) for escaped in (True, False)]
        named = (call["id"] for call in free if any(each in str(call["function"]["arguments"]) for each in spellings))
        return str(next(named, self._unanswered[0]))

    def _append(self, message: Message) -> None:
        self._places[_identity(message)].append(len(self._messages))
        if message["role"] == "assistant":
            self._asked_at = len(self._messages)
            self._unanswered = [call["id"] for call in message.get("tool_calls", [])]
        elif message.get("tool_call_id") in self._unanswered:
            self._unanswered.remove(message["tool_call_id"])
        elif message["role"] == "user" and self._task:
            # The check for leaks would take a second copy of the task for something that the agent found out.
            message = {**message, "content": message["content"].replace(self._task.strip(), "[the task]")}
        self._messages.append(dict(message))

    def _adopt_opening(self, messages: Sequence[Message]) -> None:
        """Replace the opening with the agent's own system message, and with the task as the agent worded it."""
        length = next((at for at, each in enumerate(messages) if each["role"] not in ("system", "user")), len(messages))
        for index, role in enumerate(["system", "user"] if self._task else ["system"]):
            if own := [message for message in messages[:length] if message["role"] == role]:
                text = "\n\n".join(message["content"] for message in own)
                before = self._messages[index]["content"]
                whole = text if before.strip() in text else f"{before}\n\n{text}"
                self._messages[index] = {"role": role, "content": whole}
                for identity, times in Counter(map(_identity, own)).items():
                    self._places[identity] = [index] * times


def tool_call(identifier: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": identifier, "type": "function", "function": {"name": name, "arguments": arguments}}


def _identity(message: Mapping[str, Any]) -> object:
    calls = tuple(call["id"] for call in message.get("tool_calls", []))
    return message["role"], message.get("tool_call_id") or calls or hash((message["content"] or "").strip())
