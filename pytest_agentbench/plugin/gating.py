"""The baseline that a run is held against, and the one that it leaves."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from ..benchmarks import reader_of
from ..core.attempt import Slot
from ..core.errors import InputError
from ..gate import saving
from ..gate.baseline import read_baseline, summary_file
from ..gate.forecast import doomed, forecast
from ..gate.verdict import gate
from ..host.files import write_json
from ..host.secrets import redact
from ..host.text import printable
from ..reports.verdict import lines, not_covered, sentence
from ..results.manifest import Manifest
from .settings import Settings

_MOST_IDS = 100


class Gate:
    def __init__(self, settings: Settings) -> None:
        """Finds what is wrong with either file before anything is spent."""
        self._settings = settings
        self._baseline = read_baseline(settings.baseline) if settings.baseline else None
        if settings.results and self._is_baseline(settings.results / "summary.json"):
            raise InputError("The baseline is this run's own summary. Choose another --agentbench-results.")
        if target := settings.save_baseline:
            _check_target(target, settings.results)
        #: Whether the run is saved to the very file that it is held against.
        self._replaces = bool(target and self._is_baseline(target))

    def check_plan(self, manifest: Manifest) -> None:
        """Refuse a run whose saving would take tasks from a baseline."""
        if target := self._settings.save_baseline:
            saving.check_plan(target, manifest, self._settings.results)

    def forecast(self, planned: Mapping[str, Any]) -> list[str]:
        return forecast(self._baseline, planned, self._settings.gate)

    def doomed(self, planned: Mapping[str, Any], manifest: Manifest) -> str | None:
        """Why paying for this run would be in vain."""
        if self._baseline is None or (self._settings.save_baseline and not self._replaces):
            return None
        gradings = {name: plan.grading for name, plan in manifest.benchmarks.items()}
        return doomed(self._baseline, planned, gradings, self._settings.gate)

    def judge(self, summary: dict[str, Any]) -> dict[str, Any] | None:
        return gate(self._baseline, summary, self._settings.gate) if self._baseline else None

    def conclude(self, summary: dict[str, Any]) -> dict[str, tuple[bool, list[str]]]:
        """Save the baseline if that is asked for. For each check of the whole run: whether it passed, and why."""
        checks = {}
        verdict = summary.get("gate") or self.judge(summary)
        if verdict:
            checks["gate"] = verdict["passed"], [sentence(verdict), *lines(verdict)]
        if target := self._settings.save_baseline:
            checks["baseline"] = self._save(summary, target, failed=bool(verdict and not verdict["passed"]))
        return checks

    def _save(self, summary: dict[str, Any], target: Path, *, failed: bool) -> tuple[bool, list[str]]:
        settings = self._settings.gate
        if unfit := saving.unfit(summary, settings):
            return False, [unfit, f"{target.name} was not written."]
        if self._replaces and self._baseline:
            if failed:
                return False, [f"{target.name} was not replaced, because the gate against it failed."]
            if reason := saving.reason_to_keep(self._baseline, summary, settings):
                return True, [f"{target.name} was kept, because {reason}."]
        try:
            content = saving.new_content(target, summary, reader_of)
            write_json(target.resolve(), content, durable=True)  # A link stays a link.
        except InputError as error:
            return False, [str(error)]
        except OSError as error:
            return False, [f"{target} was not written ({error}). Mend that, then resume the run to save it."]
        if content is summary:
            return True, [f"Saved the baseline {target.name}."]
        return True, [f"Added this run to the baseline {target.name}."]

    def _is_baseline(self, file: Path) -> bool:
        baseline = self._settings.baseline
        return baseline is not None and os.path.exists(file) and summary_file(baseline).samefile(file)


def add_gate_properties(config: pytest.Config, summary: dict[str, Any]) -> None:
    """Tell JUnit what the gate does not cover, since a case that passes has no text there."""
    if summary["gate"] and (text := not_covered(summary["gate"])):
        for plugin in config.pluginmanager.get_plugins():
            if hasattr(type(plugin), "add_global_property"):
                plugin.add_global_property("agentbench.left_out", printable(text))


def rerun_command(verdict: dict[str, Any], slots: Mapping[str, Slot], options: list[str]) -> list[str]:
    lost = {(name, task) for name, figures in verdict["benchmarks"].items() for task in figures["lost"]}
    ids = [node_id for node_id, slot in slots.items() if slot[:2] in lost]
    if not ids:
        return []
    which = "the lost tasks" if len(ids) <= _MOST_IDS else f"the first {_MOST_IDS} attempts at lost tasks"
    return [f"To rerun {which}:", f"  {redact(shlex.join(['pytest', *options, *ids[:_MOST_IDS]]))}"]


def _check_target(path: Path, results: Path | None) -> None:
    file = Path(os.path.realpath(path))
    folder = next((each for each in file.parents if os.path.exists(each)), file)
    if file.is_dir() or file.is_symlink() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"The baseline cannot be written to {path}. Name a file in a writable folder.")
    if results and file == Path(os.path.realpath(results), "summary.json"):
        raise InputError(f"{path} is this run's own summary, which every command rewrites. Save to another file.")
    saving.existing_baseline(path)
