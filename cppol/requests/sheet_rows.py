"""Enter a request in the ledger, with the lines of its sheet."""

import datetime as dt
from collections.abc import Sequence

from cppol import inputs
from cppol.answers import labels as ledger
from cppol.errors import MissingInputError
from cppol.estimates.stored_night import StoredNight
from cppol.inputs.night_files import inspect_pool
from cppol.notices.announce import announce_request
from cppol.pipeline.monitor import Monitor
from cppol.records.audit import AuditPlan
from cppol.records.base import Purpose
from cppol.records.cells import GAP
from cppol.records.ledger import Item, Request
from cppol.records.request_body import RequestBody, Row


def add_request(
    monitor: Monitor,
    night: StoredNight,
    purpose: Purpose,
    rows: Sequence[Row],
    why: str,
    plan: AuditPlan | None = None,
) -> Monitor:
    """Rows that already have an answer are not listed again, and no row is charged twice."""
    config, date = monitor.config, night.date
    shown = {row: item.show for one in night.asked for row, item in one.body.lines().items()}
    listed = [row for row in rows if row.key not in night.labels or night.labels[row.key].label == GAP]
    fresh = _shown_columns(monitor, date, [row.id for row in listed if row.key not in shown])
    same = sum(one.request.purpose == purpose for one in night.asked)
    name = f"{date}-{purpose}" + (f"-{same + 1}" if same else "")
    taken = {item.item for one in night.asked for item in one.body.items}
    keys = ledger.item_keys(config.name, name, date, [row.id for row in listed], taken)
    items = tuple(
        Item(
            item=key, id=row.id, show=shown.get(row.key, fresh.get(row.id, {})), charged=row.key not in shown
        )
        for key, row in zip(keys, listed, strict=True)
    )
    body = RequestBody(
        scan=night.stored.path,
        classes=night.scan.classes,
        show=config.data.show,
        rows=tuple(rows),
        items=items,
        plan=plan,
        uniform=plan is not None and config.labeling.sampling == "uniform",
    )
    store, path = monitor.store.put(date, f"request-{name}.json", body)
    request = Request(
        id=name,
        purpose=purpose,
        night=date,
        opened=monitor.today or max(store.manifest.nights),
        model=night.scan.model.key,
        rows=len(items),
        charged=sum(item.charged for item in items),
        sheet=f"requests/{name}.csv",
        why=why,
        body=path,
    )
    return announce_request(monitor.with_store(store.with_request(request)), request)


def _shown_columns(monitor: Monitor, night: dt.date, ids: Sequence[str]) -> dict[str, dict[str, str]]:
    config = monitor.config
    if not ids or not config.data.show:
        return {}
    files = inputs.find_files(monitor.folder, config.data.pools, [night])[night]
    if not files:
        raise MissingInputError(
            f"The pool of {night} is gone, so its sheet cannot show {', '.join(config.data.show)}."
        )
    return inputs.look_up(inspect_pool(files, night, config).shards(), config, night, ids, config.data.show)
