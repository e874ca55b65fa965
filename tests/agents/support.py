from pathlib import Path

from pytest_agentbench.agents.base import Request
from pytest_agentbench.agents.choice import choose
from pytest_agentbench.agents.python import PythonAgent
from pytest_agentbench.core.attempt import Answer
from pytest_agentbench.core.transcript import Transcript
from pytest_agentbench.models.journal import Journal
from pytest_agentbench.sandbox.sites import SandboxSite
from pytest_agentbench.sandbox.workspace import WorkspaceHandle

from ..models.support import Accounts

TASK = "Find the bug in KAFKA-1."
ASK = [{"role": "user", "content": TASK}]
#: What gpt-4o asks for a scripted reply.
CALL = 0.00045


class Attempt:
    """A Python agent's try in this process, with a meter and a transcript but no sandbox."""

    def __init__(self, budget=None, after=None, rpm=None, **caps):
        self.accounts, journal = Accounts(budget, rpm), Journal()
        self.meter = self.accounts.meter(journal=journal, run_capped=budget is not None, **caps)
        self.transcript = Transcript(ASK)
        if after:
            self.accounts.charge(after.accounts.booked)
            self.meter.carry_over(after.accounts.booked)
            journal.load(after.accounts.entries)

    def run(self, function, timeout=60):
        """Call ``function(record)`` as the agent, and return what it returns."""
        handle = WorkspaceHandle(SandboxSite(None, None))
        agent = PythonAgent(lambda problem, workspace: function(handle.recorder), choose("agent", {}, Path()))
        return agent.answer(Request(None, None, None, None, handle, timeout, self.meter, self.transcript, Answer)).text

    @property
    def messages(self):
        return self.transcript.trajectory()["messages"]
