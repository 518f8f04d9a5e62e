"""The rows of a night or a window in their random order, and what they prove about one rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cppol.config import Config, Labeling
from cppol.records.row_keys import Keys
from cppol.records.rules import RULES, limits
from cppol.stats.results import Floats, Ints
from cppol.stats.sampling.staircase import count_bounds, stage_sizes

ANCHOR = -1  # in `Order.places`
EVERY_KEY = 2**64 - 1

_FEWEST = 30  # rows in a first stage, however lax the limit


@dataclass(frozen=True, eq=False)
class Order:
    """The first rows of a uniformly random order of some traffic.

    A day's random anchors are such a first part themselves, so they take that day's first keys, and
    its pool rows follow. Anchors that are not pool rows join the population.
    """

    keys: Keys
    marks: Floats  # 1 if the row counts against the rule, 0 if not, NaN if nobody knows
    nights: Ints  # each row's night, as a day number
    places: Ints  # its place among that night's lowest rows, or ANCHOR
    complete_to: int  # no row with a key up to this one is missing
    pool: int
    rejected: int  # pool rows that could not be read, and so not drawn
    added: Floats  # the marks of all the anchors that are not pool rows

    @property
    def population(self) -> int:
        return self.pool + len(self.added)


@dataclass(frozen=True)
class Proof:
    """Bounds on the share of the pool's rows that count against a rule."""

    lower: float
    upper: float
    estimate: float
    labels: int


def merged(orders: Sequence[Order]) -> Order:
    """Several nights' orders as one. Keys are drawn alike on every night, so it is uniformly random too."""
    keys, complete_to = np.concatenate([order.keys for order in orders]), min(o.complete_to for o in orders)
    at = np.argsort(keys, kind="stable")[: np.count_nonzero(keys <= np.uint64(complete_to))]
    return Order(
        keys=keys[at],
        marks=np.concatenate([order.marks for order in orders])[at],
        nights=np.concatenate([order.nights for order in orders])[at],
        places=np.concatenate([order.places for order in orders])[at],
        complete_to=complete_to,
        pool=sum(order.pool for order in orders),
        rejected=sum(order.rejected for order in orders),
        added=np.concatenate([order.added for order in orders]),
    )


def too_many(order: Order, limit: float, labeling: Labeling) -> int:
    """The fewest marked pool rows that keep a rule from passing. `limit` is of rows against it."""
    allowed = limit * (1 - labeling.miss_rate) * (order.pool + order.rejected) - order.rejected
    return math.floor(round(allowed, 6)) + 1


def stages(order: Order, config: Config, delta: float) -> tuple[int, ...]:
    """The sizes at which the order is tested. They depend on counts and keys, and never on a label."""
    strictest = min(RULES[name].bad(limit) for name, limit in limits(config.policy).items())
    sizes = stage_sizes(too_many(order, strictest, config.labeling), order.population, delta)
    free = int(np.argmax(np.append(order.places, 0) != ANCHOR))  # the anchors that come before any pool row
    first = min(order.population, max(sizes[0], free, _FEWEST))
    return (first, *(size for size in sizes[1:] if size > 1.2 * first or first < size == order.population))


def prove(order: Order, sizes: Sequence[int], delta: float) -> Proof | None:
    """Bounds for the pool, or None without a label. Anchors that are not pool rows are taken out again."""
    if not np.isfinite(order.marks[: sizes[-1]]).any():
        return None
    found, rows = count_bounds(order.marks, order.population, sizes, delta), order.pool + order.rejected
    least, most = (
        found.least - np.count_nonzero(order.added != 0),
        found.most - np.count_nonzero(order.added == 1),
    )
    lower, upper = (min(max(int(count), 0), order.pool) for count in (least, most))
    lower_share, upper_share = lower / rows, (upper + order.rejected) / rows
    estimate = min(max(found.marked / max(found.answered, 1), lower_share), upper_share)
    return Proof(lower_share, upper_share, estimate, found.answered)
