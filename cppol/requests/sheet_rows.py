"""Enter a request in the ledger, with the lines of its sheet."""

import datetime as dt
from collections.abc import Sequence

from cppol import inputs
from cppol.answers import labels as ledger
from cppol.config import Config
from cppol.errors import MissingInputError
from cppol.estimates.stored_night import StoredNight
from cppol.inputs.pool import inspect_pool
from cppol.records.audit import AuditPlan
from cppol.records.base import Purpose
from cppol.records.cells import GAP
from cppol.records.ledger import Item, Request
from cppol.records.request_body import RequestBody, Row
from cppol.store.store import Store


def add_request(
    store: Store,
    config: Config,
    today: dt.date,
    night: StoredNight,
    purpose: Purpose,
    rows: Sequence[Row],
    why: str,
    plan: AuditPlan | None = None,
) -> Store:
    """Rows that already have an answer are not listed again, and no row is charged twice."""
    date = night.date
    shown = {row: item.show for one in night.asked for row, item in one.body.lines().items()}
    listed = [row for row in rows if row.key not in night.labels or night.labels[row.key].label == GAP]
    fresh = _shown_columns(store, config, date, [row.id for row in listed if row.key not in shown])
    same = sum(one.request.purpose == purpose for one in night.asked)
    name = f"{date}-{purpose}" + (f"-{same + 1}" if same else "")
    taken = {item.item for one in night.asked for item in one.body.items}
    keys = ledger.item_keys(config.name, name, date, [row.key for row in listed], taken)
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
    store, path = store.put(date, f"request-{name}.json", body)
    request = Request(
        id=name,
        purpose=purpose,
        night=date,
        opened=today,
        model=night.scan.model.key,
        rows=len(items),
        charged=sum(item.charged for item in items),
        sheet=f"requests/{name}.csv",
        why=why,
        body=path,
    )
    return store.with_request(request)


def _shown_columns(
    store: Store, config: Config, night: dt.date, ids: Sequence[str]
) -> dict[str, dict[str, str]]:
    if not ids or not config.data.show:
        return {}
    files = inputs.find_files(store.folder, config.data.pools, [night])[night]
    if not files:
        raise MissingInputError(
            f"The pool of {night} is gone, so its sheet cannot show {', '.join(config.data.show)}."
        )
    return inputs.look_up(inspect_pool(files, night, config).shards(), config, night, ids, config.data.show)
