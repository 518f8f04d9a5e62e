"""The axis of nights: its span, its dates, and the lanes of verdicts and audits along it."""

import datetime as dt
import math
from collections.abc import Collection

import numpy as np
from matplotlib.axes import Axes

from cppol.views.svg import COLOURS
from cppol.views.timeline import Timeline

FEWEST_STEPS = 7  # so that a first night is not a chart's whole width
Lanes = dict[str, list[str | None]]


def fit(axes: Axes, nights: int) -> float:
    """Set the span of the nights, and return the width of one."""
    steps = max(nights, FEWEST_STEPS)
    axes.set_xlim(-0.5, steps - 0.5)
    return float(axes.bbox.width / axes.figure.dpi * 72 / steps)


def runs(flags: list[bool], inset: float = 0) -> list[tuple[float, float]]:
    """The start and length of each stretch of flagged nights."""
    starts, stops = np.flatnonzero(np.diff([0, *map(int, flags), 0])).reshape(-1, 2).T
    return [(a - 0.5 + inset, b - a - 2 * inset) for a, b in zip(starts, stops, strict=True)]


def lanes(timeline: Timeline, audits: Collection[dt.date]) -> Lanes:
    """For each lane and night: a full mark, a thin one for a carried verdict, or none."""
    nights = timeline.days.values()
    marked: Lanes = {
        verdict: [
            ("thin" if n.earlier_end else "full") if n and n.verdict == verdict else None for n in nights
        ]
        for verdict in ("breach", "undecided", "ok")
    }
    marked["missing"] = [None if night else "full" for night in nights]
    marked["drift"] = ["full" if night and night.scores_include == "drift" else None for night in nights]
    marked["audit"] = ["full" if date in audits else None for date in timeline.days]
    return {name: marks for name, marks in marked.items() if name in COLOURS or any(marks)}


def draw_lanes(axes: Axes, lanes: Lanes) -> None:
    """A verdict is told by its lane, so that it needs no colour."""
    for row, (name, marks) in enumerate(lanes.items()):
        colour = COLOURS[{"missing": "muted", "audit": "labels", "drift": "bound"}.get(name, name)]
        for mark, height in ("full", 0.72), ("thin", 0.24):
            spans = runs([found == mark for found in marks])
            axes.broken_barh(
                spans, (row - height / 2, height), color=colour, linewidth=0.4, gid=f"{name}-{mark}"
            )
    axes.set_ylim(len(lanes) - 0.4, -0.5)
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.grid(axis="y")


def label_dates(axes: Axes, timeline: Timeline) -> None:
    dates = list(timeline.days)
    apart = 52 / fit(axes, len(dates))  # nights between labels that do not touch
    if apart > 21 or len(dates) > 120:
        months = next(count for count in (1, 2, 3, 4, 6) if count * 28 >= apart)
        ticks = [i for i, date in enumerate(dates) if date.day == 1 and (date.month - 1) % months == 0]
        labels = [f"{dates[i]:%Y}" if dates[i].month == 1 else f"{dates[i]:%b}" for i in ticks]
    else:
        every = math.ceil(apart) if apart <= 4 else 7 * math.ceil(apart / 7)
        ticks = list(range(len(dates) - 1, -1, -every))
        labels = [f"{dates[i]:%b} {dates[i].day}" for i in ticks]
    axes.set_xticks(ticks, labels)
