"""Charts of the newest night's pool. No user's text goes into them: the captions carry it."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cppol import phrases
from cppol.records.night import Scores
from cppol.views.svg import COLOURS, NARROW, canvas, panel

# The least size in each bar.
_SIZES = {0: "NOVEL", 1: "1 class", 2: "2", 3: "3", 4: "4 to 5", 6: "6 to 10", 11: "11 to 50", 51: "over 50"}


def scores(counts: Scores, threshold: float | None) -> Figure:
    """Tail shares on a log scale: novel rows are a small excess at the top, which a histogram hides."""
    figure = canvas(NARROW, 200)
    axes = panel(figure, 46, 40, 150)
    edges = counts.edges[:-1]
    for name, rows, style in (
        ("anchors", counts.calibration, {"color": COLOURS["muted"], "linestyle": (0, (4, 2))}),
        ("pool", counts.pool, {"color": COLOURS["bound"], "linewidth": 2.2}),
    ):
        if any(rows):
            tail = np.cumsum(rows[::-1])[::-1] / sum(rows)
            decades = np.log10(tail, out=np.full_like(tail, np.nan), where=tail > 0)
            axes.plot(edges, decades, marker="o" if np.count_nonzero(tail) == 1 else "", gid=name, **style)
    if threshold is not None and counts.edges[0] <= threshold <= counts.edges[-1]:
        axes.axvline(threshold, color=COLOURS["ink"], linewidth=1.2, linestyle=(0, (1, 2)), gid="threshold")
    axes.set_ylim(-3.3, 0.08)
    axes.set_yticks([0, -1, -2, -3], ["100%", "10%", "1%", "0.1%"])
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:.4g}")
    axes.set_xlabel("novelty score (higher is more novel)")
    axes.grid(axis="y")
    return figure


def set_sizes(rows_by_size: Mapping[int, int]) -> Figure:
    bars = np.searchsorted(list(_SIZES), list(rows_by_size), side="right") - 1
    rows = np.bincount(bars, weights=list(rows_by_size.values()), minlength=4)
    shares = rows / rows.sum()
    figure = canvas(NARROW, 200)
    axes = panel(figure, 62, 6, 188, right=4)
    colours = [COLOURS["bound"]] + [COLOURS["muted"]] * (len(rows) - 1)
    drawn = axes.barh(list(_SIZES.values())[: len(rows)], shares, height=0.62, color=colours)
    axes.bar_label(drawn, [_share(share) for share in shares], padding=5, color=COLOURS["ink"])
    axes.set(xlim=(0, 1.25 * shares.max()), xticks=[])
    axes.invert_yaxis()
    axes.spines["bottom"].set_visible(False)
    return figure


def _share(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else phrases.percent(share)
