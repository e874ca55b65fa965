"""Keeping credentials out of what is stored and shown. Providers quote them in errors, and agents print them.

A name can only suggest that a value is a secret, and a right answer may hold the same text. So nothing is hidden before
grading, and a stored answer notes what was taken out of it, so that it can be put back.
"""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from ..core.attempt import Answer, HiddenSecret
from ..core.errors import InfrastructureError
from ..core.hashing import digest
from .text import map_strings

T = TypeVar("T")

HIDDEN = "[secret]"

_WORDS = "token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie"
_NAME = re.compile(
    rf"(?:key|{_WORDS}|(?<![a-z])auth|(?-i:_PASS|_PWD|_PAT))(?:_\d+)?$|api_keys$|_(?:secret|bearer)_", re.IGNORECASE
)
# Keys also sort, partition and name things, so a name that only ends in "key" says little.
_WEAK_NAME = re.compile(r"(?!.*(?:api|secret|access|private|auth)).*key(?:_\d+)?$", re.IGNORECASE)
_SEPARATOR = r"""\\?["']?\s*[=:]\s*\\?["']?"""
_NAME_IN_TEXT = rf"(?P<name>(?:api|access|private|secret)[_-]?key|(?<![a-z])(?:key|pwd|sig|signature)|{_WORDS})"
_VALUE = r"""(?P<value>[^\s"'\\,;&{}\[\]]+)"""
#: How a credential appears inside a longer text, such as an address, a header or a command.
_EMBEDDED = [
    re.compile(r"(?P<name>://)[^\s/:@]*:(?!\d+/)(?P<value>[^\s@]*(?:@[^\s/@]*)*)@"),
    re.compile(r"(?P<name>://)(?P<value>[^\s/:@]{20,})@"),
    re.compile(rf"""(?P<name>authorization|cookie){_SEPARATOR}(?P<value>[^\n"'\\,\[]+)""", re.IGNORECASE),
    re.compile(rf"""{_NAME_IN_TEXT}["']?\s*[=:]\s*(?P<quote>["'])(?P<value>.+?)(?<!\\)(?P=quote)""", re.IGNORECASE),
    re.compile(rf"{_NAME_IN_TEXT}{_SEPARATOR}{_VALUE}", re.IGNORECASE),
    re.compile(rf"""--[\w-]{{0,40}}?{_NAME_IN_TEXT} +["']?(?!-){_VALUE}""", re.IGNORECASE),
    re.compile(rf"(?P<name>Bearer) +{_VALUE}"),
    # These providers' keys are known by their start, whatever the variable is called.
    re.compile(r"(?<![\w/.-])(?P<value>(?P<name>sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|hf_|AIza)[\w-]{20,})"),
]
# An answer is graded without a hidden API key that is at least this long. No task has such a key as its answer.
_SURELY_A_KEY = 20
_SHORTEST_SECRET = 4


class _Secret(NamedTuple):
    name: str
    value: str
    #: Patterns for the text around a value that is too ordinary to be hidden everywhere.
    before: str = ""
    after: str = ""


@dataclass
class _Scan:
    variables: dict[bytes, bytes] = field(default_factory=dict)
    secrets: list[_Secret] = field(default_factory=list)


_registered: set[_Secret] = set()
#: The environment as it was last searched for secrets.
_scanned = _Scan()


def is_secret_name(name: str) -> bool:
    return bool(_NAME.search(name))


def register(value: str, name: str = "API_KEY") -> None:
    """Hide a value that no variable's name gives away."""
    _registered.update(_forms(name, name, value.strip()))


def register_everywhere(value: str, name: str) -> None:
    """Hide a value that the user has singled out, however ordinary it looks. A flag such as ``1`` is no secret."""
    if len(value := value.strip()) >= _SHORTEST_SECRET and value.lower() not in ("true", "false", HIDDEN):
        _registered.update(_Secret(name, form) for form in (value, json.dumps(value)[1:-1], repr(value)[1:-1]))


