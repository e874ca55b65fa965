"""The baseline that a run is held against, and the one that it leaves."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..benchmarks.catalogue import reader_of
from ..core.errors import InputError
from ..host.files import write_json
from ..results.manifest import Manifest
from . import saving
from .baseline import read_baseline, summary_file
from .forecast import doomed, forecast
from .settings import GateSettings
from .verdict import gate


class Gatekeeper:
    def __init__(
        self, gate_settings: GateSettings, baseline: Path | None, save_to: Path | None, results: Path | None
    ) -> None:
        """Finds what is wrong with either file before anything is spent."""
        settings = self._settings = SimpleNamespace(
            gate=gate_settings, baseline=baseline, save_baseline=save_to, results=results
        )
        self.baseline = read_baseline(settings.baseline) if settings.baseline else None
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
        return forecast(self.baseline, planned, self._settings.gate)

    def doomed(self, planned: Mapping[str, Any], manifest: Manifest) -> str | None:
        """Why paying for this run would be in vain."""
        if self.baseline is None or (self._settings.save_baseline and not self._replaces):
            return None
        gradings = {name: plan.grading for name, plan in manifest.benchmarks.items()}
        return doomed(self.baseline, planned, gradings, self._settings.gate)

    def judge(self, summary: dict[str, Any]) -> dict[str, Any] | None:
        return gate(self.baseline, summary, self._settings.gate) if self.baseline else None

    def save(self, summary: dict[str, Any]) -> tuple[bool, list[str]] | None:
        verdict = summary.get("gate") or self.judge(summary)
        target = self._settings.save_baseline
        return self._save(summary, target, failed=bool(verdict and not verdict["passed"])) if target else None

    def recorded_inputs(self) -> list[str]:
        target = self._settings.save_baseline
        return list(((target and saving.existing_baseline(target)) or {}).get("agent", {}).get("inputs", ()))

    def _save(self, summary: dict[str, Any], target: Path, *, failed: bool) -> tuple[bool, list[str]]:
        settings = self._settings.gate
        if unfit := saving.unfit(summary, settings):
            return False, [unfit, f"{target.name} was not written."]
        if self._replaces and self.baseline:
            if failed:
                return False, [f"{target.name} was not replaced, because the gate against it failed."]
            if reason := saving.reason_to_keep(self.baseline, summary, settings):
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


def _check_target(path: Path, results: Path | None) -> None:
    file = Path(os.path.realpath(path))
    folder = next((each for each in file.parents if os.path.exists(each)), file)
    if file.is_dir() or file.is_symlink() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"The baseline cannot be written to {path}. Name a file in a writable folder.")
    if results and file == Path(os.path.realpath(results), "summary.json"):
        raise InputError(f"{path} is this run's own summary, which every command rewrites. Save to another file.")
    saving.existing_baseline(path)
