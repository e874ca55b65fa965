"""A program as an agent. It runs whole inside the sandbox, and reaches its model through the gateway."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..core.attempt import Answer, FailureCause
from ..core.errors import InfrastructureError, InputError, OverLimit
from ..host.text import shorten
from ..models.call import LAST_CALL_SECONDS
from ..models.endpoint import Endpoint
from ..models.senders import HttpSender
from ..sandbox.docker.task_engine import ContainerSite
from ..sandbox.mounts import in_system
from ..sandbox.running import JobResult
from ..sandbox.sites import Box
from .base import Agent, Request
from .deadline import DeadlinePassed
from .gateway.server import Gateway, Upstream
from .installation import Installation
from .settings import AgentSettings

#: The program's SDK is given this in place of a key.
NO_KEY = "the-gateway-holds-the-key"
_STDERR = '"${TMPDIR:-/tmp}/stderr.txt"'
# Programs keep their state in the home folder, and the user of a task's image may have none.
_ENSURE_HOME = '[ -w "$HOME" ] || { export HOME="${TMPDIR:-/tmp}/home"; mkdir -p "$HOME"; }'
_CANNOT_START = (126, 127)


@dataclass(frozen=True)
class Invocation:
    #: The command line, as the shell will read it.
    command: str
    env: Mapping[str, str] = field(default_factory=dict)
    #: Whether to take the model's last reply as the answer, because the program prints more than that.
    ends_with_a_reply: bool = False


class CommandAgent(Agent):
    def __init__(
        self,
        invoke: Callable[[str], Invocation],
        installation: Installation,
        endpoint: Endpoint | None,
        settings: AgentSettings,
        source: str,
    ) -> None:
        """Set up the agent. ``invoke`` builds its invocation from the gateway's address."""
        if endpoint and endpoint.provider == "bedrock":
            raise InputError("The gateway cannot sign requests for Bedrock. Use anthropic/MODEL.")
        self.source, self.programs = source, [*installation.mounts, *sorted(installation.system)]
        self.tariff = endpoint.tariff if endpoint else None
        self.cost_limit = settings.cost_limit or 0  # A benchmark's official limit does not apply to programs.
        self._invoke = invoke
        self._search = installation.path
        self._upstream = None
        if endpoint:
            self._upstream = Upstream(HttpSender(endpoint, settings.request_timeout), settings.max_retries)
        self._settings = settings
        self._has_worked = False

    def answer(self, request: Request) -> Answer:
        handle, meter = request.handle, request.meter
        if handle is None:
            meter.halt("A program needs the benchmark's own workspace fixture, which this test does not use.")
        gateway = Gateway(self._upstream, meter, request.transcript)
        outcome, invocation = handle.use(lambda box: self._run(box, gateway, request))
        timed_out = outcome.exceeded == "time"
        gateway.tunnel.wait(0 if timed_out else LAST_CALL_SECONDS)
        tail = handle.use(lambda box: box.run(f"tail -c 4000 {_STDERR}", timeout=60, cwd=".", env={}, stdin=b""))
        request.transcript.info |= {"exit_code": outcome.status, "stderr": tail.output, "denied": gateway.denials[:50]}
        if stop := meter.stopped or (isinstance(gateway.setback, InfrastructureError) and gateway.setback):
            meter.stop(stop)
        if timed_out:
            raise DeadlinePassed
        if outcome.exceeded:
            raise OverLimit(f"the agent's program {handle.site.limits.describe(outcome.exceeded, 0)}")
        refusals = [f"The gateway refused a request: {denial}." for denial in dict.fromkeys(gateway.denials[:50])]
        evidence = "\n".join([*refusals, tail.output]).strip()
        output = gateway.last_reply if invocation.ends_with_a_reply else outcome.output
        answer = request.collect(output if outcome.status == 0 else None)
        answered = bool(answer.solution.strip()) and not answer.failure
        self._has_worked |= answered or bool(meter.usage.calls or gateway.setback)
        if answered:
            return answer
        # A missing library or a wrong name for the model would otherwise score 0 on every task.
        crashed = self._upstream and (outcome.status or gateway.denials or invocation.ends_with_a_reply)
        if not self._has_worked and (crashed or outcome.status in _CANNOT_START):
            meter.halt(
                f"The agent's program does not work in the sandbox: {shorten(evidence or outcome.output, 1000)}\n"
                "Check the command, that all users may read and run its files, and that `mounts` names what it needs."
            )
        # Each task's own image has other libraries, so a program that has worked in one may not start in the next.
        never_started = self._upstream and outcome.status and not (meter.usage.calls or gateway.setback)
        if never_started and isinstance(handle.site, ContainerSite):
            raise InfrastructureError(
                f"The agent's program exited with status {outcome.status} in this task's image before it called its "
                f"model. It may not run with the image's libraries.\n\n{shorten(evidence or outcome.output, 1000)}"
            )
        exited = outcome.status and f"the agent's program exited with status {outcome.status}"
        reason = gateway.setback or exited or answer.failure or "the agent answered nothing"
        cause = _cause(gateway.setback, outcome.status, answer)
        return Answer(output, answer.solution, f"{reason}\n\n{evidence}".strip(), cause=cause)

    def _run(self, box: Box, gateway: Gateway, request: Request) -> tuple[JobResult, Invocation]:
        url = f"http://127.0.0.1:{box.listen()}"
        invocation = self._invoke(url)
        env = {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url, "NO_COLOR": "1"}
        env |= {"OPENAI_API_KEY": NO_KEY, "ANTHROPIC_API_KEY": NO_KEY}
        if self._upstream:
            env["AGENTBENCH_MODEL"] = self._upstream.sender.endpoint.model
        script = [
            'export AGENTBENCH_PROMPT="${TMPDIR:-/tmp}/prompt.txt"',
            f'cat > "$AGENTBENCH_PROMPT"; exec < "$AGENTBENCH_PROMPT" 2> {_STDERR}',
            *(
                f"true < {shlex.quote(str(path))} || exit {_CANNOT_START[0]}"
                for path in self.programs
                if not in_system(path)
            ),
            *([] if "HOME" in self._settings.env else [_ENSURE_HOME]),
            *(f'PATH={shlex.quote(folder)}:"$PATH"' for folder in self._search),
            invocation.command,
        ]
        outcome = box.run(
            "\n".join(script),
            timeout=request.timeout,
            cwd=".",
            env={**env, **invocation.env, **self._settings.env},
            stdin=request.problem.prompt.encode(errors="backslashreplace"),
            tunnel=gateway.tunnel,
        )
        return outcome, invocation


def _cause(setback: BaseException | None, status: int, answer: Answer) -> FailureCause | None:
    """Say why a program left no usable answer."""
    if isinstance(setback, OverLimit):
        return setback.cause
    if status:
        return "exception"
    return answer.cause if answer.failure else "no_answer"
