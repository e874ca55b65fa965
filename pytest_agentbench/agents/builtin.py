"""The built-in agent: one call for code, and a loop with a shell for work in a repository."""

import json
from typing import Any

from ..core.attempt import Answer
from ..core.errors import OverLimit
from ..core.hashing import digest
from ..core.transcript import Message
from ..core.workspace import CommandResult
from ..host.text import count, shorten
from ..models.wire_formats.base import Reply, Tool, cut_off_error
from .base import Agent, Request
from .deadline import deadline
from .settings import COMMAND_SECONDS, AgentSettings

#: Raise this with every change that could alter an answer.
_VERSION = 1
_SYSTEM = (
    "You are a software engineer with a shell in a repository. Each command runs in a new shell, with no network. "
    "When the work is done, reply without calling the tool: that reply is your answer."
)
_IN_A_TERMINAL = (
    "You have a shell on a Linux machine. Each command runs in a new shell, and what it starts in the background keeps "
    "running. A command is stopped after {seconds:g} seconds. You are judged by the state in which you leave the "
    "machine. When the work is done, reply without calling the tool."
)
_BASH = Tool(
    "bash",
    "Run a shell command in the repository.",
    {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
)
# A prompt written for mini-swe-agent ends the work with a command that prints this.
_SUBMIT = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
_GO_ON = f"Call the bash tool. To finish, run `echo {_SUBMIT}`."


class BuiltInAgent(Agent):
    def __init__(self, name: str, settings: AgentSettings) -> None:
        self._model = settings.model_named(name)
        thinking = {"thinking": "adaptive"} if self._model.turns_thinking_on else {}
        self.source = digest(_VERSION, name, settings.decisive() | thinking)
        self.tariff, self.cost_limit = self._model.endpoint.tariff, settings.cost_limit
        self._settings = settings

    def answer(self, request: Request) -> Answer:
        self._model.prepare()
        with deadline(request.timeout, request.handle):
            messages: list[Message] = list(request.problem.messages)
            text = (
                self._ask(request, messages).text if request.problem.kind == "code" else self._work(request, messages)
            )
        return request.collect(text)

    def _work(self, request: Request, messages: list[Message]) -> str:
        if messages[0]["role"] != "system":
            in_terminal = _IN_A_TERMINAL.format(seconds=self._command_seconds(request))
            system = in_terminal if request.problem.kind == "terminal" else _SYSTEM
            messages.insert(0, {"role": "system", "content": system})
        must_submit = f"echo {_SUBMIT}" in request.problem.prompt
        steps = 0
        while steps < self._settings.step_limit or not self._settings.step_limit:
            steps += 1
            reply = self._ask(request, messages, _BASH)
            messages.append(reply.to_send_back)
            if "tool_calls" not in reply.message:
                if not must_submit or messages[-2]["content"] == _GO_ON:
                    return reply.text
                messages.append({"role": "user", "content": _GO_ON})
            for call in reply.message.get("tool_calls", []):
                result = self._run(request, call["function"])
                first_line, _, rest = result.output.lstrip().partition("\n")
                if result.exit_code == 0 and first_line.strip() == _SUBMIT:
                    return rest.strip() or reply.text
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": self._report(result)})
        raise OverLimit(f"the agent reached its limit of {count(steps, 'step')}")

    def _ask(self, request: Request, messages: list[Message], *tools: Tool) -> Reply:
        reply = self._model.complete(messages, request.meter, tools=tools, transcript=request.transcript)
        if reply.cut_off:
            raise cut_off_error(reply.cut_off)
        return reply

    def _run(self, request: Request, function: dict[str, Any]) -> CommandResult:
        try:
            command = json.loads(function["arguments"])["command"]
        except (ValueError, TypeError, KeyError):
            command = None
        if function["name"] != _BASH.name or not isinstance(command, str):
            return CommandResult('The only tool is bash, and it takes {"command": "..."}.', 2, timed_out=False)
        return request.workspace.run(command, timeout=self._command_seconds(request))

    def _command_seconds(self, request: Request) -> float:
        # Terminal tasks compile and train, so a command gets a share of their time. One that hangs leaves the rest.
        share = request.timeout // 3 if request.problem.kind == "terminal" else 0
        return self._settings.command_timeout or max(COMMAND_SECONDS, share)

    def _report(self, result: CommandResult) -> str:
        report = {"returncode": result.exit_code, "output": shorten(result.output, self._settings.output_limit)}
        return json.dumps(report | ({"timed_out": True} if result.timed_out else {}), ensure_ascii=False)
