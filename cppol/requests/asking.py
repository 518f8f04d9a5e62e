"""The labeling step: age the open requests, and open those that a night calls for."""

import datetime as dt
from contextlib import suppress

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.records.manifest import Asked
from cppol.requests.alarms import open_alarm
from cppol.requests.closing import close_outdated
from cppol.requests.discovery import open_discovery
from cppol.requests.follow_ups import follow_up
from cppol.requests.progress import aged, too_slow
from cppol.requests.sample import open_sample
from cppol.store.store import Store
from cppol.verdict.settings import asking_key


def age_requests(store: Store, config: Config, today: dt.date) -> Store:
    """Mark requests overdue or expired, and ask again for answers that hold a verdict back."""
    store, today = close_outdated(store, today), store.manifest.present(today)
    for request in store.manifest.requests:
        if (now := aged(request, today, config.labeling)) != request:
            store = store.with_request(now)
    with suppress(DamagedStoreError):
        store = follow_up(store, config, today)
    return store


def request_labels(store: Store, config: Config, date: dt.date, today: dt.date) -> Store:
    """Open what a night calls for, in the order of their claims on the budget, and note what must wait."""
    today = store.manifest.present(today)
    store, alarm_held = open_alarm(store, config, date, today)
    store, sample_held = open_sample(store, config, date, today)
    store = open_discovery(store, config, date, today)
    slow = too_slow(store, config, today) if store.record(date).verdict == "undecided" else ""
    asked = Asked(key=asking_key(store.manifest, config, date), held=alarm_held or sample_held, pace=slow)
    nights = store.manifest.nights
    return store.but(nights={**nights, date: nights[date].but(asked=asked)})
