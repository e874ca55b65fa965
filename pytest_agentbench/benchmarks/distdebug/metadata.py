"""This module holds the template of a submission's ``metadata.yaml``, and checks one that is filled in."""

import re
from collections.abc import Mapping
from typing import Any

TEMPLATE = """\
# Every key is required. `agentbench submit package` lets trajectories_url wait until the archive is uploaded.
agent_name:
agent_url:
open_source:        # true or false
models: []          # every model that the agent called, the main one first
model_settings:     # free text, such as the reasoning effort
subset: all         # or lite
date:               # the day on which the runs ended, as YYYY-MM-DD
organization:
report_url:         # a paper, report or blog post
trajectories_url:   # where the archive can be downloaded
contact:
"""
_KEYS = re.findall(r"^(\w+):", TEMPLATE, re.MULTILINE)


def faults(metadata: Mapping[str, Any], *, uploaded: bool) -> list[str]:
    needed = [key for key in _KEYS if uploaded or key != "trajectories_url"]
    found = {key: f"Fill in {key!r}." for key in needed if _is_blank(metadata.get(key))}
    if metadata.get("subset") not in ("all", "lite"):
        found["subset"] = "'subset' must be all or lite."
    models = metadata.get("models")
    if not isinstance(models, list) or any(_is_blank(name) or isinstance(name, dict | list) for name in models):
        found["models"] = "'models' must be a list of names, such as [acme/coder]."
    # The official tool takes any text as the date, but we check it because it becomes part of a path.
    if not re.fullmatch(r"\d{4}-?\d\d-?\d\d", str(metadata.get("date"))):
        found.setdefault("date", "'date' must be a day, as YYYY-MM-DD.")
    return list(found.values())


def submission_name(metadata: Mapping[str, Any]) -> str:
    return f"{str(metadata['date']).replace('-', '')}_{_slug(metadata['agent_name'])}__{_slug(metadata['models'][0])}"


def _is_blank(value: object) -> bool:
    if isinstance(value, str):
        return value.strip() in ("", "https://...") or "example.com" in value
    return value is None or value == []


def _slug(text: object) -> str:
    return "-".join(re.findall(r"[a-z0-9.]+", str(text).lower()))
