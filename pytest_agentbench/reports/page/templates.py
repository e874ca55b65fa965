"""The Jinja templates of this folder, which escape whatever they are given."""

from functools import cache
from pathlib import Path

import jinja2

from ...host.text import count, shorten
from ..scorecard import cause_in_words, percent
from . import highlighting


def render(name: str, **values: object) -> str:
    return _environment().get_template(name).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(percent=percent, shorten=shorten, counted=count, cause_in_words=cause_in_words)
    environment.filters.update(code=highlighting.code, prose=highlighting.prose, drawn=highlighting.drawn)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
