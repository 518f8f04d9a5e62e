"""The discovery request: a few rows of each group of unfamiliar rows, for the team to name."""

import datetime as dt
from contextlib import suppress
from itertools import chain, zip_longest

from cppol import phrases
from cppol.config import Config
from cppol.errors import DamagedStoreError, InputError
from cppol.evidence.night import StoredNight
from cppol.records.ledger import Hint
from cppol.records.request_body import Row
from cppol.requests import budget
from cppol.requests.sheet_rows import Wanted, add_request
from cppol.store.store import Store
from cppol.topics.groups import find_groups, spread
from cppol.topics.listing import absorbers
from cppol.topics.vectors import keywords
from cppol.topics.view import look_at

_OF_EACH_GROUP = 5
_FOR_GROUPS = 0.8  # of the sheet; the rest is for the highest scores, which may be in no group
_HINTS_KEPT = 3


def open_discovery(store: Store, config: Config, date: dt.date, today: dt.date) -> Store:
    """Once in each unbroken run of one model's breaches."""
    manifest, settings, record = store.manifest, config.labeling, store.record(date)
    if record.rules["novel_mass"].verdict != "breach":
        return store
    start = manifest.breaches_since(date)
    count = min(
        settings.discovery_rows, settings.max_per_request, budget.left(manifest.requests, today, settings)
    )
    if not count or any(r.purpose == "discovery" and r.night >= start for r in manifest.requests):
        return store
    night = StoredNight.of(store, config, date)
    asked = {row[0] for one in night.labels.sheets for row in one.lines(date)}
    groups, hints = list[list[Row]](), list[Hint]()
    with suppress(InputError, DamagedStoreError):  # the verdict must not wait; `cppol topics` tells the cause
        groups, hints = _from_groups(store, config, date, asked)
    # In turns, so that a sheet that is cut short, or half done, still covers the groups.
    rows = [row for row in chain(*zip_longest(*groups)) if row][: int(_FOR_GROUPS * count)]
    why = []
    if rows:
        covered = phrases.plural(min(len(groups), len(rows)), "group")
        why.append(
            f"{phrases.plural(len(rows), 'row')} from {covered} of unfamiliar rows, for the team to name."
        )
    highest = night.stored.most_novel(count - len(rows), asked | {row.id for row in rows})
    if highest:
        most_novel = phrases.plural(len(highest), "most novel-looking row")
        why.append(
            f"Then the {most_novel}." if rows else f"The {most_novel}, for the team to name new classes."
        )
    if not (wanted := [Wanted(night, row) for row in rows + highest]):
        return store
    return add_request(store, config, today, night, "discovery", wanted, " ".join(why), hints=hints)


def _from_groups(
    store: Store, config: Config, date: dt.date, asked: set[str]
) -> tuple[list[list[Row]], list[Hint]]:
    """For each group, a few of the night's rows that no sheet lists; and what the largest groups are like."""
    view = look_at(store, config, date)
    rows, groups = view.rows, find_groups(view)
    free = ((rows["night"] == date) & ~rows["labeled"] & ~rows["id"].isin(asked)).to_numpy()
    picks = [spread(view.vectors, group[free[group]], _OF_EACH_GROUP) for group in groups]
    largest = sorted(zip(groups, picks, strict=True), key=lambda pair: -view.size(pair[0]))[:_HINTS_KEPT]
    words, hints = keywords(rows["text"].tolist(), [group for group, _ in largest]), []
    for (group, shown), own in zip(largest, words, strict=True):
        taken_for = absorbers(rows["predicted"].iloc[group])[0]
        hint = Hint(predicted=taken_for.name, predicted_share=taken_for.share, keywords=own, night=date)
        hints.append(hint.but(ids=tuple(rows["id"].iloc[shown]), rows=len(group), size=view.size(group)))
    return [rows["row"].iloc[at].tolist() for at in picks if len(at)], hints
