"""Checks for arrays of counts, indices and group labels."""

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.results import Ints


def whole_numbers(name: str, values: ArrayLike, *, ndim: int = 1, most: float = 2**53) -> Ints:
    """Return `values` as int64 if each is a whole number from 0 to `most`."""
    array = checks.numbers(name, values, ndim=ndim, within=(0, most))
    broken = array[array != np.floor(array)]
    if broken.size:
        raise ValueError(f"{name} must hold whole numbers in [0, {most:g}], got {broken[0]}")
    return array.astype(np.int64)


def indices(name: str, values: ArrayLike, size: int) -> Ints:
    return whole_numbers(name, values, most=size - 1)


def group_codes(**groups: ArrayLike) -> tuple[list[Ints], int]:
    """Number the labels of several arrays alike, in sorted order; also say how many labels there are."""
    arrays = []
    for name, values in groups.items():
        array = np.asarray(values)
        if array.ndim != 1:
            raise ValueError(f"{name} must have 1 dimension(s), got shape {array.shape}")
        missing = np.isnan(array) if array.dtype.kind == "f" else []
        if array.dtype.kind == "O":
            missing = [_is_missing(label) for label in array]
        if np.any(missing):
            raise ValueError(f"{name} must hold a label for each row, got NaN at index {np.argmax(missing)}")
        if array.dtype.kind == "O":
            array = np.asarray(array.tolist())
        arrays.append(array)
    filled = [array for array in arrays if array.size]
    if len({array.dtype.kind in "biuf" for array in filled}) > 1:
        raise ValueError(f"{' and '.join(groups)} must both hold numbers or both hold text")
    labels, codes = np.unique(np.concatenate(filled or arrays), return_inverse=True)
    return np.split(codes.astype(np.int64), np.cumsum([len(array) for array in arrays])[:-1]), len(labels)


def _is_missing(label: object) -> bool:
    """None, NaN, and pandas' NA, which compares to itself as neither true nor false."""
    equal = label == label
    return label is None or not (isinstance(equal, bool | np.bool_) and equal)
