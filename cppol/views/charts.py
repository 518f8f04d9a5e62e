"""Every chart of the page, by name."""

from collections.abc import Sequence

from markupsafe import Markup

from cppol.records.base import RuleName
from cppol.records.ledger import Request
from cppol.records.night import Record
from cppol.views import night_charts, time_charts
from cppol.views.svg import NARROW, WIDE, house_style, inline
from cppol.views.timeline import Timeline

_QUALITY: tuple[RuleName, ...] = ("accuracy", "coverage")


def draw_all(record: Record, timeline: Timeline, requests: Sequence[Request]) -> dict[str, Markup]:
    """A chart with nothing to show is left out."""
    audits = {r.night for r in requests if r.is_alarm and r.status != "cancelled"}
    charts = {}
    with house_style():
        # Twice, because text that is scaled from a desktop's width to a phone's cannot be read.
        for name, width in ("novel-narrow", NARROW), ("novel-wide", WIDE):
            figure = time_charts.novel_mass(timeline, audits, width, record.window)
            charts[name] = inline(figure, name, "Novel mass, its limit and the verdict, night by night")
        for rule in _QUALITY:
            if any(rule in night.labeled for night in timeline.nights):
                figure = time_charts.quality(timeline, rule)
                charts[rule] = inline(figure, rule, f"The intervals for {rule}, night by night")
        if any(record.scores.pool):
            figure = night_charts.scores(record.scores, record.conformal.novelty_threshold)
            charts["scores"] = inline(figure, "scores", "The pool's novelty scores against the anchors'")
        if any(record.conformal.set_sizes.values()):
            figure = night_charts.set_sizes(record.conformal.set_sizes)
            charts["sizes"] = inline(figure, "sizes", "The pool's rows by the size of their prediction set")
    return charts
