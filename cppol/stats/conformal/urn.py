"""The Pólya urn that conformal p-values follow (Gazin, Blanchard and Roquain, joint law theorem)."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.conformal.ranks import cells_up_to
from cppol.stats.results import Floats, Ints

# By Bernstein's inequality, less than this lies outside the window that `below_rank_cdf` sums.
_BEYOND_WINDOW = 1e-15


def below_rank_cdf(count: Ints, n_known: int, ranks: Ints, n_calibration: int) -> Floats:
    """P(at most count[i] of `n_known` exchangeable rows lie below the ranks[i]-th calibration score).

    That is the chance of at least ranks[i] calibration rows among the lowest count[i] + ranks[i] of
    all rows. This hypergeometric law has a spread of at most √m/2, however large the pool is.
    """
    total = n_calibration + n_known
    drawn = (np.clip(count, 0, n_known) + ranks).astype(np.float64)[:, None]
    mean = drawn * n_calibration / total
    variance = mean * (n_known / total) * (total - drawn) / max(total - 1, 1)
    reach = int(8.5 * np.sqrt(variance.max())) + 25
    least, most = np.maximum(drawn - n_known, 0), np.minimum(drawn, n_calibration)
    first = np.maximum(np.floor(mean) - reach, least)
    marked = first + np.arange(int(min(2 * reach, (most - first).max())) + 1)
    # Ratios of neighbouring terms keep their precision at a billion rows, where log-gamma does not.
    rise = np.maximum(n_calibration - marked, 0) * np.maximum(drawn - marked, 0)
    ratios = rise / ((marked + 1) * (marked + (n_known + 1 - drawn)))
    logs = np.zeros_like(marked)
    np.cumsum(np.log(np.maximum(ratios[:, :-1], 1e-300)), axis=1, out=logs[:, 1:])
    weights = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -700))
    tail = np.sum(weights, axis=1, where=marked >= ranks[:, None]) / weights.sum(axis=1)
    return np.where(count < 0, 0.0, np.minimum(tail + _BEYOND_WINDOW, 1.0))


def p_values_log_probability(p_values: ArrayLike, n_calibration: int) -> float:
    """The log of the chance that exchangeable, untied scores give exactly these p-values, in order.

    >>> round(float(np.exp(p_values_log_probability([0.5, 0.5], n_calibration=1))), 4)
    0.3333
    """
    size = checks.count("n_calibration", n_calibration) + 1
    steps = checks.numbers("p_values", p_values, within=(0, 1)) * size
    cells = np.rint(steps)
    if (np.abs(steps - cells) > 1e-6).any() or (cells < 1).any():
        return -np.inf
    repeats = np.unique(cells, return_counts=True)[1]
    orders = scipy.special.gammaln(size + len(cells)) - scipy.special.gammaln(size)
    return float(scipy.special.gammaln(repeats + 1).sum() - orders)


def sample_p_values(n_calibration: int, n_test: int, seed: int) -> Floats:
    """One draw of the p-values of `n_test` rows that share a calibration set, whatever the score.

    >>> sample_p_values(n_calibration=9, n_test=3, seed=0).shape
    (3,)
    """
    size = checks.count("n_calibration", n_calibration) + 1
    rng = np.random.default_rng(checks.count("seed", seed))
    cells = rng.choice(size, checks.count("n_test", n_test), p=rng.dirichlet(np.ones(size)))
    return (cells + 1) / size


def miscoverage_pmf(n_calibration: int, n_test: int, alpha: float) -> Floats:
    """The chance that 0, 1, …, `n_test` sets miss at a fixed level, for exchangeable, untied scores.

    >>> miscoverage_pmf(n_calibration=1, n_test=3, alpha=0.5).round(2).tolist()
    [0.25, 0.25, 0.25, 0.25]
    """
    size = checks.count("n_calibration", n_calibration) + 1
    cells = cells_up_to(size - 1, checks.level("alpha", alpha))
    missed = np.arange(checks.count("n_test", n_test) + 1)
    if cells == 0:
        return np.where(missed == 0, 1.0, 0.0)
    betaln = scipy.special.betaln
    ways = -np.log1p(n_test) - betaln(missed + 1, n_test - missed + 1)
    each = betaln(missed + cells, n_test - missed + size - cells) - betaln(cells, size - cells)
    return np.asarray(np.exp(ways + each), dtype=np.float64)
