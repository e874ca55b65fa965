"""Making attempts, and keeping the run's store and budget. Nothing here imports pytest.

Start with ``attempt.py``, which holds the steps of one attempt.
"""
