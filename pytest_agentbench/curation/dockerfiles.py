"""A Dockerfile for each issue that needs one: written by a model, built, tried, and repaired from the error."""

import base64
import re
import time
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

from ..core.errors import InfrastructureError
from ..host.text import count, shorten
from ..models.schemas import TEXT, list_of, object_of
from ..sandbox.docker.images import built_image
from ..sandbox.docker.outages import network_complaint, package_hosts_in, registry_outage
from .classify import CONTAINER, category_of
from .credentials import scrub
from .github import GitHub, GitHubRefusal
from .issue import GitHubIssue, Json
from .memo import Memo
from .questions import Question, Questioner
from .step import Dropped, say

_QUESTION = Question(
    "dockerfile",
    """Write a Dockerfile that sets up this project as it was when this GitHub issue was opened.

- Install the tools and dependencies, in versions of that time. Fetch only the given commit from the given address, \
check it out, and build or install the project. The last WORKDIR must be that checkout.
- The build has the network, but no credentials and no context to COPY from.
- Leave the problem as it is: do not fix it, work around it, or mention its cause.
- Any command that fails must fail the build. Join commands with &&, and never use `|| true` or the like.

`check` is a quick shell command that exits 0 only if the project was really built, such as importing its package or \
running its program with --help. It runs in the finished image, without a network.
`read` lists files or folders of the repository that you want to see if this try fails. It may be empty.
If `earlier_tries` is there, find the cause of the last error and repair it.""",
    object_of(reasoning=TEXT, dockerfile=TEXT, check=TEXT, read=list_of(TEXT)),
)
_BUILD_FILES = re.compile(
    r"readme(\.\w+)?|dockerfile|makefile|pyproject\.toml|setup\.(py|cfg)|requirements\.txt|package\.json|pom\.xml"
    r"|build\.gradle(\.kts)?|cmakelists\.txt|meson\.build|configure\.ac|go\.mod|cargo\.toml|gemfile|global\.json"
    r"|\.(nvmrc|python-version|gitmodules)",
    re.IGNORECASE,
)
_SUCCEED = r"(?:true|:|exit +0)(?=\s*(?:$|[;&)}\"']))"
_SWALLOWS = re.compile(
    rf"(?:\|\||;)[\s({{]*(?:/bin/)?{_SUCCEED}|\|\|[\s({{]*(?:echo|printf)\b(?!.*\b(?:exit +[1-9]|false))|\bset +\+e",
    re.MULTILINE,
)
_TRIVIAL = re.compile(r"\s*(true|:|exit 0|(echo|ls|pwd)\b[^&|;$]*)?\s*")
_HEAD = "git rev-parse HEAD 2>/dev/null || cat .git/HEAD"
_FILE_LIMIT, _ERROR_LIMIT, _FILES_PER_TRY, _TRIES_SHOWN = 8_000, 4_000, 5, 3


