"""Charts with one step for each night. A night's place is its index in the timeline."""

import datetime as dt
import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cppol import phrases
from cppol.records.base import RuleName
from cppol.records.history import Brief
from cppol.report.evidence import policy_bound
from cppol.report.svg import COLOURS, NARROW, canvas, panel
from cppol.report.timeline import Timeline
from cppol.stats.results import Floats

FEWEST_STEPS = 7  # so that a first night is not a chart's whole width
LANE = 15


def novel_mass(timeline: Timeline, audits: Collection[dt.date], width: int) -> Figure:
    height, lanes = (190 if width == NARROW else 230), _lanes(timeline, audits)
    foot = 24 + LANE * len(lanes)
    figure = canvas(width, foot + 14 + height + 12)
    axes = panel(figure, 70, foot + 14, height)
    bound = _series(timeline, policy_bound)
    robust = _series(timeline, lambda night: night.label_free.mix_robust)
    limit, estimate, lower, upper = _labeled(timeline, "novel_mass")
    top = _reach(np.concatenate([1.5 * limit, bound, robust, estimate]), upper)
    axes.set_ylim(-0.02 * top, top)
    axes.spines["bottom"].set_visible(False)
    _steps(axes, robust, "robust", color=COLOURS["bound"], linewidth=1.3, linestyle=(0, (1, 1.3)))
    _steps(axes, bound, "bound", color=COLOURS["bound"], linewidth=2 if len(bound) < width / 4 else 1.2)
    _plot(axes, timeline, limit, estimate, lower, upper)
    axes.set_xticks([])
    below = panel(figure, 70, 24, LANE * len(lanes))
    _draw_lanes(below, lanes)
    _date_axis(below, timeline)
    return figure


def quality(timeline: Timeline, rule: RuleName) -> Figure:
    figure = canvas(NARROW, 200)
    axes = panel(figure, 46, 24, 164)
    limit, estimate, lower, upper = _labeled(timeline, rule)
    depth = _reach(1 - np.concatenate([limit, estimate]), 1 - lower)
    axes.set_ylim(1 - depth, 1 + 0.02 * depth)
    _plot(axes, timeline, limit, estimate, lower, upper)
    _date_axis(axes, timeline)
    return figure


def _series(timeline: Timeline, read: Callable[[Brief], float | None]) -> Floats:
    """NaN where the night or its figure is missing, which breaks a line there."""
    return np.array([read(night) if night else None for night in timeline.days.values()], dtype=np.float64)


def _labeled(timeline: Timeline, rule: RuleName) -> tuple[Floats, Floats, Floats, Floats]:
    def end(name: str) -> Floats:
        return _series(timeline, lambda night: getattr(night.labeled.get(rule), name, None))

    return (
        _series(timeline, lambda night: night.limits.get(rule)),
        end("estimate"),
        end("lower"),
        end("upper"),
    )


def _reach(figures: Floats, ends: Floats) -> float:
    """How far an axis goes: past every figure, but one very wide interval must not flatten the rest."""
    needed = np.nanmax(np.append(figures, 0.01))
    wanted = np.nanmax(np.append(ends, needed))
    return float(min(1.02, 1.08 * min(wanted, max(2 * needed, 0.1))))


def _steps(axes: Axes, values: Floats, name: str, **style: Any) -> None:
    edges = np.repeat(np.arange(len(values) + 1) - 0.5, 2)[1:-1]
    axes.plot(edges, np.repeat(values, 2), gid=name, **style)


