"""The tasks that follow a commit: deliveries, events, the report and the artifact."""

import re
import textwrap

from cppol.pipeline import deliver as delivery
from cppol.pipeline.monitor import Monitor
from cppol.records.base import digest
from cppol.report import overview
from cppol.report.outcome import Outcome
from tasks.retries import retried
from tasks.runtime import create_markdown_artifact, emit_event

draw_report = retried("draw-report")(overview.draw_report)


@retried("deliver")
def deliver(monitor: Monitor) -> Monitor:
    delivered, name = delivery.deliver(monitor), monitor.config.name
    resource = {"prefect.resource.id": f"cppol.monitor.{slug(name)}", "prefect.resource.name": name}
    for notice in monitor.events:
        emit_event(f"cppol.{notice.kind}", resource, payload={"title": notice.title, "body": notice.body})
    return delivered


@retried("leave-artifact")
def leave_artifact(name: str, outcome: Outcome) -> None:
    # An indented block shows users' text as text, whatever it holds.
    block = textwrap.indent(outcome.text, "    ")
    create_markdown_artifact(f"# {outcome.record.date}\n\n{block}\n", key=f"cppol-{slug(name)}")


def slug(name: str) -> str:
    """Artifact keys allow only lower case, digits and dashes."""
    return re.sub("[^a-z0-9]+", "-", name.lower()).strip("-") or digest(name)
