"""Fills the templates from an overview."""

import base64
import functools
import hashlib
from importlib import resources

import jinja2
from markupsafe import Markup

from cppol import phrases
from cppol.records.history import Overview
from cppol.records.rules import RULES
from cppol.report import evidence, wording
from cppol.report.timeline import Timeline


def render(overview: Overview) -> str:
    """The whole page. It reads no clock and no store, so one overview always gives the same text."""
    script = (resources.files("cppol.report") / "templates" / "stale.js").read_text(encoding="utf-8")
    page: dict[str, object] = {
        "overview": overview,
        "record": overview.newest,
        "script": Markup(script),
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    if record := overview.newest:
        from cppol.report.charts import draw_all

        timeline = Timeline.of(overview.nights, record.date, overview.due)
        page |= {
            "timeline": timeline,
            "gauges": evidence.gauges(record, overview.nights),
            "charts": draw_all(record, timeline, overview.requests),
        }
    return _templates().get_template("page.html").render(page)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cppol.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(phrases=phrases, rules=RULES, wording=wording, evidence=evidence)
    templates.filters.update(clip=wording.clip, commas="{:,}".format)
    return templates
