"""The rows that have a label, however they were chosen. They name and illustrate topics, and measure none."""

import datetime as dt
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from cppol.answers.labels import agreed, opinions
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.estimates.stored_night import StoredNight, asked
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.store.store import Store
from cppol.topics.names import topic_name


class Labeled(NamedTuple):
    night: dt.date
    id: str
    topic: str | None  # None: a class of the night's model, or an accepted label; "": novel, with no name
    predicted: str  # the class, or "" for an anchor that the night could not score
    text: str | None  # as a sheet showed it
    anchor: bool  # it is from an anchor file, and not from the pool
    answered: bool = True  # the team labeled it, so it is in the export


def labeled_rows(store: Store, config: Config, last: dt.date, recent: Collection[dt.date]) -> list[Labeled]:
    """Every novel row up to a night, and the other answered rows of the recent nights. Oldest first."""
    manifest, found = store.manifest, list[Labeled]()
    gathered = {night for r in manifest.requests if r.purpose == "gather" for night in r.nights}
    for date in sorted(manifest.nights):
        if date <= last and (manifest.nights[date].new_classes or date in gathered or date in recent):
            with suppress(DamagedStoreError):
                rows = _anchors(store, config, date) | _answers(store, config, date)
                found += [row for row in rows.values() if row.topic is not None or date in recent]
    return found


def _answers(store: Store, config: Config, date: dt.date) -> dict[str, Labeled]:
    every, found = [asked(store, request) for request in store.manifest.requests_about(date)], {}
    # Each answer is read against the classes that the team chose from.
    for classes in dict.fromkeys(one.body.classes for one in every):
        sheets, index = [one for one in every if one.body.classes == classes], config.class_index(classes)
        items = {row: item for one in sheets for row, item in one.lines(date).items()}
        for row, given in opinions(sheets, date, index).items():
            if (answer := agreed(given)).label != GAP:
                topic = topic_name(answer.name, index) if answer.label == NOVEL_LABEL else None
                text = items[row].show.get(config.data.text_column or "")
                found[row[0]] = Labeled(date, row[0], topic, classes[row[2]], text, anchor=False)
    return found


def _anchors(store: Store, config: Config, date: dt.date) -> dict[str, Labeled]:
    """The night's own novel anchors."""
    night = StoredNight.of(store, config, date)
    rows, classes = night.anchors, night.scan.classes
    rows, index = rows[(rows["age"] == 0) & (rows["label"] == NOVEL_LABEL)], config.class_index(classes)
    return {
        # An anchor with outputs of its own may share its id with another row of the pool.
        (name if in_pool else f"anchor:{name}"): Labeled(
            date, name, topic_name(label, index), classes[at] if at >= 0 else "", None, not in_pool, False
        )
        for name, label, at, in_pool in rows[["id", "name", "predicted", "from_pool"]].to_numpy(object)
    }
