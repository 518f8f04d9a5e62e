"""The labeling step: age the open requests, and open those that a night calls for."""

import datetime as dt
from contextlib import suppress

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.requests.alarms import open_alarm
from cppol.requests.closing import close_outdated
from cppol.requests.discovery import open_discovery
from cppol.requests.follow_ups import follow_up
from cppol.requests.progress import aged, too_slow
from cppol.requests.sample import open_sample
from cppol.store.store import Store
from cppol.verdict.advice import advise


def age_requests(store: Store, config: Config, today: dt.date) -> Store:
    """Mark requests overdue or expired, and ask again for answers that hold a verdict back."""
    store, today = close_outdated(store, today), _present(store, today)
    for request in store.manifest.requests:
        if (now := aged(request, today, config.labeling)) != request:
            store = store.with_request(now)
    with suppress(DamagedStoreError):
        store = _advised(store, follow_up(store, config, today))
    return store


def request_labels(store: Store, config: Config, date: dt.date, today: dt.date) -> tuple[Store, str]:
    """Open what a night calls for, in the order of their claims on the budget, and say what must wait."""
    today = _present(store, today)
    store, alarm_held = open_alarm(store, config, date, today)
    store, sample_held = open_sample(store, config, date, today)
    slow = too_slow(store, config, today) if store.record(date).verdict == "undecided" else ""
    return open_discovery(store, config, date, today), f"{slow} {alarm_held or sample_held}".strip()


def _present(store: Store, today: dt.date) -> dt.date:
    """An old night that is run again asks now, so that no closed month pays for it."""
    return max([today, *store.manifest.nights])


def _advised(before: Store, after: Store) -> Store:
    return after if after is before else advise(after, after.manifest.requests[-1].night)
