"""The gate: pairing a run with its baseline, the tests, and saving baselines."""
