"""Puts a finished scan in the store, after comparing it with what the store has seen."""

import datetime as dt
from contextlib import suppress

import numpy as np
import pandas as pd

from cppol.cell_text import without_cells
from cppol.errors import DamagedStoreError, InputError, NoRowsError
from cppol.records.rows import MAY_BE_OURS, Rows
from cppol.records.scan import Scan
from cppol.scan.fit_rows import FIT_ROWS_FILE
from cppol.scan.merge import NewScan
from cppol.scan.repeated_nights import refuse_cumulative, refuse_stale
from cppol.scan.stored_pool import StoredPool
from cppol.store.store import Store
from cppol.store.tables import SAMPLE_FILE, write_frame, write_table


def save_scan(store: Store, night: dt.date, new: NewScan) -> tuple[Store, str]:
    """Returns the scan's folder. If the input was only copied or touched, that is the old one."""
    stored, scan = store.manifest.nights.get(night), _without_cells(new.scan)
    old = None
    with suppress(DamagedStoreError):
        old = StoredPool(store, stored.scan) if stored else None
    if not old or old.scan.rows_key != scan.rows_key:
        refuse_stale(store, night, scan)
        refuse_cumulative(store, new.config, night, scan)
    with suppress(DamagedStoreError):
        if stored and old:
            anchors = store.frame(f"{old.path}/anchors.parquet")
            pool = StoredPool(store.put(night, "scan.json", scan)[0], store.workspace(night))
            if not new.redo and stored.fingerprint.is_of(new.fingerprint.source):
                changed = stored.fingerprint.own_anchors != new.fingerprint.own_anchors
                _refuse_loss(night, old, pool, changed and _own(new.anchors) < _own(anchors))
            scan = scan.but(unsampled=max(scan.unsampled, _unsampled(old, anchors, pool, new.anchors)))
            if (
                not new.redo
                and stored.fingerprint.method == new.fingerprint.method
                and _same(old.scan, scan)
                and store.frame(f"{old.path}/cells.parquet").equals(new.cells)
                and anchors.equals(new.anchors)
            ):
                store.discard(night)
                return store, old.path
    path = store.workspace(night)
    write_frame(store.folder, f"{path}/cells.parquet", new.cells)
    write_frame(store.folder, f"{path}/anchors.parquet", new.anchors)
    write_table(store.folder, f"{path}/{SAMPLE_FILE}", new.lowest)
    if new.fit_rows:
        write_table(store.folder, f"{path}/{FIT_ROWS_FILE}", new.fit_rows)
    store.folder.write(f"{path}/expectations.json", new.expectations)
    return store.put(night, "scan.json", scan)[0], path


def _same(old: Scan, new: Scan) -> bool:
    names = [{group: files.keys() for group, files in scan.files.items()} for scan in (old, new)]
    fields = ("parts", "anchors_key", "files", "lowest_rows", "above", "sketch", "alike")
    ignored = {field: getattr(old, field) for field in fields}
    return old == new.but(**ignored) and names[0] == names[1]


def _without_cells(scan: Scan) -> Scan:
    return scan.but(
        warnings=tuple(map(without_cells, scan.warnings)),
        checks=tuple(check.but(detail=without_cells(check.detail)) for check in scan.checks),
        rejected=tuple(
            bad.but(reason=without_cells(bad.reason), examples=tuple(map(without_cells, bad.examples)))
            for bad in scan.rejected
        ),
    )


def _own(anchors: pd.DataFrame) -> set[tuple[str, str]]:
    tonight = anchors[anchors["age"] == 0]
    return set(zip(tonight["id"], tonight["name"], strict=True))


def _refuse_loss(night: dt.date, old: StoredPool, new: StoredPool, lost_anchors: bool) -> None:
    """Only a subset of the same rows is retention, and then the night stands. Other rows are scanned."""
    before, after = old.scan.rows, new.scan.rows
    gone = [
        name
        for group in ("pool", str(night))
        for name in old.scan.files.get(group, {})
        if name not in new.scan.files.get(group, {})
    ]
    if after.pool >= before.pool and not lost_anchors and not gone:
        return
    remedy = "Restore it, or add --redo to do without it."
    try:
        shared = new.shared_rows(old)
    except DamagedStoreError:
        raise InputError(f"The input of {night} has changed, and some may be gone. {remedy}") from None
    if shared == before.pool and not lost_anchors:
        return
    if shared == after.pool and after.rejected <= before.rejected and not _more_left_out(before, after):
        raise NoRowsError(
            f"{gone[0]} is gone." if gone else "Its input holds only some of the rows that it did."
        )
    if shared and gone:
        raise InputError(f"Night {night} has new rows, but {gone[0]} is gone. {remedy}")


def _more_left_out(before: Rows, after: Rows) -> bool:
    return any(after.left_out.get(cause, 0) > before.left_out.get(cause, 0) for cause in MAY_BE_OURS)


def _unsampled(old: StoredPool, old_anchors: pd.DataFrame, new: StoredPool, anchors: pd.DataFrame) -> int:
    """The rows of a changed pool that its anchors, if they are still the same, were not drawn from."""
    then, now = (rows[(rows["age"] == 0) & (rows["predicted"] >= 0)] for rows in (old_anchors, anchors))
    if not (len(now) and now["id"].isin(then["id"]).all()):
        return 0
    own_probabilities = not now["from_pool"].any()
    if own_probabilities and not _are_among(now, dict(zip(then["id"], then["confidence"], strict=True))):
        return 0  # drawn again, and numbered afresh
    drawn_from = old.scan.rows.pool - old.scan.unsampled
    with suppress(DamagedStoreError):  # with the old rows gone, assume that they were kept
        if own_probabilities and old.scan.rows_key != new.scan.rows_key:
            in_pool = {name: row.confidence for name, row in old.by_id(now["id"].tolist()).items()}
            if not _are_among(now, in_pool):  # they speak only for the rows that they came with
                drawn_from = min(drawn_from, new.shared_rows(old))
            elif len(new.by_id(list(in_pool))) < len(in_pool):  # they were drawn from rows that are gone
                drawn_from = 0
    return max(0, new.scan.rows.pool - drawn_from)


def _are_among(anchors: pd.DataFrame, confidences: dict[str, float]) -> bool:
    """Whether most of the anchors are these rows, by id and top probability."""
    return bool(
        np.isclose(anchors["id"].map(confidences).to_numpy(float), anchors["confidence"]).mean() >= 0.5
    )
