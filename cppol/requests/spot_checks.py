"""The lines that check the team, which are mixed unmarked into the routine sheet.

A *known row* is one that two answers called novel some weeks ago. It enters no estimate, and shows whether
the team misses such rows. A *spot check* asks again for a row that one answer gave a class, and that looks
novel. Together they take one line in twenty at most, over a week.
"""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.evidence.night import StoredNight
from cppol.evidence.windows import Recent
from cppol.labels.table import Label
from cppol.records.base import UNMEASURED, seed
from cppol.records.cells import NOVEL_LABEL
from cppol.requests.follow_ups import waiting_rows
from cppol.requests.sheet_rows import Wanted
from cppol.store.store import Store

_OTHER_LINES = 19  # for each that checks
_NEWEST, _OLDEST = dt.timedelta(14), dt.timedelta(120)  # since a known row was last on a sheet


def with_checks(
    store: Store, config: Config, recent: Recent, rows: Sequence[Wanted], today: dt.date
) -> list[Wanted]:
    """The rows in their order, with checks at random places among them."""
    week = [r for r in store.manifest.requests if (today - r.opened).days < 7 and r.purpose not in UNMEASURED]
    spent, room = sum(request.checks for request in week), config.labeling.max_per_request - len(rows)
    share = (len(rows) + sum(request.rows for request in week) - spent) // _OTHER_LINES
    room = min(room, len(rows) // 4) if config.labeling.second_opinions else 0
    offered = {
        name for night in {recent.tonight, *(one.night for one in rows)} for name in night.scan.classes
    }
    checks = list(islice(_known_rows(store, config, offered, today), max(0, min(room, share - spent))))
    if not recent.errors.miss_rate:  # with no sign of misses, spot checks are worth only half of it
        share //= 2
    checks += _spot_checks(store, recent, rows)[: max(0, min(room, share - spent) - len(checks))]
    mixed, rng = list(rows), np.random.default_rng(seed(config.name, recent.tonight.date, "checks"))
    for check in checks:
        mixed.insert(int(rng.integers(len(mixed))), check)
    return mixed


def _known_rows(store: Store, config: Config, offered: set[str], today: dt.date) -> Iterator[Wanted]:
    """Each once, the oldest first. They were novel among just these classes, and show the same columns."""
    used = Counter(date for request in store.manifest.requests for date in request.known)

    def serves(row: Label) -> bool:
        return row.label == NOVEL_LABEL and row.confirmed and row.show.keys() >= set(config.data.show)

    for stored in store.manifest.between(today - _OLDEST, today - _NEWEST):
        date, asked = stored.brief.date, store.manifest.requests_about
        if used[date] < stored.team.supply and all(today - one.opened >= _NEWEST for one in asked(date)):
            with suppress(DamagedStoreError):
                if set((night := StoredNight.of(store, config, date)).scan.classes) == offered:
                    for row in night.stored.candidate_rows(_sampled(night, serves)[used[date] :]):
                        yield Wanted(night, row, again=True, check="known")


def _spot_checks(store: Store, recent: Recent, listed: Sequence[Wanted]) -> list[Wanted]:
    """Of the rows that the sample favoured, the most doubtful first."""
    found = []
    for night in recent.week:
        taken = waiting_rows(store, night) | {one.row.key for one in listed if one.night.date == night.date}
        places = _sampled(night, lambda row: row.label >= 0 and row.measured and len(row.opinions) == 1)
        for doubt, row in zip(_doubt(night, places), night.stored.candidate_rows(places), strict=True):
            if doubt[0] > 1 and row.key not in taken:
                found.append((doubt, Wanted(night, row, again=True, check="spot")))
    return [wanted for _, wanted in sorted(found, key=lambda pair: pair[0], reverse=True)]


def _sampled(night: StoredNight, fits: Callable[[Label], bool]) -> list[int]:
    """Places among the candidates. A row beyond the sample's end would, on its sheet, stretch it that far."""
    keys = night.stored.keys[: len(night.sample(anchors=False).rows["tick"])]
    return [at for at, key in enumerate(keys) if (row := night.labels.rows.get(key)) and fits(row)]


def _doubt(night: StoredNight, places: Sequence[int]) -> list[tuple[float, float]]:
    """For each of these candidates: the weight of all reasons to favour it, and then its score."""
    rows = night.stored.candidates.take(np.array(places, np.int64))
    return list(zip(rows["weight"].to_pylist(), rows["score"].to_pylist(), strict=True))
