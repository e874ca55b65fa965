from pytest_agentbench.models.budget import Budget
from pytest_agentbench.models.meter import Meter

KEY = "sk-planted-3f9a1c77e2b4"
#: With it, a scripted reply costs exactly 10 cents.
PRICING = '--agentbench-arg=pricing={"input": 800, "output": 1000}'
RIGHT = "```python\nimport statistics\ndef task_func(*x): return statistics.median(*x)\n```"


class Accounts(Budget):
    """A budget without a controller, which keeps the calls that are charged to it."""

    def __init__(self, cap=None, rpm=None):
        super().__init__(cap, rpm)
        self.booked, self.entries = [], []

    def book(self, charge):
        if charge.replaces:
            self.booked.remove(charge.replaces)
        self.booked.append(charge.call)
        self.entries += filter(None, [charge.entry])
        return self.charge([charge.call], charge.replaces)

    def meter(self, **caps):
        return Meter(self, self.book, **caps)
