"""Add a request to the store, with the lines of its sheet."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from cppol import inputs
from cppol.answers.labels import item_keys
from cppol.config import Config
from cppol.errors import MissingInputError
from cppol.estimates.stored_night import StoredNight
from cppol.inputs.pool import stored_night_shards
from cppol.names import places_of
from cppol.records.audit import AuditPlan
from cppol.records.base import Purpose
from cppol.records.cells import GAP
from cppol.records.ledger import Hint, Item, Request
from cppol.records.request_body import RequestBody, Row, RowKey
from cppol.scan.lowest import SHOWN
from cppol.store.store import Store


@dataclass(frozen=True)
class Wanted:
    night: StoredNight
    row: Row
    again: bool = False  # list it even if it has an answer


def listed_rows(store: Store, night: StoredNight) -> set[RowKey]:
    """The rows not to ask for: those with a label, on an open sheet, or on a finished sample sheet."""
    status = {request.id: request.status for request in store.manifest.requests}
    listed = {row for row, found in night.labels.items() if found.label != GAP}
    for one in night.asked:
        if status[one.request.id] == "open" or (
            one.request.sample and status[one.request.id] not in ("cancelled", "expired")
        ):
            listed.update(one.lines(night.date))
    return listed


def add_request(
    store: Store,
    config: Config,
    today: dt.date,
    night: StoredNight,
    purpose: Purpose,
    rows: Sequence[Wanted],
    why: str,
    *,
    plan: AuditPlan | None = None,
    sample: bool = False,
    own_sizes: Mapping[dt.date, tuple[int, ...]] | None = None,
    hints: Sequence[Hint] = (),
    topics: Sequence[str] = (),
    aims: Sequence[str] = (),
) -> Store:
    """Rows that already have an answer are not listed again, and no row is charged twice."""
    date, nights = night.date, {wanted.night.date: wanted.night for wanted in rows}
    same = sum(request.purpose == purpose for request in store.manifest.requests_of(date))
    name = f"{date}-{purpose}" + (f"-{same + 1}" if same else "")
    taken = {item.item for one in night.every_request for item in one.body.items}
    items: dict[tuple[dt.date, str], Item] = {}
    for day, source in nights.items():
        listed = [
            one.row
            for one in rows
            if one.night.date == day and (one.again or not _has_label(source, one.row))
        ]
        # A row's class number may have changed since it was paid for.
        paid = {row[:2] for one in source.every_request for row in one.lines(day)}
        shown = _shown_columns(store, config, source, listed)
        keys = item_keys(config.name, name, date, [row.key for row in listed], taken)
        taken.update(keys)
        for key, row in zip(keys, listed, strict=True):
            items[day, row.id] = Item(
                item=key,
                id=row.id,
                show=shown.get(row.id, {}),
                charged=row.key[:2] not in paid,
                night=None if day == date else day,
            )
    body = RequestBody(
        scan=night.stored.path,
        classes=night.scan.classes,
        show=config.data.show,
        rows=tuple(one.row if one.night.date == date else one.row.but(night=one.night.date) for one in rows),
        items=tuple(items[place] for one in rows if (place := (one.night.date, one.row.id)) in items),
        plan=plan,
        uniform=plan is not None and config.labeling.sampling == "uniform",
        own_sizes=dict(own_sizes or {}),
        anchored=tuple(day for day, one in ({date: night} | nights).items() if len(one.fair_anchors)),
        accepted=tuple(name for name in config.policy.accepted if not places_of(name, night.scan.classes)),
        catch_all=tuple(
            night.scan.classes[place] for place in config.class_index(night.scan.classes).catch_all
        ),
        topics=tuple(topics),
        aims=tuple(aims),
    )
    store, path = store.put(date, f"request-{name}.json", body)
    request = Request(
        id=name,
        purpose=purpose,
        night=date,
        opened=today,
        model=night.scan.model.key,
        rows=len(items),
        charged=sum(item.charged for item in items.values()),
        sheet=f"requests/{name}.csv",
        why=why,
        body=path,
        sample=sample,
        earlier=tuple(sorted({*nights, *body.own_sizes} - {date})),
        hints=tuple(hints),
    )
    return store.with_request(request)


def _has_label(night: StoredNight, row: Row) -> bool:
    return row.key in night.labels and night.labels[row.key].label != GAP


def _shown_columns(
    store: Store, config: Config, night: StoredNight, rows: Sequence[Row]
) -> dict[str, dict[str, str]]:
    """By id: as the scan kept them, or an earlier sheet showed them, or else from the pool's files."""
    show, ids = config.data.show, {row.id for row in rows}
    if not ids or not show:
        return {}
    keys = {row.key for row in rows}
    found = {
        item.id: item.show
        for one in night.asked
        for row, item in one.lines(night.date).items()
        if row in keys
    }
    if night.scan.lowest_rows:
        kept = night.stored.lowest
        kept = kept.filter(pc.is_in(kept["id"], pa.array(ids, pa.string())))
        names = [name for name in show if SHOWN + name in kept.column_names]
        for row in kept.select(["id", *dict.fromkeys(SHOWN + name for name in names)]).to_pylist():
            found[row["id"]] = found.get(row["id"], {}) | {name: row[SHOWN + name] for name in names}
    if lacking := [name for name in ids if not found.get(name, {}).keys() >= set(show)]:
        if shards := stored_night_shards(store, config, night.date):
            found |= inputs.look_up(shards, config, night.date, lacking, show)
        elif not night.scan.lowest_rows or not all(name in found for name in lacking):
            raise MissingInputError(
                f"The pool of {night.date} is gone, so its sheet cannot show {', '.join(show)}."
            )
    return found
