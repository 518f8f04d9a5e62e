"""After a commit: write the predictor and the sheets, push them to the labeling tool and send the notices."""

from contextlib import suppress
from dataclasses import replace

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.labels.intake import LABELS
from cppol.labels.projects import push_requests
from cppol.labels.sheets import sheet_bytes
from cppol.pipeline.monitor import OpenMonitor, read_config
from cppol.records.ledger import Notice
from cppol.store.folders import open_folder
from cppol.store.store import Store
from cppol.views.notices.outbox import send_outbox
from cppol.views.notices.send import send
from cppol.views.predictors import publish_predictor


def deliver(monitor: OpenMonitor) -> OpenMonitor:
    publish_predictor(monitor.store, monitor.config)
    store, problems = push_requests(write_sheets(monitor.store, monitor.config), monitor.config)
    return send_notices(monitor.with_store(store, problems))


def write_sheets(store: Store, config: Config) -> Store:
    """An open sheet that lacks its labeling page gets it too, since the report links to it."""
    for request in store.manifest.requests:
        if not request.delivered:
            body = store.body(request)
            # Never overwrite: someone may have started on a sheet whose receipt was lost.
            store.folder.create(request.sheet, sheet_bytes(body.items, body.show))
            store.folder.create(f"{LABELS}.keep", b"")  # so that the team finds the folder
            store = store.with_request(request.but(delivered=True))
        if request.status == "open" and not store.folder.list(request.page):
            from cppol.views.labeling import labeling_page  # a run with nothing new draws nothing

            with suppress(DamagedStoreError):
                store.folder.create(request.page, labeling_page(store, config, request))
    return store


def send_notices(monitor: OpenMonitor) -> OpenMonitor:
    if monitor.quiet:
        return monitor
    return replace(monitor.with_store(*send_outbox(monitor.store, monitor.config.notify.urls)), events=())


def tell_of_crash(location: str, kind: str, run: str) -> list[str]:
    """Sends one notice past the outbox, because the store may be what brought the run down."""
    config = read_config(open_folder(location))
    title = f"cppol {config.name}: a {kind} run crashed"
    body = f"The flow run {run} was killed or interrupted, so a verdict may be missing or old. Run it again."
    return send([Notice(key=f"crashed:{run}", kind="failed", title=title, body=body)], config.notify.urls)[1]
