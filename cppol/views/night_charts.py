"""What the charts of the newest night's pool draw. Places are percentages, as in `charts`."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence

from cppol.records.night import Scores

_DECADES = 3  # from 100% to 0.1%
# The least size in each bar.
_SIZES = {0: "NOVEL", 1: "1 class", 2: "2", 3: "3", 4: "4 to 5", 6: "6 to 10", 11: "11 to 50", 51: "over 50"}


def place(scores: Scores, score: float) -> float:
    low, high = scores.edges[0], scores.edges[-1]
    return round(100 * (score - low) / (high - low), 2) if high > low else 50


def tail(scores: Scores, rows: Sequence[int]) -> str:
    """An SVG path of tail shares on a log scale: novel rows are a small excess, which a histogram hides."""
    points = [
        f"{place(scores, edge)} {100 * math.log10(sum(rows) / above) / _DECADES:.2f}"
        for at, edge in enumerate(scores.edges)
        if (above := sum(rows[at:]))
    ]
    return f"M{'L'.join(points)}h0" if points else ""


def ticks(scores: Scores) -> list[float]:
    """Up to five round scores."""
    low, high = scores.edges[0], scores.edges[-1]
    if high <= low:
        return [low]
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * times for times in (1, 2, 2.5, 5, 10, 20) if 5 * unit * times > high - low)
    return [step * tick for tick in range(math.ceil(low / step), math.floor(high / step) + 1)]


def set_sizes(rows_by_size: Mapping[int, int]) -> dict[str, float]:
    """Each bar's share of the rows, up to the largest sets."""
    least, total = list(_SIZES), sum(rows_by_size.values())
    shares = {name: 0.0 for size, name in _SIZES.items() if size <= max(3, *rows_by_size)}
    for size, rows in rows_by_size.items():
        shares[_SIZES[least[bisect_right(least, size) - 1]]] += rows / total
    return shares
