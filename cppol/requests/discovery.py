"""The discovery request: a breach's most novel-looking rows, for the team to name."""

import datetime as dt

from cppol import phrases
from cppol.config import Config
from cppol.estimates.stored_night import StoredNight
from cppol.requests import budget
from cppol.requests.sheet_rows import Wanted, add_request
from cppol.stats.conformal.fdp import false_discoveries_from_counts
from cppol.store.store import Store


def open_discovery(store: Store, config: Config, date: dt.date, today: dt.date) -> Store:
    """Once in each unbroken run of breaches."""
    manifest, settings, start = store.manifest, config.labeling, date
    if store.record(date).rules["novel_mass"].verdict != "breach":
        return store
    for brief in reversed(manifest.briefs(last=date)):
        if brief.verdict != "breach":
            break
        start = brief.date
    count = min(
        settings.discovery_rows, settings.max_per_request, budget.left(manifest.requests, today, settings)
    )
    if not count or any(r.purpose == "discovery" and r.night >= start for r in manifest.requests):
        return store
    night = StoredNight.of(store, config, date)
    rows, p_value = night.stored.most_novel(count, {row[0] for one in night.asked for row in one.lines(date)})
    if not rows:
        return store
    delta = config.novel_mass.delta
    known = min(len(rows), false_discoveries_from_counts(night.scan.rank_counts, p_value, delta))
    why = (
        f"The {phrases.plural(len(rows), 'most novel-looking row')}, for the team to name new classes. "
        f"At most {known:,} of them ({phrases.at_most(known / len(rows))}) are of known classes, with "
        f"{phrases.limit(1 - delta)} confidence, if known rows look like the anchors."
    )
    if known == len(rows):
        why += " So the scores cannot promise that any is novel."
    return add_request(store, config, today, night, "discovery", [Wanted(night, row) for row in rows], why)
