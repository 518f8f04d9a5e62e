"""How many of the rows flagged as novel may be known rows, and which rows to flag."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.conformal.envelopes import dkw_envelope, exact_envelope, simulated_envelope
from cppol.stats.conformal.ranks import cells_up_to, checked_counts, conformal_p_values, rank_counts
from cppol.stats.results import Bools, Floats, Guarantee, Ints

METHODS = ("dkw", "simulated", "exact")


@dataclass(frozen=True, eq=False)
class Flags:
    """The pool rows with p ≤ `p_threshold`; on average at most `fdr` of them are known rows."""

    flagged: Bools
    p_threshold: float
    method: str
    fdr: float
    guarantee: Guarantee = "finite-sample"
    about: str = "the flagged rows"
    note: str = ""


def fdp_bound(
    calibration_scores: ArrayLike,
    pool_scores: ArrayLike,
    p_threshold: float,
    delta: float = 0.05,
    *,
    method: str = "dkw",
    runs: int = 2000,
    seed: int = 0,
) -> float:
    """An upper bound on the share of known rows among the pool rows with p ≤ `p_threshold`.

    If known rows are exchangeable with the calibration rows, it holds for all thresholds at once with
    probability 1 − δ, so the threshold may be chosen from the data; the method may not. "dkw" is the
    paper's formula. "simulated" (`runs` runs of the urn from `seed`) and "exact" are far sharper at
    small thresholds. With no row flagged the bound is 0.

    >>> known = np.linspace(0, 0.5, 2000)
    >>> pool = np.concatenate([np.linspace(0, 0.5, 900), np.full(100, 0.9)])
    >>> [round(fdp_bound(known, pool, 0.001, method=method), 2) for method in ("dkw", "exact")]
    [0.57, 0.05]
    """
    checks.choice("method", method, METHODS)
    checks.level("delta", delta)
    counts = rank_counts(calibration_scores, pool_scores)
    cells = cells_up_to(len(counts) - 1, checks.share("p_threshold", p_threshold))
    runs, seed = checks.count("runs", runs, 1), checks.count("seed", seed)
    flagged = int(counts[::-1][:cells].sum())
    if not flagged:
        return 0.0
    if method == "dkw":
        return min(1.0, float(dkw_envelope(counts, delta)[cells - 1]) / flagged)
    if method == "simulated":
        return _tightened(simulated_envelope(counts, delta, runs, seed), counts, cells) / flagged
    return false_discoveries_from_counts(counts, p_threshold, delta) / flagged


def false_discoveries_from_counts(counts: ArrayLike, p_threshold: float, delta: float = 0.05) -> int:
    """The most known rows that there can be with p ≤ `p_threshold`, from a pool's `rank_counts`.

    This is the "exact" method of `fdp_bound`, as a number of rows. One `delta` covers all thresholds.

    >>> false_discoveries_from_counts([1] * 999 + [200], p_threshold=0.001)
    7
    """
    checks.level("delta", delta)
    checked = checked_counts(counts)
    cells = cells_up_to(len(checked) - 1, checks.share("p_threshold", p_threshold))
    return _tightened(exact_envelope(checked, delta), checked, cells) if cells else 0


def benjamini_hochberg(
    calibration_scores: ArrayLike, pool_scores: ArrayLike, fdr: float = 0.1, *, storey: bool = False
) -> Flags:
    """Flag pool rows so that, on average, at most `fdr` of the flagged rows are known rows.

    Known rows must be exchangeable with the calibration rows. `storey` estimates their share from the
    p-values above ½, and flags more when novel rows are many. For one batch, use `fdp_bound`.

    >>> benjamini_hochberg(np.linspace(0, 0.5, 99), [0.2, 0.9, 0.8]).flagged.tolist()
    [False, True, True]
    """
    checks.level("fdr", fdr)
    calibration = checks.numbers("calibration_scores", calibration_scores)
    p_values = conformal_p_values(calibration, pool_scores)
    size = len(calibration) + 1
    known, highest = float(len(p_values)), 1.0
    if storey:
        # The guarantee needs a cut that a p-value can take, the added 1, and no cap at the pool's size.
        highest = size // 2 / size
        known = (1 + int(np.sum(p_values > highest))) / (1 - highest)
    ordered = np.sort(p_values)
    passed = (ordered * known <= fdr * np.arange(1, len(ordered) + 1) * (1 + 1e-12)) & (ordered <= highest)
    threshold = float(ordered[passed].max(initial=0.0))
    note = ""
    if size * fdr < 1:
        note = f"Too few rows: it takes at least {int(np.ceil(1 / fdr)) - size:,} more calibration rows."
    return Flags(p_values <= threshold, threshold, "storey" if storey else "bh", fdr, note=note)


def flag_threshold(counts: Ints, fdr: float) -> float:
    """The `p_threshold` of `benjamini_hochberg`, from a pool's `rank_counts`.

    >>> flag_threshold(np.array([1] + [0] * 98 + [2]), fdr=0.1)
    0.01
    """
    rows, p_values = counts[::-1], np.arange(1, len(counts) + 1) / len(counts)
    passed = (p_values * rows.sum() <= fdr * rows.cumsum() * (1 + 1e-12)) & (rows > 0)
    return float(p_values[passed].max(initial=0.0))


def _tightened(envelope: Floats, counts: Ints, cells: int) -> int:
    """Novel rows proven at a smaller threshold are still flagged; a larger one's bound also applies."""
    flagged = np.cumsum(counts[::-1])
    proven_novel = np.max(flagged[:cells] - envelope[:cells], initial=0)
    return int(min(flagged[cells - 1] - proven_novel, envelope[cells - 1 :].min()))
