"""Which stage, or size, the standing sample should reach. Nothing here bears on a window's validity."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from scipy.stats import betabinom

from cppol.config import Config
from cppol.records.rules import RULES, limits
from cppol.stats.sampling.staircase import chance_at_most, levels, stage_sizes
from cppol.windows.evidence import Count
from cppol.windows.order import Order, too_many

_PRIOR_LABELS = 5  # as a multiple of 1 / limit
_PRIOR_RATE = {True: 0.2, False: 0.5}  # as a share of the limit; a floor is usually set near the truth
_LARGE_POOL = 10**7
_SLIDING = 1.15  # a sliding window asks for some rows that then fall out of its first stage


def chances(
    order: Order,
    sizes: Sequence[int],
    rule: str,
    counts: Sequence[Count],
    stuck: float,
    config: Config,
    delta: float,
) -> list[float]:
    """For each stage, the chance that it decides the rule once its rows are back.

    `stuck` is the share of rows that stay gaps, and so count against an ok.
    """
    limit = RULES[rule].bad(limits(config.policy)[rule])
    prior = _PRIOR_LABELS / max(limit, 0.002)
    labels = sum(count.labels for count in counts) + prior
    rate = (sum(count.bad for count in counts) + prior * limit * _PRIOR_RATE[RULES[rule].ceiling]) / labels
    rate, population = min(max(rate, 1e-6), 0.999), order.population
    failing = min(too_many(order, limit, config.labeling) + int(np.nansum(order.added)), population)
    allowed = math.floor((limit + config.labeling.false_novel_rate * (1 - limit)) * population)
    found = []
    for size, level in zip(sizes, levels(len(sizes), delta), strict=True):
        marks = order.marks[:size]
        marked, unknown = round(np.nansum(marks)), size - int(np.isfinite(marks).sum())
        passes = _most_to_rule_out(size, max(failing, 0), population, level) - marked
        breaches = size - _most_to_rule_out(size, population - allowed, population, level) - marked
        noisy = min(rate + stuck, 0.999)
        ok = betabinom.cdf(passes, unknown, labels * noisy, labels * (1 - noisy))
        found.append(float(ok + betabinom.sf(breaches - 1, unknown, labels * rate, labels * (1 - rate))))
    return found


def _most_to_rule_out(size: int, marked: int, population: int, level: float) -> int:
    """The largest count in a sample that rules out so many marked rows; -1 if none does."""
    return (
        bisect_left(range(size + 1), True, key=lambda x: chance_at_most(x, size, marked, population) > level)
        - 1
    )


def first_stage(config: Config) -> int:
    """The rows that a window of a large pool needs, if its traffic is healthy."""
    limit = min(RULES[name].bad(limit) for name, limit in limits(config.policy).items())
    failing = math.floor(limit * (1 - config.labeling.miss_rate) * _LARGE_POOL) + 1
    return stage_sizes(failing, _LARGE_POOL, config.novel_mass.delta)[0]


def nightly_cost(size: int, config: Config) -> float:
    """The rows that keep a window of this size filled."""
    days = config.policy.window_days
    return size / days * (_SLIDING if days > 1 else 1)
