"""Changes of state, put in the outbox so that they commit with the change itself."""

import datetime as dt
from dataclasses import replace

from cppol import phrases
from cppol.errors import CppolError
from cppol.pipeline.monitor import Monitor
from cppol.records.ledger import Notice, Request
from cppol.records.night import Record


def announce_request(monitor: Monitor, request: Request) -> Monitor:
    title = f"new {request.purpose} request, {phrases.plural(request.rows, 'row')} to label"
    body = f"{request.why}\n{_where(monitor, request)}"
    return _queued(monitor, Notice(key=f"request:{request.id}", kind="request", title=title, body=body))


def announce_overdue(monitor: Monitor, request: Request) -> Monitor:
    body = f"Rows labeled: {request.answered:,} of {request.rows:,}.\n{_where(monitor, request)}"
    title = f"the request {request.id} is overdue"
    return _queued(monitor, Notice(key=f"overdue:{request.id}", kind="overdue", title=title, body=body))


def announce_spent_budget(monitor: Monitor, night: dt.date) -> Monitor:
    rows, manifest = monitor.config.labeling.monthly_budget, monitor.store.manifest
    key = f"budget:{night:%Y-%m}:{rows}"
    if key in manifest.announced:
        return monitor
    body = (
        f"Night {night} needs an audit, but {rows:,} rows are spent. Raise labeling.monthly_budget, or wait."
    )
    monitor = monitor.with_store(monitor.store.but(announced=(*manifest.announced, key)))
    return _queued(monitor, Notice(key=key, kind="budget", title="the labeling budget is spent", body=body))


def announce_verdict(monitor: Monitor) -> Monitor:
    """Tell of a change in the newest night's verdict, and of an earlier breach that late labels prove."""
    manifest = monitor.store.manifest
    if not manifest.nights:
        return monitor
    newest = manifest.nights[max(manifest.nights)].brief
    for request in manifest.requests:
        key = f"breach:{request.night}"
        proved = request.status != "open" and request.answered and request.purpose == "audit"
        if (
            proved
            and manifest.nights[request.night].brief.verdict == "breach"
            and key not in manifest.announced
        ):
            monitor = monitor.with_store(
                monitor.store.but(announced=(*monitor.store.manifest.announced, key))
            )
            if "breach" not in (newest.verdict, manifest.announced_verdict):
                monitor = _queued(monitor, _verdict(monitor.store.record(request.night)))
    if newest.verdict == manifest.announced_verdict:
        return monitor
    monitor = monitor.with_store(monitor.store.but(announced_verdict=newest.verdict))
    return _queued(monitor, _verdict(monitor.store.record()))


def announce_failure(monitor: Monitor, night: dt.date, error: Exception) -> Monitor:
    """Only the first of a run of failed nights. With no receiver, the store is left alone."""
    if monitor.store.manifest.failing:
        return monitor
    if monitor.config.notify.urls:
        monitor = monitor.with_store(monitor.store.but(failing=True))
    # Only cppol's own messages are known to hold no secret.
    body = (
        str(error)
        if isinstance(error, CppolError)
        else f"Unexpected {type(error).__name__}. See the run's log."
    )
    title = f"night {night} failed, and has no new verdict"
    return _queued(monitor, Notice(key=f"failed:{night}", kind="failed", title=title, body=body))


def _verdict(record: Record) -> Notice:
    return Notice(
        key=f"verdict:{record.date}:{record.revision}",
        kind="verdict",
        title=f"night {record.date} is {phrases.verdict(record.verdict, record.carried_from)}",
        body=f"{record.reason}\nNext: {record.next_action}",
    )


def _where(monitor: Monitor, request: Request) -> str:
    place = monitor.folder.location
    return f"Sheet: {place(request.sheet)}\nSave it, filled in, in {place('labels')}"


def _queued(monitor: Monitor, notice: Notice) -> Monitor:
    if monitor.quiet:
        return monitor
    notice = notice.but(title=f"cppol {monitor.config.name}: {notice.title}")
    store = monitor.store
    if monitor.config.notify.urls:
        store = store.but(outbox=(*store.manifest.outbox, notice))
    return replace(monitor, store=store, events=(*monitor.events, notice))
