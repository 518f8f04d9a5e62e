"""Lower bounds on the novel mass from scores alone. Without labels there is no upper bound."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.conformal.ranks import checked_counts, rank_counts, spread_ranks
from cppol.stats.conformal.urn import below_rank_cdf
from cppol.stats.results import Interval, Ints

METHODS = ("exact", "dkw")
_RANKS_PER_MILLE = (200, 350, 500, 650, 750, 825, 880, 920, 950, 970, 982, 990, 995, 998)
_RESOLUTION = 1 << 20


def novel_mass_bound(
    calibration_scores: ArrayLike, pool_scores: ArrayLike, delta: float = 0.05, method: str = "exact"
) -> Interval:
    """A lower bound on the novel mass that is wrong with probability at most `delta`.

    "exact" assumes that the pool's known rows are exchangeable with the calibration rows, and bounds
    the share in this pool. "dkw" assumes independent rows, and bounds the share in the traffic behind
    it. Novel rows may score anything, and ties are safe. A bound of 0 does not mean "no novelty".

    >>> known = np.linspace(0, 0.5, 2000)
    >>> pool = np.concatenate([np.linspace(0, 0.5, 900), np.full(100, 0.9)])
    >>> round(novel_mass_bound(known, pool).lower, 2)
    0.09
    """
    return novel_mass_from_counts(rank_counts(calibration_scores, pool_scores), delta, method)


def novel_mass_from_counts(counts: ArrayLike, delta: float = 0.05, method: str = "exact") -> Interval:
    """`novel_mass_bound` from the summed `rank_counts` of a pool.

    >>> novel_mass_from_counts([0], 0.05, "exact").lower
    0.0
    """
    checks.level("delta", delta)
    checks.choice("method", method, METHODS)
    cells = checked_counts(counts)
    n_calibration, n_pool = len(cells) - 1, int(cells.sum())
    if method == "exact":
        lower = (n_pool - most_known_rows(cells, delta)) / n_pool if n_pool else 0.0
        about = "the pool's rows"
    else:
        lower = _dkw(cells, delta) if n_calibration and n_pool else 0.0
        about = "the traffic that the pool was drawn from"
    note = _shortage_note(n_calibration, n_pool, _rows_needed(delta, method))
    return Interval(lower, 1.0, method, "finite-sample", delta, about, note=note)


def most_known_rows(counts: Ints, delta: float) -> int:
    """An upper bound on the number of known rows in the pool, wrong with probability at most `delta`.

    Each rank gives an exact p-value for "there are n known rows". The counts below the ranks form a
    Markov chain that is monotone in both directions, so Simes' test may join the p-values, and it
    rejects whenever δ/G would. Every p-value falls as n grows, which makes bisection exact.
    """
    n_calibration, n_pool = len(counts) - 1, int(counts.sum())
    if not n_calibration or not n_pool:
        return n_pool
    ranks = spread_ranks(n_calibration, _RANKS_PER_MILLE)
    at_or_below = np.cumsum(counts)[ranks - 1]
    limits = delta * np.arange(1, len(ranks) + 1) / len(ranks)
    kept, refused = int(at_or_below[0]), n_pool + 1
    estimate = np.min(at_or_below * (n_calibration + 1.0) / ranks)
    spread = n_pool * math.sqrt(1 / n_calibration + 1 / n_pool)
    # Two probes that usually bracket the answer save most of the steps.
    probes = [int(estimate), int(estimate + 2 * spread), n_pool]
    while probes or refused - kept > 1 + n_pool // _RESOLUTION:
        n_known = probes.pop() if probes else (kept + refused) // 2
        if not kept < n_known < refused:
            continue
        p_values = below_rank_cdf(at_or_below, n_known, ranks, n_calibration)
        if (np.sort(p_values) <= limits[: len(ranks)]).any():
            # A p-value above δ only grows as n falls, so its rank has no more to say.
            refused, ranks, at_or_below = n_known, ranks[p_values <= delta], at_or_below[p_values <= delta]
        else:
            kept = n_known
    return refused - 1


def _shortage_note(n_calibration: int, n_pool: int, needed: int) -> str:
    """Say how many more rows a bound needs before it can see a novel mass of about 10%."""
    sizes = {"calibration": n_calibration, "pool": n_pool}
    short = [f"{needed - size:,} more {name} rows" for name, size in sizes.items() if size < needed]
    if not short:
        return ""
    return f"Too few rows: it takes about {' and '.join(short)} to detect a novel mass of 10%."


def _rows_needed(delta: float, method: str) -> int:
    """Rows on each side at which 10% of rows that outscore every known row just lift the bound."""
    if method == "dkw":
        return math.ceil(math.log(4 / delta) / (2 * 0.05**2))
    # A tenth of n rows top all n calibration scores by chance about once in 2^(n/10).
    return math.ceil(10 * math.log2(len(_RANKS_PER_MILLE) / delta))


def _dkw(counts: Ints, delta: float) -> float:
    n_calibration, n_pool = len(counts) - 1, int(counts.sum())
    spread = math.log(4 / delta) / 2
    known = np.arange(1, n_calibration + 1) / n_calibration - math.sqrt(spread / n_calibration)
    mixed = np.cumsum(counts[:-1]) / n_pool + math.sqrt(spread / n_pool)
    usable = known > 0
    return float(np.max(1 - mixed[usable] / known[usable], initial=0.0))
