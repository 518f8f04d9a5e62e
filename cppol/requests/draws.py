"""Takes a night's sample further: which of its rows come next, and the request that asks for them."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence

import numpy as np

from cppol.config import Config
from cppol.evidence.night import StoredNight
from cppol.evidence.outlook import Outlook
from cppol.evidence.windows import Recent
from cppol.records.base import FOR_RETRAINING, RuleName
from cppol.records.cells import GAP
from cppol.records.request_body import FirstDraw
from cppol.requests.sheet_rows import Wanted, add_request
from cppol.scan.candidates import rows_per_tick
from cppol.stats.results import Ints
from cppol.stats.sampling.clocks import EVERY_ROW
from cppol.store.store import Store


def rows_to(night: StoredNight, time: float) -> list[Wanted]:
    """The night's rows that tick by this time, on their own clocks."""
    ticks = night.stored.candidates["tick"].to_numpy()
    return rows_at(night, np.flatnonzero(ticks <= time))


def first_rows(night: StoredNight, count: int) -> list[Wanted]:
    return rows_at(night, np.arange(min(count, night.candidates)))


def rows_at(night: StoredNight, places: Ints) -> list[Wanted]:
    """Without those that have a label, as an anchor or from a sheet."""
    keys, ticks = night.stored.keys, night.stored.candidates["tick"].to_numpy()
    known = night.anchor_labels
    lacking = [
        at for at in places.tolist() if keys[at][0] not in known and night.labels.measured(keys[at]) == GAP
    ]
    start = night.sample().start
    rows = night.stored.candidate_rows(lacking)
    return [Wanted(night, row, start + ticks[at]) for at, row in zip(lacking, rows, strict=True)]


def unlisted(store: Store, rows: Sequence[Wanted]) -> list[Wanted]:
    """Without those that are on an open sheet, or that the sample has asked for. Follow-ups ask again."""
    status = {request.id: request.status for request in store.manifest.requests}
    listed = {
        night: {
            key
            for sheet in night.labels.sheets
            if (status[sheet.request.id] == "open" and sheet.request.purpose not in FOR_RETRAINING)
            or (status[sheet.request.id] in ("answered", "settled") and sheet.request.purpose == "audit")
            for key, item in sheet.lines(night.date).items()
            if status[sheet.request.id] == "open" or item.item in sheet.passed
        }
        for night in {one.night for one in rows}
    }
    return [one for one in rows if one.row.key not in listed[one.night]]


def time_for(rows: int, nights: Sequence[StoredNight], config: Config) -> float:
    """A time by which the nights have almost surely drawn no more than so many rows."""
    if rows >= (pool := sum(night.scan.rows.pool for night in nights)):
        return EVERY_ROW
    judged = (night.scan.screening.rows_per_tick for night in nights if night.scan.screening)
    fastest = max([rows_per_tick(config), *judged])
    return -math.log1p(-max(rows - 2 * math.sqrt(rows), rows / 4) / pool) / fastest


def add_draws(
    store: Store,
    config: Config,
    today: dt.date,
    recent: Recent,
    rows: Sequence[Wanted],
    why: str,
    first_draws: Mapping[dt.date, FirstDraw],
    outlooks: Mapping[RuleName, Outlook],
    *,
    routine: bool,
) -> Store:
    """Of `first_draws` it keeps those of nights that the sample has not reached."""
    tonight, reached = recent.tonight, {night.date for night in recent.nights if night.is_reached}
    # With a later night stored, its labels may have shaped the aim that its windows would play.
    newest = tonight.date == max(store.manifest.nights)
    return add_request(
        store,
        config,
        today,
        tonight,
        "audit",
        rows,
        why,
        routine=routine,
        first_draws={date: first for date, first in first_draws.items() if date not in reached},
        bets={rule: found.aim for rule, found in outlooks.items() if newest and found.hopeful},
    )
