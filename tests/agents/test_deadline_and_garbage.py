"""Python 3.11 may collect garbage while it holds its lock on the list of threads."""

import subprocess
import sys

SCRIPT = """
import gc, sys, threading
from pytest_agentbench.agents.deadline import deadline

# The callback needs that lock, as does any thread that starts or ends while a finalizer runs.
def collecting(phase, details):
    if "_current_frames" in sys._getframe(1).f_code.co_names:
        sys._current_exceptions()

for _ in range(20):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
gc.callbacks.append(collecting)
gc.set_threshold(1)
with deadline(60, None):
    gc.callbacks.remove(collecting)
    print(gc.isenabled())
"""


def test_a_collection_as_an_attempt_starts_does_not_hang_it():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True, timeout=60) == "True\n"
