"""Envelopes: entry l−1 bounds the number of known rows with p ≤ l/(m+1), for every l at once."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

from cppol.stats.conformal.transductive import transductive_margin
from cppol.stats.conformal.urn import below_rank_cdf
from cppol.stats.novelty.novel_mass import most_known_rows
from cppol.stats.results import Floats, Ints

_SHARE_FOR_KNOWN_ROWS = 0.05
_SINGLE_CELLS = 4
_BLOCK_GROWTH = 1.6
_MOST_CHECKPOINTS = 1500
_RUNS_AT_ONCE = 500


def dkw_envelope(counts: Ints, delta: float) -> Floats:
    """The uniform bound of Gazin, Blanchard and Roquain, with their estimate of the known rows."""
    n_calibration, known = len(counts) - 1, int(counts.sum())
    steps = np.arange(1, n_calibration + 2) / (n_calibration + 1)
    unflagged = known - np.cumsum(counts[::-1])
    while True:
        # r·λ(r) grows with r, so it is its own running maximum, and this descent finds the largest r.
        slack = known * transductive_margin(n_calibration, known, delta)
        allowed = int(np.min((unflagged[:-1] + slack) / (1 - steps[:-1]), initial=known) + 1e-9)
        if allowed >= known:
            return known * steps + slack
        known = allowed


def simulated_envelope(counts: Ints, delta: float, runs: int, seed: int) -> Floats:
    """An envelope calibrated on seeded runs of the urn, at a cost that does not grow with the pool."""
    size, n_pool = len(counts), int(counts.sum())
    place = math.ceil((runs + 1) * (1 - Fraction(str(delta))))
    if place > runs or not n_pool:
        return np.full(size, float(n_pool))
    cells = np.arange(1, size + 1)
    checkpoints = cells
    if size > _MOST_CHECKPOINTS:
        checkpoints = np.unique(np.geomspace(1, size, _MOST_CHECKPOINTS).round().astype(np.int64))
    # On the arcsine scale every checkpoint has about the same spread, so small thresholds stay sharp.
    centre = np.arcsin(np.sqrt(checkpoints / size))
    rng = np.random.default_rng(seed)
    excess = np.empty(runs)
    for start in range(0, runs, _RUNS_AT_ONCE):
        weights = rng.dirichlet(np.diff(checkpoints, prepend=0), min(_RUNS_AT_ONCE, runs - start))
        shares = np.cumsum(rng.multinomial(n_pool, weights), axis=1) / n_pool
        excess[start : start + _RUNS_AT_ONCE] = (np.arcsin(np.sqrt(shares)) - centre).max(axis=1)
    angles = np.minimum(centre + np.sort(excess)[place - 1], np.pi / 2)
    most = np.floor(n_pool * np.sin(angles) ** 2 * (1 + 1e-12) + 1e-9)
    return np.asarray(most[np.searchsorted(checkpoints, cells)], dtype=np.float64)


def exact_envelope(counts: Ints, delta: float) -> Floats:
    """An envelope from the urn's exact tails, with no simulation, for the most known rows there can be."""
    known = most_known_rows(counts, delta * _SHARE_FOR_KNOWN_ROWS)
    cells = np.arange(1, len(counts) + 1)
    if len(counts) == 1 or not known:
        return np.full(len(counts), float(known))
    starts, slopes = _lines(len(counts) - 1, known, delta * (1 - _SHARE_FOR_KNOWN_ROWS))
    most = np.floor(slopes[np.searchsorted(starts, cells, side="right") - 1] * cells * (1 + 1e-9))
    most[-1] = known
    return np.asarray(np.minimum(most, known), dtype=np.float64)


@lru_cache(maxsize=16)
def _lines(n_calibration: int, known: int, delta: float) -> tuple[Ints, Floats]:
    """Blocks of cells, and for each a slope with V(l) ≤ slope·l throughout the block.

    The cells' counts are exchangeable, so V(l)/l is a reverse martingale. By Doob's inequality the
    mean of the top γ of its law at a block's start bounds it over the block, but for a chance of γ.
    A block of one cell needs only the quantile. Both grow with `known`, so an upper bound will do.
    """
    blocks = math.ceil(math.log(n_calibration + 1, _BLOCK_GROWTH))
    later = (_SINGLE_CELLS + 1) * _BLOCK_GROWTH ** np.arange(blocks)
    starts = np.concatenate([np.arange(1, _SINGLE_CELLS + 1), later.astype(np.int64)])
    starts = starts[starts <= n_calibration]
    weights = 1 / np.sqrt(np.arange(1, len(starts) + 1))
    chances = delta * weights / weights.sum()
    ranks = n_calibration + 1 - starts

    def beyond(most: Ints) -> Floats:
        return below_rank_cdf(known - most - 1, known, ranks, n_calibration)

    low, quantile = np.full(len(starts), -1), np.full(len(starts), known)
    while (quantile - low > 1).any():
        middle = (low + quantile + 1) // 2
        fits = beyond(middle) <= chances
        low, quantile = np.where(fits, low, middle), np.where(fits, middle, quantile)
    # E[V; V > c] is E[V] times a tail of the urn in which one known row has joined the calibration.
    size_biased = below_rank_cdf(known - quantile - 1, known - 1, ranks, n_calibration + 1)
    overshoot = known * starts / (n_calibration + 1) * size_biased - quantile * beyond(quantile)
    most = quantile + np.where(starts > _SINGLE_CELLS, np.maximum(overshoot, 0) / chances, 0)
    return starts, most / starts
