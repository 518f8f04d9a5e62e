"""The tasks that follow a commit: deliveries, events, the report and the artifact."""

import re
import textwrap
from urllib.parse import quote

from cppol.pipeline import deliver as delivery
from cppol.pipeline.monitor import OpenMonitor
from cppol.records.base import digest
from cppol.views import overview
from cppol.views.contents import REPORT_FILE
from cppol.views.outcome import Outcome, rule_rows
from tasks.retries import retried
from tasks.runtime import create_markdown_artifact, emit_event

draw_report = retried("draw-report")(overview.draw_report)


@retried("deliver")
def deliver(monitor: OpenMonitor) -> OpenMonitor:
    delivered, name = delivery.deliver(monitor), monitor.config.name
    resource = {"prefect.resource.id": f"cppol.monitor.{slug(name)}", "prefect.resource.name": name}
    for notice in monitor.events:
        payload = {"title": notice.title, "body": notice.body, "monitor": monitor.folder.location()}
        payload |= {"night": str(notice.night), "verdict": notice.verdict} if notice.verdict else {}
        for kind in (notice.kind, "breach") if notice.verdict == "breach" else (notice.kind,):
            emit_event(f"cppol.{kind}", resource, payload=payload)
    return delivered


@retried("leave-artifact")
def leave_artifact(monitor: OpenMonitor, outcome: Outcome) -> None:
    record, report = outcome.record, monitor.folder.location(REPORT_FILE)
    link = quote(monitor.config.report.url or (report if "://" in report else f"file://{report}"), ":/?=&%#")
    lines = [("Rule", "Verdict", "Limit", "Interval", "Nights", "Labels"), ("---",) * 6, *rule_rows(record)]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    block = textwrap.indent(outcome.text, "    ")  # so that users' text shows as text, whatever it holds
    page = f"# {record.date}: {outcome.state}\n\n{table}\n\n[The report]({link})\n\n{block}\n"
    create_markdown_artifact(page, key=f"cppol-{slug(monitor.config.name)}")


def slug(name: str) -> str:
    """Artifact keys allow only lower case, digits and dashes."""
    return re.sub("[^a-z0-9]+", "-", name.lower()).strip("-") or digest(name)