def register_among(settings: object, name: str = "") -> None:
    """Hide the secrets in some settings, at any depth."""
    if isinstance(settings, Mapping):
        for key, value in settings.items():
            register_among(value, str(key))
    elif isinstance(settings, list):
        is_pair = len(settings) == 2 and isinstance(settings[0], str) and is_secret_name(settings[0])
        for value in settings[1:] if is_pair else settings:
            register_among(value, settings[0] if is_pair else name)
    elif isinstance(settings, str):
        _registered.update(_secrets_in(name, settings))


def redact(data: T) -> T:
    """Hide the known secrets in a text, or in the strings of JSON data."""
    if not data or not (known := _known()):
        return data
    return map_strings(data, lambda text: _replace(text, known, lambda secret: HIDDEN))


def without_key(text: str, key: str) -> str:
    """Hide one key, unless it is a placeholder such as a local server takes."""
    return _replace(text, list(_forms("", "key", key)), lambda secret: HIDDEN)


def without_credentials(text: str) -> str:
    """Hide whatever has the form of a credential in a setting's text, however short it is."""
    for pattern in _EMBEDDED:
        for match in reversed(list(pattern.finditer(text))):
            text = text[: match.start("value")] + HIDDEN + text[match.end("value") :]
    with suppress(ValueError, RecursionError):
        data = json.loads(text)
        if (hidden := _without_named(data)) != data:
            text = json.dumps(hidden)
    return redact(text)


def conceal(data: T, public: Callable[[str], bool] = lambda value: False) -> tuple[T, list[HiddenSecret | None]]:
    """Redact JSON data, except for ``public`` values, and return the marks with which ``restore`` undoes that."""
    marks: list[HiddenSecret | None] = []

    def hide(secret: _Secret) -> str:
        if secret.value == HIDDEN:  # The text had this word in it already.
            marks.append(None)
        elif public(secret.value):
            return secret.value
        else:
            is_key = secret.name.upper().endswith("API_KEY") and len(secret.value) >= _SURELY_A_KEY
            marks.append(HiddenSecret(name=secret.name, check=_check(secret.value), needed=not is_key))
        return HIDDEN

    known = [*_known(), _Secret("", HIDDEN)]
    concealed = map_strings(data, lambda text: _replace(text, known, hide))
    return concealed, marks if any(marks) else []


def restore(data: T, marks: Sequence[HiddenSecret | None]) -> T:
    """Put back what ``conceal`` took out. Raises if the answer may depend on a value that is no longer known."""
    values = {_check(secret.value): secret.value for secret in _known()}
    remaining = iter(marks)

    def original(match: re.Match[str]) -> str:
        mark = next(remaining, None)
        if mark and mark["check"] in values:
            return values[mark["check"]]
        if mark and mark["needed"]:
            raise InfrastructureError(
                f"The stored answer held a value from {mark['name']}, which was hidden as a secret. "
                f"Set {mark['name']} as it was in that run, so that the whole answer can be graded."
            )
        return HIDDEN

    return map_strings(data, lambda text: re.sub(re.escape(HIDDEN), original, text))


def conceal_answer(answer: Answer, public: Callable[[str], bool]) -> Answer:
    """Return the copy of an answer that may be stored."""
    answer = replace(answer, failure=redact(answer.failure), limit=redact(answer.limit))
    (text, solution, details), marks = conceal((answer.text, answer.solution, answer.details), public)
    return replace(answer, text=text, solution=solution, details=details, secrets=marks)


def restore_answer(answer: Answer) -> Answer:
    """Return a stored answer as the agent gave it, if it is going to be graded."""
    if answer.failure or not answer.secrets:
        return answer
    text, solution, details = restore((answer.text, answer.solution, answer.details), answer.secrets)
    return replace(answer, text=text, solution=solution, details=details, secrets=[])


