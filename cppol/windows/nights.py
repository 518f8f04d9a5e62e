"""Which stored nights make a window, and each one's rows in their random order."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.estimates.stored_night import StoredNight
from cppol.quality.trust import PREDICTION_CHECK, are_predictions
from cppol.records.base import RuleName
from cppol.records.rules import RULES
from cppol.scan.lowest import sample_keys
from cppol.scan.whole import is_current
from cppol.store.store import Store
from cppol.windows.order import ANCHOR, EVERY_KEY, Order, merged


def recent_nights(store: Store, config: Config, tonight: StoredNight) -> list[StoredNight]:
    """The nights whose labels tonight's verdict may rest on, oldest first and ending with tonight.

    They are of one model. One that is not current, or whose files in the store are gone, is left out.
    """
    manifest, found = store.manifest, [tonight]
    for age in range(1, (tonight.date - config.policy.first_night(tonight.date)).days + 1):
        date = tonight.date - dt.timedelta(age)
        if (stored := manifest.nights.get(date)) is None:
            continue
        if stored.brief.model.key != tonight.scan.model.key:
            break
        if is_current(store, config, date):
            try:
                night = StoredNight.of(store, config, date)
                _ = night.lowest_keys, night.labels, night.usable_anchors
            except DamagedStoreError:
                continue
            found.append(night)
    return found[::-1]


def week_to(store: Store, config: Config, date: dt.date) -> list[StoredNight]:
    """The recent nights of the last `policy.window_days` days, ending with `date`."""
    nights = recent_nights(store, config, StoredNight.of(store, config, date))
    return [night for night in nights if (date - night.date).days < config.policy.window_days]


def window_to(
    last: dt.date, nights: Sequence[StoredNight], rule: RuleName, config: Config
) -> list[StoredNight]:
    """The longest window that ends on this night, for one rule."""
    found: list[StoredNight] = []
    for night in reversed(
        [night for night in nights if 0 <= (last - night.date).days < config.policy.window_days]
    ):
        other_sets = found and night.scan.conformal.recipe() != found[0].scan.conformal.recipe()
        if not night.scan.lowest_rows or (other_sets and RULES[rule].uses_sets):
            break
        found.append(night)
    return found[::-1]


def anchors_are_predictions(store: Store, nights: Sequence[StoredNight], config: Config) -> bool:
    """Whether the anchors' labels just copy the model's predictions. One night may have too few to tell."""

    def check() -> bool:
        frames = [
            night.anchors_as_written for night in nights if night.random_anchors and night.anchor_sample
        ]
        failed = any(PREDICTION_CHECK in night.doubts for night in nights)
        return bool(frames) and (failed or are_predictions(pd.concat(frames)))

    return PREDICTION_CHECK not in config.data.vouch and store.remembered(("predictions", *nights), check)


def order_of(
    store: Store, window: Sequence[StoredNight], recent: Sequence[StoredNight], rule: RuleName, config: Config
) -> Order:
    """The window's rows in random order. A lone night's anchors are left out: they have their own δ."""
    # Anchors set their own night's thresholds, so they say nothing fair about its sets.
    anchors = (
        len(window) > 1 and not RULES[rule].uses_sets and not anchors_are_predictions(store, recent, config)
    )
    return merged([night_order(store, night, rule, config.name, anchors) for night in window])


def night_order(store: Store, night: StoredNight, rule: RuleName, monitor_name: str, anchors: bool) -> Order:
    return store.remembered((night, rule, anchors), lambda: _night_order(night, rule, monitor_name, anchors))


def _night_order(night: StoredNight, rule: RuleName, monitor_name: str, with_anchors: bool) -> Order:
    kind, scan, lowest = RULES[rule], night.scan, night.stored.lowest
    keys, places = lowest["key"].to_numpy(), np.arange(len(lowest))
    complete_to = EVERY_KEY if len(keys) == scan.rows.pool else int(keys[-1])
    marks, added = np.full(len(keys), np.nan), np.zeros(0)
    marks[night.answered_lowest.index] = kind.bad(kind.outcomes(night.answered_lowest))
    if with_anchors and len(anchors := night.usable_anchors):
        first = kind.bad(kind.outcomes(anchors))
        if anchors["from_pool"].all():
            places = places[~lowest["anchor"].to_numpy()]
        else:
            added, own_keys = (
                first,
                sample_keys(anchors["id_key"].to_numpy(np.uint64), monitor_name, night.date, "anchors"),
            )
            keys = np.sort(np.concatenate([keys, own_keys[own_keys <= np.uint64(complete_to)]]))
        marks = np.concatenate([first, marks[places]])[: len(keys)]
        places = np.concatenate([np.full(len(first), ANCHOR), places])[: len(keys)]
    days = np.full(len(keys), night.date.toordinal())
    return Order(keys, marks, days, places, complete_to, scan.rows.pool, scan.rejected_from_pool, added)
