"""`requests`."""

import posixpath
from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter
from pydantic_core import to_json

from cppol.errors import InputError
from cppol.pipeline.indexes import at_a_glance
from cppol.pipeline.monitor import OpenMonitor, locked, open_monitor
from cppol.requests import budget
from cppol.requests.closing import close_requests
from cppol.views import fleet
from flows.cli import output
from flows.cli.options import Dir, MoreDirs


def requests(
    location: Dir,
    /,
    *more: MoreDirs,
    cancel: Annotated[list[str] | None, Parameter(consume_multiple=1)] = None,
    expire: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    json: bool = False,
) -> None:
    """
    Args:
        cancel: the IDs of requests
        expire: the IDs of requests; with no ID, all that are overdue
        json: print the ledger as JSON
    """
    if more and (cancel or expire is not None):
        raise InputError(
            "--cancel and --expire take one monitor, since several may have a request of one ID."
        )
    if more:
        return _queue(at_a_glance([location, *more]), json)
    monitor = open_monitor(location)
    if cancel or expire is not None:
        from cppol.pipeline.runs import run_answers
        from cppol.pipeline.steps import Steps

        with locked(location) as monitor:
            store = close_requests(monitor.store, cancel or [], "cancelled")
            overdue = [r.id for r in store.manifest.requests if r.state == "overdue"]
            store = close_requests(store, overdue if expire == [] else expire or [], "expired")
            monitor = run_answers(monitor.with_store(store.commit()), Steps())
    output.warn(monitor.problems)
    if json:
        return print(to_json(monitor.store.manifest.requests, indent=2).decode())
    return list_requests(monitor)


def _queue(lines: Sequence[fleet.Line], json: bool) -> None:
    output.warn(one.note for one in lines if one.state == "unreadable")
    queue = [(one.name, r, posixpath.join(one.location, r.page)) for one, r in fleet.queue(lines)]
    if json:
        return print(
            to_json(
                [{"monitor": name, **dict(r), "page": page} for name, r, page in queue], indent=2
            ).decode()
        )
    rows = [(name, r.id, "alarm" if r.is_alarm else r.state, f"{r.left:,}", page) for name, r, page in queue]
    output.table(
        [("monitor", "request", "status", "rows left", "page"), *rows] if rows else [("No request is open.",)]
    )
    return print(fleet.spending(lines))


def list_requests(monitor: OpenMonitor, only_open: bool = False) -> None:
    manifest = monitor.store.manifest
    rows = [
        (r.id, r.state, *map(str, (r.rows, r.answered, r.gaps)), r.sheet)
        for r in manifest.requests
        if r.status == "open" or not only_open
    ]
    if rows:
        output.table([("request", "status", "rows", "answered", "gaps", "sheet"), *rows])
    else:
        print("No request is open.")
    if manifest.nights:
        newest, limit = max(manifest.nights), monitor.config.labeling.monthly_budget
        print(
            f"Budget for {newest:%Y-%m}: {budget.spent(manifest.requests, newest):,} of {limit:,} rows spent."
        )
