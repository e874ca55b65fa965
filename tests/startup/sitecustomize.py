"""Each Python process that a test starts in a project runs this first.

These processes are short, and would spend up to a quarter of their time searching imported modules for garbage.
"""

import atexit
import gc

gc.set_threshold(200_000)
atexit.register(gc.freeze)
