"""The last check of an issue, and its line in the dataset."""

import re

from .classify import BEYOND, category_of
from .dockerfiles import lacks_dockerfile
from .issue import GitHubIssue
from .step import Dropped


def as_task(issue: GitHubIssue, language: str | None = None) -> GitHubIssue:
    fields = issue.fields
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", fields.get("commit_id") or ""):
        raise Dropped("has no commit", "The step `commits` adds its full hash as 'commit_id'.")
    if not issue.comments:
        raise Dropped("has no comments")
    if not any(condition.strip() for condition in fields.get("satisfaction_conditions") or []):
        raise Dropped("has no conditions", "The step `conditions` adds them.")
    if category_of(issue) == BEYOND:
        raise Dropped("needs more than a container")
    if lacks_dockerfile(issue):
        raise Dropped("needs a container, and has no Dockerfile", "The step `dockerfiles` adds one.")
    language = fields.get("language") or language or "unknown"
    return issue.having(dockerfile=fields.get("dockerfile") or None, language=language.lower())
