"""Lays out the plot of score against cost. Positions are shares of its width and height, from the lower left."""

from dataclasses import dataclass
from math import ceil, floor, log10

from ..standings import Standings


@dataclass(frozen=True)
class Point:
    #: The run's number in the table, from 1.
    number: int
    title: str
    x: float
    y: float
    #: The ends of the score's interval.
    low: float
    high: float


@dataclass(frozen=True)
class Plot:
    points: list[Point]
    #: The position and the label of each tick.
    scores: list[tuple[float, str]]
    costs: list[tuple[float, str]]
    #: Runs of unknown cost stand in their order to the right of this, off the axis. It is 1 if there are none.
    unknown_from: float
    #: The factor that turns a score into a position.
    scale: float


def plot(table: Standings) -> Plot | None:
    scored = [(number, row, row.score) for number, row in enumerate(table.rows, 1) if row.score is not None]
    if not scored:
        return None
    unknown = [number for number, row, _ in scored if row.cost is None]
    costs = [row.cost for _, row, _ in scored if row.cost is not None]
    edge = 0.0 if not costs else 0.75 if unknown else 1.0
    dollars, shares = _ticks(max(costs, default=0) or 1), _ticks(max(row.interval[1] for _, row, _ in scored) or 1)
    width, top = 0.94 * edge / dollars[-1], shares[-1]
    points = []
    for number, row, score in scored:
        x = edge + (1 - edge) * (unknown.index(number) + 0.5) / len(unknown) if row.cost is None else row.cost * width
        title = f"{row.contender.name}: {score:.1%}"
        points.append(Point(number, title, x, score / top, row.interval[0] / top, row.interval[1] / top))
    return Plot(
        points,
        [(share / top, f"{100 * share:g}%") for share in shares],
        [(cost * width, f"${cost:g}") for cost in dollars if costs],
        edge,
        1 / top,
    )


def _ticks(most: float) -> list[float]:
    """Return up to six round numbers, from 0 to at least ``most``."""
    unit = 10.0 ** floor(log10(most / 5))
    step = next(unit * each for each in (1, 2, 5, 10) if round(most / (unit * each), 9) <= 5)
    return [step * tick for tick in range(ceil(round(most / step, 9)) + 1)]
