"""The floor on coverage over all traffic, novel rows included (CP-POL, Theorems 3.3, 3.6 and 3.7)."""

import math
from numbers import Real

import numpy as np
import scipy
from numpy.typing import ArrayLike

from cppol.stats import checks


def coverage_floor(
    alpha: float, novel_upper: float, *, novel_lower: float = 0.0, detection_rate: float = 0.0
) -> float:
    """(1−π)(1−α) + π·`detection_rate`, at the worst novel mass π between its two bounds.

    `detection_rate` is a lower bound on the chance that a novel row is answered NOVEL. The floor
    assumes no drift among known rows, and is an average over calibration sets.

    >>> round(coverage_floor(alpha=0.1, novel_upper=0.2, detection_rate=0.5), 2)
    0.82
    """
    known = 1 - checks.level("alpha", alpha)
    ends = checks.share("novel_lower", novel_lower), checks.share("novel_upper", novel_upper)
    if ends[0] > ends[1]:
        raise ValueError(f"novel_lower must lie in [0, novel_upper = {novel_upper}], got {novel_lower}")
    detected = checks.share("detection_rate", detection_rate)
    return float(min((1 - share) * known + share * detected for share in ends))


def declared_detection_rate(
    calibration_scores: ArrayLike,
    cut: float,
    delta: float,
    *,
    margin: float | None = None,
    dominance: float | None = None,
    dominance_from: float | None = None,
) -> float:
    """A lower bound on the chance that a novel row scores above `cut`, from what the user declares.

    `margin` declares that every novel row scores at least that. `dominance` declares that novel scores
    are at least that many times as dense as known ones, from `dominance_from` up (from the cut, if it
    is left out). If the declaration is true and the calibration rows are independent, the bound is
    wrong with probability at most `delta`, even for a cut chosen from them. With none it is 0.

    >>> round(declared_detection_rate(np.linspace(0, 1, 5000), 0.9, 0.05, dominance=5), 2)
    0.41
    """
    scores = checks.numbers("calibration_scores", calibration_scores)
    checks.level("delta", delta)
    for name, value in {"cut": cut, "margin": margin, "dominance_from": dominance_from}.items():
        if (value is not None or name == "cut") and (not isinstance(value, Real) or math.isnan(value)):
            raise ValueError(f"{name} must be a number in [-inf, inf], got {value}")
    if dominance is not None and not (isinstance(dominance, Real) and 1 <= dominance < math.inf):
        raise ValueError(f"dominance must lie in [1, inf), got {dominance}")
    if margin is not None and margin > cut:
        return 1.0
    above = int(np.sum(scores > (cut if dominance_from is None else max(cut, dominance_from))))
    if dominance is None or above == 0:
        return 0.0
    # The cut depends on these scores, so every count j that it could leave above it pays δ/(j·H_m).
    harmonic = scipy.special.digamma(len(scores) + 1) + np.euler_gamma
    false_positive_rate = scipy.special.betaincinv(above, len(scores) + 1 - above, delta / (above * harmonic))
    return min(1.0, float(dominance * false_positive_rate))
