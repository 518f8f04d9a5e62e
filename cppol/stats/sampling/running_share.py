"""A time-uniform interval for a share that may move, from counts alone.

A simple random sample of n rows, from a pool with a share p, has a count S with
E exp(λS) ≤ (1 − p + p·e^λ)^n (Hoeffding, 1963, Theorem 4). The ratio of the two, multiplied over samples,
is a supermartingale. The logarithm is concave, so it only shrinks if every p is replaced by their average.
"""

import math

import numpy as np

# Fixed, so that an answer that comes late changes no bet.
_STAKES = np.geomspace(0.06, 4, 8)
_HALVINGS = 40


def running_share(marked: int, gaps: int, rows: int, delta: float) -> tuple[float, float]:
    """Bounds on the pools' average share, each pool weighted by the rows that were drawn from it.

    If each sample's size is fixed before its draw, they hold after every sample at once, but for a chance of
    δ/2 on each side. A gap takes its worst value, so gaps may be filled at any time.

    >>> [round(end, 3) for end in running_share(100, 0, 1000, 0.05)]
    [0.072, 0.134]
    """
    return _least(marked, rows, delta / 2), 1 - _least(rows - marked - gaps, rows, delta / 2)


def _least(marked: int, rows: int, alpha: float) -> float:
    low, high, target = 0.0, marked / rows, math.log(len(_STAKES) / alpha)
    for _ in range(_HALVINGS):
        share = (low + high) / 2
        wealth = np.logaddexp.reduce(_STAKES * marked - rows * np.log1p(share * np.expm1(_STAKES)))
        low, high = (share, high) if wealth >= target else (low, share)
    return low
