"""The rows that have a label, however they were chosen. They name and illustrate topics, and measure none."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.evidence.night import StoredNight
from cppol.names import AmbiguousLabel, ClassIndex
from cppol.records.base import FOR_RETRAINING
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.store.store import Store
from cppol.topics.names import topic_name

DAYS = 90  # for so long a label names a topic
_MOST_NOVEL_ANCHORS = 500  # of one night


class Labeled(NamedTuple):
    night: dt.date
    id: str
    anchor: bool  # it is from an anchor file, and not from the pool
    answered: bool  # the team labeled it on a sheet, so it is in the export
    topic: str | None  # None: a class of the night's model, or an accepted label; "": novel, with no name
    predicted: str  # the class, or "" for an anchor that the night could not score
    text: str | None  # as a sheet showed it, or as the scan kept a novel anchor's


def known_classes(night: StoredNight, config: Config) -> ClassIndex:
    """Those of its largest version. A class that only a canary has is still a topic."""
    return config.class_index(night.scan.models[0].classes)


def is_class(name: str, index: ClassIndex) -> bool:
    with suppress(AmbiguousLabel):
        return index.find_own(name) not in (None, *index.catch_all)
    return True


def open_and_resolved(counts: Counter[str], index: ClassIndex) -> tuple[dict[str, int], list[str]]:
    """The names that are still new, with their labels, the commonest first; and those that the model has."""
    resolved = [name for name, _ in counts.most_common() if is_class(name, index)]
    still_new = (
        pair for pair in counts.most_common() if pair[0] not in resolved and not index.accepted(pair[0])
    )
    return dict(still_new), resolved


def labeled_rows(
    store: Store, config: Config, nights: Sequence[StoredNight], older: bool = True
) -> list[Labeled]:
    """The labeled rows of these nights, and the novel ones of the last three months. Oldest first.

    Without `older`, it reads only those other nights whose gathered labels the manifest does not count.
    """
    manifest, recent, found = store.manifest, {night.date: night for night in nights}, list[Labeled]()
    gathered = {night for r in manifest.requests if r.purpose in FOR_RETRAINING for night in r.nights}
    known = known_classes(nights[-1], config)
    for brief in manifest.briefs(nights[-1].date - dt.timedelta(DAYS), nights[-1].date):
        if (
            (date := brief.date) in recent
            or date in gathered
            or (older and manifest.nights[date].new_classes)
        ):
            with suppress(DamagedStoreError):
                night = recent.get(date) or StoredNight.of(store, config, date)
                rows = {row[:3]: row for row in (*_anchors(night, config), *answers(night, known, config))}
                found += [row for row in rows.values() if row.topic is not None or date in recent]
    return found


def answers(night: StoredNight, known: ClassIndex, config: Config) -> list[Labeled]:
    """A class of that night is a topic too if it is not `known` now, as after a rollback."""
    rows = night.labels.usable()
    lost = {name for name in {row.name for row in rows if row.label >= 0} if not is_class(name, known)}
    return [
        Labeled(
            night.date,
            row.id,
            anchor=False,
            answered=True,
            topic=topic_name(row.name, night.classes)
            if row.label == NOVEL_LABEL or row.name in lost
            else None,
            predicted=row.predicted,
            text=row.show.get(config.data.text_column or ""),
        )
        for row in rows
    ]


def _anchors(night: StoredNight, config: Config) -> list[Labeled]:
    """The night's own anchors that are novel, or are rows of its pool."""
    rows, classes = night.anchors, night.scan.classes
    rows, index = rows[(rows["age"] == 0) & (rows["label"] != GAP)], config.class_index(classes)
    novel = rows["label"] == NOVEL_LABEL
    rows = rows[(novel & (novel.cumsum() <= _MOST_NOVEL_ANCHORS)) | (~novel & rows["from_pool"])]
    columns = rows.reindex(columns=["id", "from_pool", "label", "name", "predicted", "text"]).to_numpy(object)
    return [
        Labeled(
            night.date,
            row_id,
            anchor=not in_pool,
            answered=False,
            topic=topic_name(name, index) if label == NOVEL_LABEL else None,
            predicted=classes[predicted] if predicted >= 0 else "",
            text=text if isinstance(text, str) and text else None,
        )
        for row_id, in_pool, label, name, predicted, text in columns
    ]
