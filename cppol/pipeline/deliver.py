"""After a commit: write the sheets, push them to the labeling tool and send the notices."""

from dataclasses import replace

from cppol.labeling.delivery import write_sheets
from cppol.labeling.projects import push_requests
from cppol.notices.outbox import send_outbox
from cppol.pipeline.monitor import Monitor


def deliver(monitor: Monitor) -> Monitor:
    store, problems = push_requests(write_sheets(monitor.store, monitor.config.name), monitor.config)
    return send_notices(monitor.with_store(store, problems))


def send_notices(monitor: Monitor) -> Monitor:
    if monitor.quiet:
        return monitor
    return replace(monitor.with_store(*send_outbox(monitor.store, monitor.config.notify.urls)), events=())