def _without_named(data: object, name: str = "") -> object:
    """Hide all text in JSON data that stands under a secret's name, as a dict's key or as the first of a pair."""
    if is_secret_name(name.replace("-", "_")) and not _WEAK_NAME.match(name):
        return map_strings(data, lambda text: HIDDEN)
    if isinstance(data, dict):
        return {key: _without_named(value, key) for key, value in data.items()}
    if isinstance(data, list) and len(data) == 2 and isinstance(data[0], str):
        return [data[0], _without_named(data[1], data[0])]
    return list(map(_without_named, data)) if isinstance(data, list) else data


def _replace(text: str, known: Sequence[_Secret], replacement: Callable[[_Secret], str]) -> str:
    if not (present := [each for each in known if each.value in text]):
        return text
    present.sort(key=lambda each: (-len(each.value), each))

    def replace(match: re.Match[str]) -> str:
        assert match.lastindex
        return text[match.start() : match.start(match.lastindex)] + replacement(present[match.lastindex - 1])

    return re.sub("|".join(f"{each.before}({re.escape(each.value)}){each.after}" for each in present), replace, text)


def _known() -> list[_Secret]:
    """List the registered secrets, and those in the environment as it is now."""
    # Going through os.environ would decode every variable each time, which takes a tenth of a trivial attempt.
    variables = dict(getattr(os.environ, "_data", os.environ))
    variables.pop(b"PYTEST_CURRENT_TEST", None)
    if variables != _scanned.variables:
        _scanned.secrets = [secret for name, value in variables.items() for secret in _secrets_in(name, value)]
        _scanned.variables = variables
    return [*_registered, *_scanned.secrets]


def _secrets_in(raw_name: str | bytes, raw_value: str | bytes) -> list[_Secret]:
    """Find the secrets in one variable or setting: its whole value, or parts of it."""
    name, value = os.fsdecode(raw_name), os.fsdecode(raw_value).strip()
    labelled = [(name, value)] if is_secret_name(name) else []
    labelled += [(match["name"], match["value"]) for pattern in _EMBEDDED for match in pattern.finditer(value)]
    found: list[_Secret] = []
    for label, text in labelled:
        found += [secret for form in {text, unquote(text)} for secret in _forms(name, label, form)]
        # A header's scheme, a cookie's name or another key of a list may be quoted apart from the rest.
        if re.search(r"(authorization|cookie|keys|auth|token)$", label, re.IGNORECASE):
            found += [_Secret(name, part) for part in re.findall(r"[^\s;,=]+", text) if _is_part_of_a_key(part)]
    return found


def _is_part_of_a_key(part: str) -> bool:
    return len(part) >= 24 or (len(part) >= 8 and not part.isdigit() and any(map(str.isdigit, part)))


def _forms(source: str, label: str, value: str) -> Iterator[_Secret]:
    """Decide where to hide a value that ``label`` introduces: everywhere, only after that label, or nowhere."""
    is_a_path = value.startswith("/") and os.path.exists(value)  # A key in base 64 may start with a slash too.
    if is_a_path or len(value) < 3 or value.lower() in ("true", "false", "none", "null", HIDDEN):
        return
    weak = bool(_WEAK_NAME.match(label))
    for form in {value, json.dumps(value)[1:-1], repr(value)[1:-1]}:
        if _is_distinctive(value, weak):
            yield _Secret(source, form)
        elif label == "://":
            yield _Secret(source, form, ":", "(?=@)")
        elif not weak:
            yield _Secret(source, form, f"(?i:{re.escape(label)}){_SEPARATOR}", r"(?!\w)")


def _is_distinctive(value: str, weak: bool) -> bool:
    """Say whether a value is unlikely to turn up by chance. Hiding every ``password`` would make reports unreadable."""
    if len(value) >= 24 or (value.startswith("sk-") and len(value) >= 12):
        return True
    if value.isdigit() or re.fullmatch(r"[a-z_ -]+", value):
        return False
    if weak:
        return len(value) >= 12 and not re.fullmatch(r"[A-Za-z]+([_ .-][A-Za-z]+)+", value)
    return len(value) >= (12 if value.isalpha() else 6)


def _check(value: str) -> str:
    return digest(value)[:6]
