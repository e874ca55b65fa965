"""Removing what looks like a credential. People paste them into issues along with their logs and settings."""

import re
from typing import Any

from ..host.secrets import redact

MARK = "[secret]"

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:.{0,10000}?-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----|(?:(?:\s|\\n)+[\w+/=]{16,})+)",
    re.DOTALL,
)
_ISSUED = [
    r"(?:sk|xai|glpat|pplx|nvapi|pypi|xox[abeprs])-(?=[\w-]{0,80}\d)(?=[\w-]{0,80}[A-Za-z0-9]{16})[\w-]{20,}",
    r"(?:gh[pousr]|hf|gsk|npm|r8|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{24,}",
    r"github_pat_\w{30,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"(?:AIza|ya29\.)[\w-]{30,}",
    r"eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,}",
    r"\d{8,10}:AA[\w-]{33}",
]
_WEBHOOK = r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/"
_NAME = r"(?:key|token|secret|password|passwd|pwd|credentials?|signature|[?&]sig)"
# The patterns are ASCII, so that a key that follows Chinese text without a space still starts a word.
_PATTERNS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?:(?<![A-Za-z0-9])|(?<=\\n))(?P<value>{'|'.join(_ISSUED)})",
        rf"{_WEBHOOK}(?P<value>[\w/-]{{24,}})",
        r"://[^\s/:@]{0,100}:(?P<value>[^\s/@]{4,200})@",
        r"(?i:\b(?:bearer|authorization\W{1,5}(?:basic|token))) +(?P<value>(?=[\w.+/=-]{0,80}\d)[\w.+/=-]{16,})",
    )
]
_ASSIGNMENT = re.compile(
    rf"""(?:{_NAME}\\?["']?[ \t]{{0,9}}(?::=|=>|[:=])|--[a-z-]{{0,20}}{_NAME} )[ \t]{{0,9}}\\?["']?"""
    r"(?P<value>[\w+/=.!@#%^*~-]{8,})(?![\w+/=.!@#%^*~(\[-])",
    re.ASCII | re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"^[$<{\[%]|your|example|x{5}|\*{3}|\.{3}|^pass(word|wd)?$", re.IGNORECASE)
_PATH_OR_ATTRIBUTE = re.compile(r"^(~|\.\.?|/[a-z]+)/|^[A-Za-z_]\w{0,19}(\.[A-Za-z_]\w{0,24})+$")


def scrub(value: Any, field: str = "") -> Any:
    """Replace the credentials in the strings of some JSON data."""
    if isinstance(value, dict):
        return {key: scrub(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if not isinstance(value, str):
        return value
    text = _PRIVATE_KEY.sub(MARK, redact(value))
    for pattern in _PATTERNS:
        text = pattern.sub(_replace, text)
    if field == "dockerfile":  # Its build needs the public keys of packages, which look just like secrets.
        return text
    return _ASSIGNMENT.sub(lambda match: _replace(match) if _looks_secret(match) else match[0], text)


def _replace(match: re.Match[str]) -> str:
    # A long key may hold any of these words by chance.
    if _PLACEHOLDER.search(match["value"][:24]):
        return match[0]
    return match.string[match.start() : match.start("value")] + MARK + match.string[match.end("value") : match.end()]


def _looks_secret(match: re.Match[str]) -> bool:
    """Say whether an assigned value looks like a secret. Code such as ``token = next_token`` must stay."""
    value = match["value"]
    if _PATH_OR_ATTRIBUTE.search(value) or not (re.search(r"\d", value) and re.search("[A-Za-z]", value)):
        return False
    is_password = re.search("passw|pwd", match.string[match.start() : match.start("value")], re.IGNORECASE)
    return bool(is_password) or (len(value) >= 16 and len(re.findall(r"\d[A-Za-z]|[a-z][A-Z]{2}", value)) >= 2)
