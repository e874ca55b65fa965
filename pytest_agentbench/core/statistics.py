"""The estimators behind a score."""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist, fmean

_Z = NormalDist().inv_cdf(0.975)


def pass_at_k(attempts: int, passes: int, k: int) -> float:
    """Return the chance that at least one of k attempts, drawn from these without replacement, passes."""
    return 1 - comb(attempts - passes, k) / comb(attempts, k)


def pass_every_k(attempts: int, passes: int, k: int) -> float:
    """Return the chance that all of k attempts, drawn from these without replacement, pass."""
    return comb(passes, k) / comb(attempts, k)


def bootstrap_interval(values: Sequence[float], *, seed: int) -> tuple[float, float]:
    """Return a 95% percentile interval for the mean. The 10,000 resamples are drawn in batches, to save memory."""
    import numpy

    data, random = numpy.array(values, dtype=float), numpy.random.Generator(numpy.random.PCG64(seed))
    means = [data[random.integers(0, len(data), (1000, len(data)))].mean(axis=1) for _ in range(10)]
    low, high = numpy.quantile(numpy.concatenate(means), [0.025, 0.975])
    return float(low), float(high)


def wilson_interval(task_means: Sequence[float]) -> tuple[float, float]:
    """Return Wilson's 95% interval for the mean over tasks.

    Unlike a bootstrap, it keeps its width when every task passes. Means between 0 and 1 vary less than
    passes and failures do, so for them it errs on the wide side.
    """
    tasks, mean = len(task_means), fmean(task_means)
    centre = mean + _Z**2 / (2 * tasks)
    spread = _Z * sqrt(mean * (1 - mean) / tasks + _Z**2 / (4 * tasks**2))
    scale = 1 + _Z**2 / tasks
    return min(mean, max(0.0, (centre - spread) / scale)), max(mean, min(1.0, (centre + spread) / scale))
