"""Fills the templates from an overview."""

import base64
import datetime as dt
import functools
import hashlib
from collections.abc import Mapping, Sequence
from importlib import resources

import jinja2
from markupsafe import Markup

from cppol import phrases
from cppol.records.night import Record
from cppol.records.rows import MAY_BE_OURS
from cppol.records.rules import RULES
from cppol.views import claims, evidence, fleet, night_charts, wording
from cppol.views.charts import Chart
from cppol.views.contents import Overview
from cppol.views.insights import Insights
from cppol.views.night import NightView
from cppol.views.timeline import Timeline


def render(overview: Overview, insights: Insights | None = None) -> str:
    """The whole page. It reads no clock and no store, so one overview always gives the same text."""
    page = {"overview": overview, "record": overview.newest, "insights": insights or Insights()} | _script()
    if record := overview.newest:
        timeline = Timeline.of(overview.nights, record.date, overview.due, overview.failures)
        page |= {
            "timeline": timeline,
            "gauges": (gauges := evidence.gauges(record)),
            "view": NightView.of_record(record),
            "shared": evidence.shared_note(record, gauges),
            "Chart": Chart,
            "night_charts": night_charts,
        }
    return _templates().get_template("page.html").render(page)


def render_night(record: Record, problems: Sequence[str]) -> str:
    """For a notebook. It has its styles in its tags, since it shares a page with others."""
    night = {"record": record, "view": NightView.of_record(record), "gauges": evidence.gauges(record)}
    return _templates().get_template("night.html").render(night, problems=problems)


def render_index(lines: Sequence[fleet.Line], folder: str, drawn: dt.datetime) -> str:
    """The page of several monitors, to be saved in this folder."""
    expires = min((line.expires for line in lines if line.expires), default=drawn)
    page = {"lines": lines, "folder": folder, "drawn": drawn, "expires": expires, "fleet": fleet} | _script()
    return _templates().get_template("index.html").render(page)


def render_labeling(sheet: Mapping[str, object], purpose: str) -> str:
    return (
        _templates()
        .get_template("labeling.html")
        .render(_script("labeling.js"), sheet=sheet, purpose=purpose)
    )


def _script(name: str = "page.js") -> dict[str, object]:
    script = (resources.files("cppol.views") / "templates" / name).read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": Markup(script), "script_digest": digest}


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cppol.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(phrases=phrases, rules=RULES, wording=wording, evidence=evidence)
    templates.globals.update(claims=claims, may_be_ours=MAY_BE_OURS)
    templates.filters.update(clip=wording.clip, prose=wording.prose, commas="{:,}".format)
    return templates
