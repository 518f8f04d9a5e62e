"""Charts with one step for each night. A night's place is its index in the timeline."""

import datetime as dt
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cppol import phrases
from cppol.records.base import RuleName
from cppol.records.night import Window
from cppol.stats.results import Floats
from cppol.views import time_axis
from cppol.views.night import NightView
from cppol.views.svg import COLOURS, NARROW, canvas, panel
from cppol.views.timeline import Timeline

LANE = 15  # the height of one


def novel_mass(
    timeline: Timeline, audits: Collection[dt.date], width: int, window: Window | None = None
) -> Figure:
    height, lanes = (190 if width == NARROW else 230), time_axis.lanes(timeline, audits)
    foot = 24 + LANE * len(lanes)
    figure = canvas(width, foot + 14 + height + 12)
    axes = panel(figure, 70, foot + 14, height)
    # A bound that counts drift or accepted labels is no novel mass, so it is not drawn as one.
    bound = _series(timeline, lambda night: None if night.scores_include else night.scores_bound)
    robust = _series(timeline, lambda night: None if night.scores_include else night.label_free.mix_robust)
    limit, estimate, lower, upper = _labeled(timeline, "novel_mass")
    top = _reach(np.concatenate([1.5 * limit, bound, robust, estimate]), upper)
    axes.set_ylim(-0.02 * top, top)
    axes.spines["bottom"].set_visible(False)
    # A bare line at 0 would read as "no novelty", so shade all that an unlabeled night leaves possible.
    drift = _series(timeline, lambda night: 0.0 if night.scores_include else None)
    floor = np.repeat(np.where(np.isnan(upper), np.fmin(np.fmin(bound, robust), drift), np.nan), 2)
    axes.fill_between(_edges(bound), floor, top, color=COLOURS["bound"], alpha=0.08, linewidth=0, gid="open")
    _steps(axes, robust, "robust", color=COLOURS["bound"], linewidth=1.3, linestyle=(0, (1, 1.3)))
    _steps(axes, bound, "bound", color=COLOURS["bound"], linewidth=2 if len(bound) < width / 4 else 1.2)
    _plot(axes, timeline, limit, estimate, lower, upper)
    if window:
        first, last = ((date - next(iter(timeline.days))).days for date in (window.first, window.last))
        shade: dict[str, Any] = {"color": COLOURS["labels"], "alpha": 0.13, "linewidth": 0, "gid": "window"}
        axes.axvspan(first - 0.5, last + 0.5, **shade)
    axes.set_xticks([])
    below = panel(figure, 70, 24, LANE * len(lanes))
    time_axis.draw_lanes(below, lanes)
    time_axis.label_dates(below, timeline)
    return figure


def quality(timeline: Timeline, rule: RuleName) -> Figure:
    figure = canvas(NARROW, 200)
    axes = panel(figure, 46, 24, 164)
    limit, estimate, lower, upper = _labeled(timeline, rule)
    depth = _reach(1 - np.concatenate([limit, estimate]), 1 - lower)
    axes.set_ylim(1 - depth, 1 + 0.02 * depth)
    _plot(axes, timeline, limit, estimate, lower, upper)
    time_axis.label_dates(axes, timeline)
    return figure


def _series(timeline: Timeline, read: Callable[[NightView], float | None]) -> Floats:
    """NaN where the night or its figure is missing, which breaks a line there."""
    return np.array([read(night) if night else None for night in timeline.days.values()], dtype=np.float64)


def _labeled(timeline: Timeline, rule: RuleName) -> tuple[Floats, Floats, Floats, Floats]:
    def end(name: str) -> Floats:
        return _series(timeline, lambda night: getattr(night.figure_to_date(rule), name, None))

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


def _edges(values: Floats) -> Floats:
    """Both ends of each night's step."""
    return np.repeat(np.arange(len(values) + 1) - 0.5, 2)[1:-1]


def _steps(axes: Axes, values: Floats, name: str, **style: Any) -> None:
    axes.plot(_edges(values), np.repeat(values, 2), gid=name, **style)


def _plot(
    axes: Axes, timeline: Timeline, limit: Floats, estimate: Floats, lower: Floats, upper: Floats
) -> None:
    """The labeled intervals, the limit, missing nights and model changes."""
    places = np.arange(len(limit), dtype=np.float64)
    step = time_axis.fit(axes, len(places))
    low, high = axes.get_ylim()
    missing = [night is None for night in timeline.days.values()]
    axes.broken_barh(
        time_axis.runs(missing), (low, high - low), color=COLOURS["muted"], alpha=0.35, linewidth=0
    )
    ink: dict[str, Any] = {"color": COLOURS["labels"], "zorder": 1.8}
    ends = np.column_stack([lower, upper, np.full_like(places, np.nan)]).ravel()
    thick = min(max(0.5 * step, min(step, 1.6)), 7)
    axes.plot(np.repeat(places, 3), ends, linewidth=thick, alpha=0.45, gid="intervals", **ink)
    axes.plot(places, estimate, "o", markersize=max(thick, 1.6), markeredgewidth=0, gid="estimates", **ink)
    for cut, edge, arrow in (upper > high, high, "^"), (lower < low, low, "v"):
        axes.plot(places[cut], np.full(cut.sum(), edge), arrow, markersize=4, clip_on=False, gid=arrow, **ink)
    _steps(axes, limit, "limit", color=COLOURS["ink"], linewidth=1.3, linestyle=(0, (4, 2)))
    changes = [list(timeline.days).index(date) - 0.5 for date in timeline.model_changes]
    marked: dict[str, Any] = {"color": COLOURS["muted"], "linewidth": 0.8, "clip_on": False, "gid": "models"}
    poles = np.tile([low, high, np.nan], len(changes))
    axes.plot(np.repeat(changes, 3), poles, marker="D", markersize=5, markevery=slice(1, None, 3), **marked)
    ticks = [
        tick for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= tick <= high
    ]
    axes.set_yticks(ticks, [phrases.limit(round(tick, 9) + 0) for tick in ticks])
    axes.grid(axis="y")
