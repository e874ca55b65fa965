"""The Jinja templates in ``templates``, which escape whatever they are given."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from ...core.hashing import digest
from ...host.text import count, printable, shorten
from ..meanings import CAUSES, STATUSES, verdict_meaning
from ..scorecard import OFFICIAL, cause_in_words, percent
from ..verdict import lines, sentence
from . import highlighting

_FOLDER = Path(__file__).parent


def render(name: str, **values: object) -> str:
    return _environment().get_template(name).render(values)


def _address(parts: Mapping[str, str]) -> str:
    return urlencode({name: printable(value) for name, value in parts.items()}, safe="/")


def _asset(name: str) -> Markup:
    """Return a script or a style sheet as it is. An ``include`` would take its braces for Jinja's."""
    return Markup((_FOLDER / name).read_text(encoding="utf-8"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(percent=percent, shorten=shorten, counted=count, cause_in_words=cause_in_words)
    environment.filters.update(code=highlighting.code, prose=highlighting.prose, drawn=highlighting.drawn)
    environment.filters.update(digest=digest)
    environment.filters.update(
        sentence=sentence, verdict_lines=lines, verdict_meaning=verdict_meaning, address=_address
    )
    environment.globals.update(asset=_asset, CAUSES=CAUSES, OFFICIAL=OFFICIAL, STATUSES=STATUSES)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
