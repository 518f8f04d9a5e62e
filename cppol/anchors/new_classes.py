"""After a change of model: whether its anchors have the classes that it gained."""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from cppol.errors import DamagedStoreError
from cppol.names import ClassIndex, loose
from cppol.phrases import listed
from cppol.store.store import Store

_TIMES_FEWER, _BY_CHANCE = 3, 3  # rows


def earlier_classes(store: Store, night: dt.date) -> dict[str, tuple[str, ...]]:
    """Those of the last two versions that served most of a night, by their keys, the newest first."""
    found: dict[str, tuple[str, ...]] = {}
    for stored in reversed(store.manifest.between(dt.date.min, night - dt.timedelta(1))):
        with suppress(DamagedStoreError):
            if len(found) < 2 and stored.brief.model.key not in found:
                found[stored.brief.model.key] = store.scan(stored.scan).models[0].classes
    return found


def lacking_classes(
    labels: "pd.Series[int]", cells: pd.DataFrame, index: ClassIndex, old: Sequence[str]
) -> list[str]:
    """Warns of gained classes with no calibration row, or far fewer than the pool's predictions imply."""
    classes, had = index.classes, set(map(loose, old))
    gained = [at for at, name in enumerate(classes) if loose(name) not in had and at not in index.catch_all]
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
