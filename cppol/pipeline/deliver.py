"""After a commit: write the sheets, push to Label Studio and send the outbox, noting each receipt."""

from dataclasses import replace

from cppol.errors import CppolError
from cppol.labeling.label_studio import Studio
from cppol.labeling.sheets import instructions, sheet_bytes
from cppol.notices import send as notify
from cppol.pipeline.monitor import Monitor
from cppol.records.ledger import Notice

_OUTBOX_SIZE = 200


def deliver(monitor: Monitor) -> Monitor:
    return send_notices(_push(_write_sheets(monitor)))


def send_notices(monitor: Monitor) -> Monitor:
    """A notice stays in the outbox until every receiver has it."""
    urls, waiting, tried = monitor.config.notify.urls, [], list[Notice]()
    if monitor.quiet:
        return monitor
    unwritten = {f"request:{r.id}" for r in monitor.store.manifest.requests if not r.delivered}
    for notice in monitor.store.manifest.outbox:
        if notice.key not in unwritten:
            notice, problems = notify.send(notice, urls, behind=tried)
            monitor = monitor.with_problems(*problems)
            tried.append(notice)
        if not notify.is_delivered(notice, urls):
            waiting.append(notice)
    return replace(monitor, store=monitor.store.but(outbox=tuple(waiting[-_OUTBOX_SIZE:])), events=())


def _write_sheets(monitor: Monitor) -> Monitor:
    store = monitor.store
    for request in store.manifest.requests:
        if not request.delivered:
            body = store.body(request)
            # Never overwrite: someone may have started on a sheet whose receipt was lost.
            store.folder.create(request.sheet, sheet_bytes(body.items, body.show))
            guide = instructions(monitor.config.name, request, body.classes)
            store.folder.create(request.sheet.removesuffix(".csv") + ".txt", guide)
            store = store.with_request(request.but(delivered=True))
    return monitor.with_store(store)


def _push(monitor: Monitor) -> Monitor:
    settings, store = monitor.config.label_studio, monitor.store
    waiting = [
        request for request in store.manifest.requests if request.status == "open" and request.project is None
    ]
    if settings is None or not waiting:
        return monitor
    try:
        with Studio(settings) as studio:
            for request in waiting:
                body = store.body(request)
                project = studio.push(monitor.config.name, request, body.items, body.classes, body.show)
                store = store.with_request(request.but(project=project))
    except CppolError as error:
        monitor = monitor.with_problems(
            f"A request is not in Label Studio yet; the next run tries again. {error}"
        )
    return monitor.with_store(store)
