"""Puts a finished scan in the store."""

import datetime as dt

from cppol.records.scan import Scan
from cppol.scan.merge import NewScan
from cppol.store.store import Store
from cppol.store.tables import read_frame, write_frame


def save_scan(store: Store, night: dt.date, new: NewScan) -> tuple[Store, str]:
    """Returns the scan's folder. If the input was only copied or touched, that is the old one."""
    stored = store.manifest.nights.get(night)
    if stored and stored.fingerprint.method == new.fingerprint.method and _same(store, stored.scan, new):
        store.discard(night)
        return store, stored.scan
    path = store.workspace(night)
    write_frame(store.folder, f"{path}/cells.parquet", new.cells)
    write_frame(store.folder, f"{path}/anchors.parquet", new.anchors)
    store.folder.write(f"{path}/expectations.json", new.expectations)
    return store.put(night, "scan.json", new.scan)[0], path


def _same(store: Store, path: str, new: NewScan) -> bool:
    old = store.read(Scan, f"{path}/scan.json")
    return (
        old.but(parts=(), anchors_key="") == new.scan.but(parts=(), anchors_key="")
        and read_frame(store.folder, f"{path}/cells.parquet").equals(new.cells)
        and read_frame(store.folder, f"{path}/anchors.parquet").equals(new.anchors)
    )
