"""The gate's part in a run: the baseline that the run is held against, and the one that it leaves."""

import os
from collections.abc import Mapping
from pathlib import Path

from ..benchmarks.catalogue import reader_of
from ..core.errors import InputError
from ..host.files import write_json
from ..results.agent_record import is_record
from ..results.manifest import Manifest
from ..results.summary_format import GateVerdict, Summary
from . import saving
from .baseline import read_baseline, summary_file
from .completion import stopped_early
from .forecast import PlannedTasks, doomed, forecast
from .settings import GateSettings
from .verdict import gate


class Gatekeeper:
    def __init__(
        self, settings: GateSettings, baseline: Path | None, save_to: Path | None, results: Path | None
    ) -> None:
        """Read the baseline and check the file to save to, so that a fault in either shows before anything is spent."""
        self.settings = settings
        self._save_to = save_to
        self._results = results
        self.baseline_path = baseline
        #: The baseline as it was when the run began, since saving may replace the file.
        self.baseline = read_baseline(baseline) if baseline else None
        if results and _is_baseline(results / "summary.json", baseline):
            raise InputError("The baseline is this run's own summary. Choose another --agentbench-results.")
        if save_to:
            saving.check_target(save_to, results)
        #: Whether the run is saved to the very file that it is held against.
        self._replaces = save_to is not None and _is_baseline(save_to, baseline)

    def recorded_inputs(self) -> list[str]:
        """Name what the agent read according to the baseline that this run may be added to."""
        existing = saving.existing_baseline(self._save_to) if self._save_to else None
        if existing and is_record(existing.get("agent")):
            return list(existing["agent"].get("inputs", ()))
        return []

    def baseline_inputs(self) -> list[str]:
        """Name what the agent read, and did not write, according to the baseline that this run is held against."""
        agent = self.baseline.get("agent") if self.baseline else None
        inputs = agent.get("inputs") if isinstance(agent, dict) else None
        return [name for name, fingerprint in inputs.items() if fingerprint] if isinstance(inputs, dict) else []

    def check_plan(self, manifest: Manifest) -> None:
        """Refuse a run if saving it would take tasks out of a baseline."""
        if self._save_to:
            saving.check_plan(self._save_to, manifest, self._results)

    def forecast(self, planned: Mapping[str, PlannedTasks]) -> list[str]:
        """Describe each benchmark's attempts, their likely cost, and the drop that the gate could detect."""
        return forecast(self.baseline, planned, self.settings)

    def doomed(self, planned: Mapping[str, PlannedTasks], manifest: Manifest) -> str | None:
        """Say why paying for this run would be in vain, or return None if it would not."""
        # A run that is saved to another file is of use whatever the gate says.
        if self.baseline is None or (self._save_to and not self._replaces):
            return None
        gradings = {name: plan.grading for name, plan in manifest.benchmarks.items()}
        return doomed(self.baseline, planned, gradings, self.settings)

    def judge(self, summary: Summary) -> GateVerdict | None:
        """Return the gate's verdict on the run, or None if there is no baseline."""
        return gate(self.baseline, summary, self.settings) if self.baseline else None

    def save(self, summary: Summary) -> tuple[bool, list[str]] | None:
        """Save the run as a baseline. Return whether that check passes and why, or None if no saving was asked for."""
        target = self._save_to
        if target is None:
            return None
        if self._replaces and stopped_early(summary):
            return True, [f"{target.name} was kept, because this run stopped early."]
        if unfit := saving.unfit(summary, self.settings):
            return False, [unfit, f"{target.name} was not written."]
        if self._replaces and self.baseline:
            verdict = summary["gate"] or gate(self.baseline, summary, self.settings)
            if not verdict["passed"]:
                return False, [f"{target.name} was not replaced, because the gate against it failed."]
            if reason := saving.reason_to_keep(self.baseline, summary, self.settings):
                return True, [f"{target.name} was kept, because {reason}."]
        summary = summary.copy()
        summary.pop("stopped", None)  # It is about this command, and about errors too few to matter.
        try:
            content = saving.new_content(target, summary, reader_of)
            # The path is resolved so that a link stays a link.
            write_json(target.resolve(), content, durable=True)
        except InputError as error:
            return False, [str(error)]
        except OSError as error:
            return False, [f"{target} was not written ({error}). Mend that, then resume the run to save it."]
        if content is summary:
            return True, [f"Saved the baseline {target.name}."]
        return True, [f"Added this run to the baseline {target.name}."]


def _is_baseline(file: Path, baseline: Path | None) -> bool:
    return baseline is not None and os.path.exists(file) and summary_file(baseline).samefile(file)
