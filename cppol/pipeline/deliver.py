"""After a commit: write the sheets, push them to the labeling tool and send the notices."""

from dataclasses import replace

from cppol.labels.delivery import write_sheets
from cppol.labels.projects import push_requests
from cppol.pipeline.monitor import Monitor, read_config
from cppol.records.ledger import Notice
from cppol.store.folders import open_folder
from cppol.views.notices.outbox import send_outbox
from cppol.views.notices.send import send


def deliver(monitor: Monitor) -> Monitor:
    store, problems = push_requests(write_sheets(monitor.store, monitor.config.name), monitor.config)
    return send_notices(monitor.with_store(store, problems))


def send_notices(monitor: Monitor) -> Monitor:
    if monitor.quiet:
        return monitor
    return replace(monitor.with_store(*send_outbox(monitor.store, monitor.config.notify.urls)), events=())


def tell_of_crash(location: str, kind: str, run: str) -> list[str]:
    """Sends one notice past the outbox, because the store may be what brought the run down."""
    config = read_config(open_folder(location))
    title = f"cppol {config.name}: a {kind} run crashed"
    body = f"The flow run {run} was killed or interrupted, so a verdict may be missing or old. Run it again."
    return send([Notice(key=f"crashed:{run}", kind="failed", title=title, body=body)], config.notify.urls)[1]
