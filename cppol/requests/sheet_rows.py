"""Add a request to the store, with the lines of its sheet."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from cppol import inputs
from cppol.config import Config
from cppol.errors import MissingInputError
from cppol.evidence.night import StoredNight
from cppol.inputs.pool import stored_night_shards
from cppol.labels.items import item_key
from cppol.names import loose, places_of
from cppol.records.base import Purpose, RuleName, digest
from cppol.records.cells import GAP
from cppol.records.ledger import Hint, Item, Request
from cppol.records.request_body import Aim, FirstDraw, RequestBody, Row
from cppol.store.store import Store
from cppol.store.tables import SHOWN


@dataclass(frozen=True)
class Wanted:
    night: StoredNight
    row: Row
    tick: float = 0.0  # of a sampled row
    for_version: bool = False
    again: bool = False  # list it even if it has an answer
    check: Literal["", "spot", "known"] = ""  # it is there to check the team


def add_request(
    store: Store,
    config: Config,
    today: dt.date,
    night: StoredNight,
    purpose: Purpose,
    rows: Sequence[Wanted],
    why: str,
    *,
    routine: bool = False,
    first_draws: Mapping[dt.date, FirstDraw] | None = None,
    bets: Mapping[RuleName, Aim] | None = None,
    hints: Sequence[Hint] = (),
    topics: Sequence[str] = (),
    aims: Sequence[str] = (),
) -> Store:
    """Rows that already have an answer are not listed again, and no row is charged twice."""
    date, nights = night.date, {wanted.night.date: wanted.night for wanted in rows}
    same = sum(request.purpose == purpose for request in store.manifest.requests_of(date))
    name = f"{date}-{purpose}" + (f"-{same + 1}" if same else "")
    taken = {item.item for one in night.labels.every_sheet for item in one.body.items}
    known = [(one.night.date, one.row.id) for one in rows if one.check == "known"]
    asked = [one for one in rows if one.check != "known"]
    items: dict[tuple[dt.date, str], Item] = {}
    for day, source in nights.items():
        listed = [
            one.row
            for one in rows
            if one.night.date == day and (one.again or source.labels.measured(one.row.key) == GAP)
        ]
        # A row's class number may have changed since it was paid for.
        paid = {row[:2] for one in source.labels.every_sheet for row in one.lines(day)}
        shown = _shown_columns(store, config, source, listed)
        for row in listed:
            # With the whole pool's key and the row's text in it, an item belongs to this monitor alone.
            key = item_key(date, taken, config.name, name, source.scan.rows_key, row.key, shown.get(row.id))
            taken.add(key)
            items[day, row.id] = Item(
                item=key,
                id=row.id,
                show=shown.get(row.id, {}),
                charged=row.key[:2] not in paid,
                night=None if day == date else day,
                known=(day, row.id) in known,
            )
    lists = {day: source.scan.classes for day, source in {date: night, **nights}.items()}
    classes = night.scan.classes
    for other in dict.fromkeys(lists.values()):
        had = set(map(loose, classes))
        classes += tuple(one for one in other if loose(one) not in had)
    body = RequestBody(
        scan=night.stored.path,
        classes=classes,
        night_classes={day: own for day, own in lists.items() if own != classes},
        show=config.data.show,
        rows=tuple(one.row if one.night.date == date else one.row.but(night=one.night.date) for one in asked),
        items=tuple(items[place] for one in rows if (place := (one.night.date, one.row.id)) in items),
        first_draws=dict(first_draws or {}),
        bets=dict(bets or {}),
        for_versions=tuple(
            item.item for one in rows if one.for_version and (item := items.get((one.night.date, one.row.id)))
        ),
        accepted=tuple(name for name in config.policy.accepted if not places_of(name, classes)),
        catch_all=tuple(classes[place] for place in config.class_index(classes).catch_all),
        topics=tuple(topics),
        aims=tuple(aims),
    )
    store, path = store.put(date, f"request-{name}.json", body)
    request = Request(
        id=name,
        purpose=purpose,
        night=date,
        opened=today,
        model=digest(classes),
        rows=len(items),
        charged=sum(item.charged for item in items.values()),
        price=config.labeling.price,
        sheet=f"requests/{name}.csv",
        why=why,
        body=path,
        sample=routine,
        earlier=tuple(sorted({*(one.night.date for one in asked), *body.first_draws} - {date})),
        checks=sum(bool(one.check) for one in rows),
        known=tuple(day for day, _ in known),
        hints=tuple(hints),
    )
    return store.with_request(request)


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
        for one in night.labels.sheets
        for row, item in one.lines(night.date).items()
        if row in keys
    }
    if night.candidates:
        kept = night.stored.candidates
        kept = kept.filter(pc.is_in(kept["id"], pa.array(ids, pa.string())))
        names = [name for name in show if SHOWN + name in kept.column_names]
        for row in kept.select(["id", *dict.fromkeys(SHOWN + name for name in names)]).to_pylist():
            found[row["id"]] = found.get(row["id"], {}) | {name: row[SHOWN + name] for name in names}
    if lacking := [name for name in ids if not found.get(name, {}).keys() >= set(show)]:
        if shards := stored_night_shards(store, config, night.date):
            found |= inputs.look_up(shards, config, night.date, lacking, show)
        elif not night.candidates or not all(name in found for name in lacking):
            raise MissingInputError(
                f"The pool of {night.date} is gone, so its sheet cannot show {', '.join(show)}."
            )
    return found
