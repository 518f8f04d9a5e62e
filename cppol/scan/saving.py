"""Puts a finished scan in the store, after comparing it with what the store has seen."""

import datetime as dt
from contextlib import suppress

import numpy as np
import pandas as pd

from cppol.errors import DamagedStoreError, MissingInputError
from cppol.records.scan import Scan
from cppol.scan.fit_rows import FIT_ROWS_FILE
from cppol.scan.lowest import SAMPLE_FILE
from cppol.scan.merge import NewScan
from cppol.scan.stored_pool import StoredPool
from cppol.store.store import Store
from cppol.store.tables import read_frame, write_frame, write_table

_NIGHTS_COMPARED = 31


def save_scan(store: Store, night: dt.date, new: NewScan) -> tuple[Store, str]:
    """Returns the scan's folder. If the input was only copied or touched, that is the old one."""
    stored, scan = store.manifest.nights.get(night), new.scan
    old = None
    with suppress(DamagedStoreError):
        old = StoredPool(store, stored.scan) if stored else None
    if not old or old.scan.rows_key != scan.rows_key:
        _refuse_stale(store, night, scan)
    with suppress(DamagedStoreError):
        if stored and old:
            same_settings = stored.fingerprint.settings == new.fingerprint.settings
            # The first release kept no list of a scan's files, so there too only the counts show a loss.
            if not new.redo and (not old.scan.files or (new.copied and same_settings)):
                _refuse_fewer_rows(old.scan, scan)
            anchors = read_frame(store.folder, f"{old.path}/anchors.parquet")
            pool = StoredPool(store.put(night, "scan.json", scan)[0], store.workspace(night))
            scan = scan.but(unsampled=max(scan.unsampled, _unsampled(old, anchors, pool, new.anchors)))
            if (
                not new.redo
                and stored.fingerprint.method == new.fingerprint.method
                and _same(old.scan, scan)
                and read_frame(store.folder, f"{old.path}/cells.parquet").equals(new.cells)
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
    fields = ("parts", "anchors_key", "files", "lowest_rows", "above")
    ignored = {field: getattr(old, field) for field in fields}
    return old == new.but(**ignored) and (not old.files or names[0] == names[1])


def _refuse_stale(store: Store, night: dt.date, scan: Scan) -> None:
    """Refuse a pool with the same rows as another night's: it is that pool, delivered again."""
    nights = store.manifest.nights
    alike = [date for date in nights if date != night and nights[date].brief.pool == scan.rows.pool]
    for other in sorted(alike, key=lambda date: abs(date - night))[:_NIGHTS_COMPARED]:
        with suppress(DamagedStoreError):
            if store.read(Scan, f"{nights[other].scan}/scan.json").rows_key == scan.rows_key:
                raise MissingInputError(
                    f"The pool for {night} is stale: it has the very rows and predictions of night {other}. "
                    "Export the right day's."
                )


def _refuse_fewer_rows(old: Scan, new: Scan) -> None:
    if old.model == new.model and (new.rows.pool < old.rows.pool or new.rows.anchors < old.rows.anchors):
        raise MissingInputError("Its input holds fewer rows than it did.")


def _unsampled(old: StoredPool, old_anchors: pd.DataFrame, new: StoredPool, anchors: pd.DataFrame) -> int:
    """The rows of a changed pool that its anchors, if they are still the same, were not drawn from."""
    then, now = (rows[(rows["age"] == 0) & (rows["predicted"] >= 0)] for rows in (old_anchors, anchors))
    if not (len(now) and now["id"].isin(then["id"]).all()):
        return 0
    own_probabilities = not now["from_pool"].any()
    if own_probabilities and not _are_among(now, dict(zip(then["id"], then["confidence"], strict=True))):
        return 0  # drawn again, and numbered afresh
    # Such anchors may be pool rows too. With the old rows gone, assume that they are.
    with suppress(DamagedStoreError):
        if own_probabilities and old.scan.rows_key != new.scan.rows_key:
            in_pool = {name: row.confidence for name, row in old.by_id(now["id"].tolist()).items()}
            if not (old.scan.unsampled or _are_among(now, in_pool)):
                return 0
            if len(new.by_id(list(in_pool))) < len(in_pool):  # they were drawn from rows that are gone
                return new.scan.rows.pool
    drawn_from = old.scan.rows.pool - old.scan.unsampled
    return max(0, new.scan.rows.pool - drawn_from)


def _are_among(anchors: pd.DataFrame, confidences: dict[str, float]) -> bool:
    """Whether most of the anchors are these rows, by id and top probability."""
    return bool(
        np.isclose(anchors["id"].map(confidences).to_numpy(float), anchors["confidence"]).mean() >= 0.5
    )
