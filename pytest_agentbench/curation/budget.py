"""The budget of a dataset, which carries over from earlier commands."""

import threading
from collections.abc import Iterable
from pathlib import Path

from ..models.budget import Budget
from ..models.meter import Charge, Meter
from ..results import ledger
from .folder import STATE, Folder


class DatasetBudget:
    """One budget for all that has been paid for in these folders."""

    def __init__(self, cap: float | None, per_minute: float | None, folders: Iterable[Path]) -> None:
        self._budget = Budget(cap, per_minute)
        self._lock = threading.Lock()
        for folder in folders:
            self._budget.charge(ledger.read(folder / STATE))

    def spent_so_far(self) -> str:
        """Describe the spend as the end of a line of progress. It is empty before the first call."""
        return f", {self._budget.describe()}" if self._budget.calls else ""

    def meter(self, folder: Folder) -> Meter:
        """Make a meter that charges calls to this budget, and stores them in the folder's ledger."""

        def book(charge: Charge) -> None:
            self._budget.charge([charge.call])
            with self._lock:
                ledger.append(folder.state, charge.call)

        return Meter(self._budget, book, run_capped=self._budget.cap is not None)
