"""Argument checks whose errors name the argument, its value and the range."""

from collections.abc import Collection, Sized
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats.results import Floats


def level(name: str, value: float) -> float:
    """Return `value` if it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie in (0, 1), got {value}")
    return value


def share(name: str, value: float) -> float:
    """Return `value` if it lies between 0 and 1, ends included."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must lie in [0, 1], got {value}")
    return float(value)


def count(name: str, value: int, least: int = 0) -> int:
    """Return `value` if it is a whole number of at least `least`."""
    if not isinstance(value, Real) or not float(value).is_integer() or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value}")
    return int(value)


def choice(name: str, value: str, options: Collection[str]) -> None:
    if value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")


def numbers(
    name: str,
    values: ArrayLike,
    *,
    ndim: int = 1,
    within: tuple[float, float] = (-np.inf, np.inf),
    gaps: bool = False,
) -> Floats:
    """Return `values` as finite float64 inside `within`; with `gaps`, NaN passes too."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from error
    if array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimension(s), got shape {array.shape}")
    low, high = within
    good = np.isfinite(array) & (array >= low) & (array <= high)
    if gaps:
        good |= np.isnan(array)
    if not good.all():
        where = tuple(int(i) for i in np.argwhere(~good)[0])
        shown = "NaN" if np.isnan(array[where]) else array[where]
        raise ValueError(
            f"{name} must be finite and lie in [{low:g}, {high:g}], got {shown} at index {list(where)}"
        )
    return array


def same_length(**arrays: Sized) -> None:
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise ValueError(f"{' and '.join(arrays)} must have the same length: {lengths}")
