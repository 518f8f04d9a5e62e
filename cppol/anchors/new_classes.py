"""After a change of model: whether its anchors have the classes that it gained."""

import datetime as dt
from contextlib import suppress

import pandas as pd

from cppol.errors import DamagedStoreError
from cppol.inputs.formats.header import listed
from cppol.names import ClassIndex, places_of
from cppol.records.scan import Scan
from cppol.store.store import Store

_TIMES_FEWER, _BY_CHANCE = 3, 3  # rows


def gained_classes(store: Store, night: dt.date, model: str, index: ClassIndex) -> tuple[int, ...]:
    """The places of the classes that the last other model lacked."""
    nights = store.manifest.nights
    if before := [date for date, one in nights.items() if date < night and one.brief.model.key != model]:
        with suppress(DamagedStoreError):
            old = store.read(Scan, f"{nights[max(before)].scan}/scan.json").classes
            new = (at for at, name in enumerate(index.classes) if not places_of(name, old))
            return tuple(at for at in new if at not in index.catch_all)
    return ()


def lacking_classes(
    labels: "pd.Series[int]", cells: pd.DataFrame, gained: tuple[int, ...], classes: tuple[str, ...]
) -> list[str]:
    """Warns of gained classes with no calibration row, or far fewer than the pool's predictions imply."""
    counts, rows = labels[labels >= 0].value_counts(), cells.groupby("predicted")["rows"].sum()
    expected = rows / rows.sum() * counts.sum()
    lacking = [
        classes[at]
        for at in gained
        if at not in counts or _TIMES_FEWER * (counts[at] + _BY_CHANCE) < expected.get(at, 0)
    ]
    warning = (
        f"The anchors have few or no rows of {listed(lacking)}, which this model added. So the sets may miss "
        "such rows, and the label-free bounds may count them as novel. Add anchors drawn from recent traffic."
    )
    return [warning] if lacking and len(counts) else []