@dataclass(frozen=True)
class DockerfileWriter:
    questioner: Questioner
    github: GitHub
    memo: Memo
    max_attempts: int
    timeout: float

    def __call__(self, issue: GitHubIssue) -> GitHubIssue:
        if not lacks_dockerfile(issue):
            return issue
        if not (commit := issue.fields.get("commit_id")):
            raise Dropped("has no commit", "Run the step `commits` first.")
        if self.memo.remember(["private", issue.repo], partial(self._is_private, issue.repo)):
            raise Dropped("needs a container, whose build cannot clone a private repository")
        files = {".": self._read(issue, ".")}
        files |= {name: self._read(issue, name) for name in files["."].splitlines() if _BUILD_FILES.fullmatch(name)}
        material = {"repository": issue.repo_url, "commit": commit, "opened": issue.fields["created_at"]}
        material |= {"issue": issue.question(), "files": files}
        tries: list[Json] = []
        for attempt in range(1, self.max_attempts + 1):
            earlier = {"earlier_tries": tries[-_TRIES_SHOWN:]} if tries else {}
            answer = self.questioner.ask(_QUESTION, issue, {**material, **earlier})
            dockerfile, check = _unfenced(answer.data["dockerfile"]), answer.data["check"]
            key = ["build", issue.name, attempt, dockerfile, check]
            error = self.memo.remember(key, partial(self._try, issue, attempt, dockerfile, check))["error"]
            if error is None:
                made = {"origin": "model-written", "model": answer.model, "check": check}
                return issue.having(dockerfile=dockerfile, _dockerfile=made)
            tries.append({"attempt": attempt, "dockerfile": dockerfile, "check": check, "error": error})
            files |= {path: self._read(issue, path) for path in answer.data["read"][:_FILES_PER_TRY]}
        raise Dropped(f"no Dockerfile worked in {count(self.max_attempts, 'attempt')}", tries[-1]["error"])

    def _try(self, issue: GitHubIssue, attempt: int, dockerfile: str, check: str) -> Json:
        say(f"dockerfiles: {issue.name}: attempt {attempt} of {self.max_attempts}")
        commit = issue.fields["commit_id"]
        error = objection(dockerfile, check, commit) or self._build(dockerfile, check, commit)
        error = error and shorten(scrub(error), _ERROR_LIMIT)
        return {"attempt": attempt, "dockerfile": dockerfile, "error": error, "timestamp": time.strftime("%F %T")}

    def _build(self, dockerfile: str, check: str, commit: str) -> str | None:
        with built_image(dockerfile, {}, timeout=self.timeout) as build:
            if not build.ok:
                # The cause is at the end, below the output of the steps that worked.
                end = scrub(build.log)[-_ERROR_LIMIT + 100 :]
                if registry_outage(build.log) or _blames_a_package_host(end):
                    raise InfrastructureError(f"a build could not reach the network or the image registry\n{end}")
                return f"The build failed:\n{end}"
            head = build.run(_HEAD, timeout=self.timeout)
            if not head.output.startswith(commit):
                return f"The last WORKDIR is not a checkout of {commit}. Its HEAD is: {head.output}"
            result = build.run(check, timeout=self.timeout)
            if result.exit_code:
                ending = "timed out" if result.timed_out else f"exited with {result.exit_code}"
                return f"The image was built, but the check {ending}:\n{result.output}"
        return None

    def _is_private(self, repo: str) -> bool:
        return bool(self.github.get(f"/repos/{repo}").get("private"))

    def _read(self, issue: GitHubIssue, path: str) -> str:
        """Fetch a file's text, or the names in a folder, as they were at the issue's commit."""
        parts = [part for part in path.split("/") if part not in ("", ".")]
        if ".." in parts:
            return "(outside the repository)"

        def fetch() -> str:
            address = "/".join([f"/repos/{issue.repo}/contents", *(quote(part, errors="replace") for part in parts)])
            try:
                found = self.github.get(address, ref=issue.fields["commit_id"])
            except GitHubRefusal as refused:
                if not refused.gone:
                    raise
                return "(not found)"
            if isinstance(found, list):
                text = "\n".join(entry["name"] + ("/" if entry["type"] == "dir" else "") for entry in found)
            else:
                text = base64.b64decode(found.get("content") or "").decode(errors="replace")
            return shorten(scrub(text), _FILE_LIMIT)

        return self.memo.remember(["contents", issue.repo, issue.fields["commit_id"], parts], fetch)


def lacks_dockerfile(issue: GitHubIssue) -> bool:
    return category_of(issue) == CONTAINER and not issue.fields.get("dockerfile")


def objection(dockerfile: str, check: str, commit: str) -> str | None:
    """Say why a successful build of this Dockerfile would prove nothing, if that is so."""
    commands = re.sub(r"\\[ \t]*\r?\n", " ", re.sub(r"(?m)^[ \t]*#.*\n?", "", dockerfile))
    if commit not in commands:
        return f"Not built: the Dockerfile does not name the commit {commit}."
    if found := _SWALLOWS.search(f"{commands}\n{check}"):
        return f"Not built: `{found[0].strip()}` would hide a failure. Let the command fail, or leave it out."
    return "Not built: the check would pass without the project." if _TRIVIAL.fullmatch(check) else None


def _blames_a_package_host(log: str) -> bool:
    """Say whether the log blames a package host. It is believed, since faking that would gain the model nothing."""
    return bool(network_complaint(log) and package_hosts_in(log))


def _unfenced(text: str) -> str:
    fenced = re.fullmatch(r"\s*```\w*\s*\n(.*?)```\s*", text, re.DOTALL)
    return (fenced[1] if fenced else text).strip() + "\n"
