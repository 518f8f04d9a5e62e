"""How far the team has come with each of a night's requests."""

import datetime as dt
from contextlib import suppress

from cppol.answers.labels import progress
from cppol.answers.resolve import resolve
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.estimates.stored_night import StoredNight, asked
from cppol.records.cells import GAP
from cppol.records.night import Record
from cppol.store.store import Store


def note_progress(store: Store, config: Config, night: StoredNight, record: Record, today: dt.date) -> Store:
    """A request is settled when the labels of a window that ends on its night decide that night."""
    for request in store.manifest.requests_of(night.date):
        window, one = record.window, asked(store, request)
        settled = (
            window is not None
            and window.last == night.date
            and (request.sample or window.first == night.date)
        )
        classes = config.class_index(one.body.classes)
        usable = {
            item: resolve(one.answers[item], classes).label != GAP
            for item in (i.item for i in one.body.items)
            if item in one.answers
        }
        # A first sheet's line is done however its row got a label. A follow-up wants an answer of its own.
        for date in request.nights if request.purpose != "follow-up" else ():
            with suppress(DamagedStoreError):
                labels = (night if date == night.date else StoredNight.of(store, config, date)).labels
                usable |= {
                    item.item: True
                    for row, item in one.lines(date).items()
                    if item.charged and row in labels and labels[row].label != GAP
                }
        store = store.with_request(
            progress(one, [usable.get(item.item, False) for item in one.body.items], settled, today)
        )
    return store
