"""What one run of a task's verifier has shown."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from ...host.secrets import redact
from ...host.text import shorten

OUTPUT = "test-stdout.txt"
_REPORT = "ctrf.json"
_REWARDS = ("reward.json", "reward.txt")
#: The files from which a verdict is read.
RESULTS = {*_REWARDS, _REPORT}
_NAMES_REPORT = re.compile(rf"^[^#\n]*(?<![\w-]){re.escape(_REPORT)}", re.MULTILINE)
# This is what apt, apk, curl, wget, git, pip, uv and npm say without a network, and the shell when they have installed
# nothing. A refused connection is left out, since that is also what a test of the agent's server meets.
_FAILED_DOWNLOAD = re.compile(
    r"Could not resolve|Temporary failure (?:in name resolution|resolving)|Network is unreachable|EAI_AGAIN|ENOTFOUND"
    r"|Failed to (?:fetch|download|establish a new connection)|No matching distribution found|Unable to locate package"
    r"|wget: (?:bad address|unable to resolve host)|temporary error \(try again later\)"
    r"|\b(?:uvx?|pytest|curl): (?:command )?not found"
)


@dataclass(frozen=True)
class Verification:
    rewards: dict[str, float] = field(default_factory=dict)
    #: A reason to think that the tests never ran to their end, so that a low reward says nothing of the agent.
    doubt: str | None = None
    #: Whether that is sure to be because the verifier could not install its tools.
    lacks_tools: bool = False
    timed_out: bool = False
    #: What the verifier left in its folder of logs.
    files: Mapping[str, str] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return self.rewards.get("reward", fmean(self.rewards.values())) if self.rewards else 0.0

    @property
    def output(self) -> str:
        return redact(self.files.get(OUTPUT, ""))

    def tests(self) -> list[dict[str, str]]:
        """List the name, status and message of each test in the verifier's report, if it wrote one."""
        with suppress(KeyError, TypeError, ValueError, AttributeError, RecursionError):
            return [_test(each) for each in json.loads(self.files[_REPORT])["results"]["tests"]]
        return []


def verification_from(files: Mapping[str, str], script: str) -> Verification:
    """Interpret what a verifier left when its ``script`` had ended."""
    try:
        rewards = _rewards(files)
    except ValueError as error:
        return Verification(doubt=str(error), files=files)
    trusted = Verification(rewards, files=files)
    if trusted.score or _REPORT in files:
        return trusted
    failure = failed_download(trusted.output)
    if _NAMES_REPORT.search(script):
        return replace(trusted, doubt=f"wrote no {_REPORT}, so its tests did not start", lacks_tools=bool(failure))
    return replace(trusted, doubt=f"may have failed to install its tools ({failure})") if failure else trusted


def failed_download(output: str) -> str | None:
    match = _FAILED_DOWNLOAD.search(output)
    return match[0] if match else None


def _rewards(files: Mapping[str, str]) -> dict[str, float]:
    name = next((name for name in _REWARDS if name in files), None)
    if name is None:
        raise ValueError("wrote no reward")
    with suppress(ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        written = json.loads(files[name]) if name == "reward.json" else {"reward": float(files[name])}
        if written and all(map(math.isfinite, written.values())):
            return {key: float(value) for key, value in written.items()}
    wanted = "an object of finite numbers" if name == "reward.json" else "a finite number"
    raise ValueError(f"wrote {shorten(files[name].strip(), 80)!r} to {name}, which is not {wanted}")


def _test(entry: Any) -> dict[str, str]:
    message = redact(str(entry.get("trace") or entry.get("message") or ""))
    return {"name": shorten(str(entry["name"]), 300), "status": str(entry["status"]), "message": shorten(message, 2000)}