def _plot(
    axes: Axes, timeline: Timeline, limit: Floats, estimate: Floats, lower: Floats, upper: Floats
) -> None:
    """The labeled intervals, the limit, missing nights and model changes."""
    places = np.arange(len(limit), dtype=np.float64)
    step = _fit(axes, len(places))
    low, high = axes.get_ylim()
    missing = [night is None for night in timeline.days.values()]
    axes.broken_barh(_runs(missing), (low, high - low), color=COLOURS["line"], alpha=0.7, linewidth=0)
    ink = {"color": COLOURS["labels"], "zorder": 1.8}
    ends = np.column_stack([lower, upper, np.full_like(places, np.nan)]).ravel()
    thick = min(max(0.5 * step, min(step, 1.6)), 7)
    axes.plot(np.repeat(places, 3), ends, linewidth=thick, alpha=0.45, gid="intervals", **ink)
    axes.plot(places, estimate, "o", markersize=max(thick, 1.6), markeredgewidth=0, gid="estimates", **ink)
    for cut, edge, arrow in (upper > high, high, "^"), (lower < low, low, "v"):
        axes.plot(places[cut], np.full(cut.sum(), edge), arrow, markersize=4, clip_on=False, gid=arrow, **ink)
    _steps(axes, limit, "limit", color=COLOURS["ink"], linewidth=1.3, linestyle=(0, (4, 2)))
    changes = np.flatnonzero(np.isin(list(timeline.days), timeline.model_changes)) - 0.5
    marked = {"color": COLOURS["muted"], "linewidth": 0.8, "clip_on": False, "gid": "models"}
    poles = np.tile([low, high, np.nan], len(changes))
    axes.plot(np.repeat(changes, 3), poles, marker="D", markersize=5, markevery=slice(1, None, 3), **marked)
    ticks = [
        tick for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= tick <= high
    ]
    axes.set_yticks(ticks, [phrases.limit(round(tick, 9) + 0) for tick in ticks])
    axes.grid(axis="y")


def _fit(axes: Axes, nights: int) -> float:
    """Set the span of the nights, and return the width of one."""
    steps = max(nights, FEWEST_STEPS)
    axes.set_xlim(-0.5, steps - 0.5)
    return float(axes.bbox.width / axes.figure.dpi * 72 / steps)


def _runs(flags: list[bool], inset: float = 0) -> list[tuple[float, float]]:
    """The start and length of each stretch of flagged nights."""
    starts, stops = np.flatnonzero(np.diff([0, *map(int, flags), 0])).reshape(-1, 2).T
    return [(a - 0.5 + inset, b - a - 2 * inset) for a, b in zip(starts, stops, strict=True)]


def _lanes(timeline: Timeline, audits: Collection[dt.date]) -> dict[str, list[str | None]]:
    """For each lane and night: a full mark, a thin one for a carried verdict, or none."""
    nights = timeline.days.values()
    lanes: dict[str, list[str | None]] = {
        verdict: [
            ("thin" if n.carried_from else "full") if n and n.verdict == verdict else None for n in nights
        ]
        for verdict in ("breach", "undecided", "ok")
    }
    lanes["missing"] = [None if night else "full" for night in nights]
    lanes["audit"] = ["full" if date in audits else None for date in timeline.days]
    return {name: marks for name, marks in lanes.items() if name in COLOURS or any(marks)}


def _draw_lanes(axes: Axes, lanes: dict[str, list[str | None]]) -> None:
    """A verdict is told by its lane, so that it needs no colour."""
    for row, (name, marks) in enumerate(lanes.items()):
        colour = COLOURS[{"missing": "muted", "audit": "labels"}.get(name, name)]
        for mark, height in ("full", 0.72), ("thin", 0.24):
            runs = _runs([found == mark for found in marks])
            axes.broken_barh(
                runs, (row - height / 2, height), color=colour, linewidth=0.4, gid=f"{name}-{mark}"
            )
    axes.set_ylim(len(lanes) - 0.4, -0.5)
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.grid(axis="y")


def _date_axis(axes: Axes, timeline: Timeline) -> None:
    dates = list(timeline.days)
    apart = 52 / _fit(axes, len(dates))  # nights between labels that do not touch
    if apart > 21 or len(dates) > 120:
        months = next(count for count in (1, 2, 3, 4, 6) if count * 28 >= apart)
        ticks = [i for i, date in enumerate(dates) if date.day == 1 and (date.month - 1) % months == 0]
        labels = [f"{dates[i]:%Y}" if dates[i].month == 1 else f"{dates[i]:%b}" for i in ticks]
    else:
        every = math.ceil(apart) if apart <= 4 else 7 * math.ceil(apart / 7)
        ticks = list(range(len(dates) - 1, -1, -every))
        labels = [f"{dates[i]:%b} {dates[i].day}" for i in ticks]
    axes.set_xticks(ticks, labels)
