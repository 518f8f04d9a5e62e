"""The frozen results that the statistics return."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Guarantee = Literal["finite-sample", "time-uniform", "asymptotic"]


@dataclass(frozen=True)
class Interval:
    """An interval that misses its target with probability at most `delta`, both sides together.

    `about` names the rows that the target describes. A one-sided bound has its other end at the
    edge of the range, and `note` says what more data would buy when there is too little.
    """

    lower: float
    upper: float
    method: str
    guarantee: Guarantee
    delta: float
    about: str
    estimate: float | None = None
    note: str = ""


@dataclass(frozen=True, eq=False)
class Intervals:
    """One interval for each coefficient or time step; otherwise as `Interval`."""

    lower: Floats
    upper: Floats
    method: str
    guarantee: Guarantee
    delta: float
    about: str
    estimate: Floats | None = None
    note: str = ""
