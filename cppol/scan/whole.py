"""Whether a stored night is the monitor's whole traffic. No `ok` may rest on one that is not.

A night that is held for its rows is not current either, so it lies in no later night's window, and only its
own labels can prove its breach. An undeclared catch-all holds all of a model's nights alike. They stay
current, so that their labels still add up to a breach.
"""

import datetime as dt
import json
from collections.abc import Iterator
from statistics import median_high

from cppol.config import Config, Expectations
from cppol.errors import DamagedStoreError, InputError
from cppol.names import looks_catch_all
from cppol.phrases import plural
from cppol.records.keys import source_key
from cppol.records.scan import Scan
from cppol.store.store import Store

# Rows that were left out for a cause that the user has not chosen yet: what they are, and its data.vouch.
_UNCHOSEN = {
    "where_blank": (
        'with a blank in a column of data.where, which may be ours. If they are, add "" to its values there',
        "blank where values are not ours",
    ),
    "no_night": (
        "dated over a day from their file's path, which no night reads. Move them to their own day",
        "rows of other days need no verdict",
    ),
}
_SMALL_DAYS = "small days are whole"
_DAYS_COMPARED, _LATEST_NIGHTS = 28, 7
_SMALL_FOR_ITS_WEEKDAY, _SMALL_FOR_ANY_DAY = 1 / 4, 1 / 10


def is_current(store: Store, config: Config, date: dt.date) -> bool:
    """Whether the stored night is still this monitor's whole traffic, as far as is known.

    Each run first looks at the input of its windows' nights, and scans or fails those that changed.
    """
    night = store.manifest.nights.get(date)
    if night is None or date in store.manifest.failures:
        return False
    try:
        scan = store.scan(night.scan)
    except DamagedStoreError:
        return False
    return not any(_doubts_about_rows(store, config, date, scan))


def holds(store: Store, config: Config, date: dt.date, scan: Scan) -> tuple[str, ...]:
    """Why this night may not be `ok`, each with the setting that clears it. A breach still stands."""
    return (*_doubts_about_rows(store, config, date, scan), *_undeclared_catch_all(config, scan))


def _doubts_about_rows(store: Store, config: Config, date: dt.date, scan: Scan) -> Iterator[str]:
    vouched = config.data.vouch
    if night := store.manifest.nights.get(date):
        redo = f"Run {date} again, with its input in place."
        if not night.fingerprint.is_of(source_key(config)):
            yield f"The night was read before data.pools or data.where was pointed elsewhere. {redo}"
        elif night.fingerprint.suites != _suites_key(store, config):
            yield f"The night has not been checked against the present expectations. {redo}"
    for cause, (what, vouch) in _UNCHOSEN.items():
        if (rows := scan.rows.left_out.get(cause)) and vouch not in vouched:
            yield f'No ok can leave out {plural(rows, "row")} {what}; or else add "{vouch}" to data.vouch.'
    if rows := scan.rows.other_model:
        yield f"The scan left out {plural(rows, 'row')} of another model. Run {date} again with --redo."
    own_vouch = f"{date} is whole"
    if not {own_vouch, _SMALL_DAYS} & set(vouched) and (usual := _far_more(store, config, date, scan)):
        yield (
            f"The pool has {plural(scan.rows.pool, 'row')} where about {usual:,} are usual, so it may be "
            f'incomplete. If no more will come, add "{own_vouch}" to data.vouch.'
        )


def _suites_key(store: Store, config: Config) -> str | None:
    if config.expectations == Expectations():
        return ""
    from cppol.inputs.suites import read_suites, suites_key  # it imports pandas, which `show` does without

    try:
        return store.remembered(
            config.expectations.model_dump_json(),
            lambda: suites_key(read_suites(store.folder, config.expectations)),
        )
    except InputError:
        return None


def _far_more(store: Store, config: Config, date: dt.date, scan: Scan) -> int | None:
    """The usual size of such a day, if this one is far smaller.

    Usual is the smaller of its weekday's size and the latest nights', so that a quiet weekend is not held,
    nor a lasting drop for long. A weekday that has not been seen yet may be a quiet one, and gets more room.
    """
    source = source_key(config)
    nights = store.manifest.between(date - dt.timedelta(_DAYS_COMPARED), date - dt.timedelta(1))
    briefs = [night.brief for night in nights if night.fingerprint.is_of(source)]
    if not briefs:
        return None
    usual, share = median_high(brief.pool for brief in briefs[-_LATEST_NIGHTS:]), _SMALL_FOR_ANY_DAY
    if alike := [brief.pool for brief in briefs if brief.date.weekday() == date.weekday()]:
        usual, share = min(usual, median_high(alike)), _SMALL_FOR_ITS_WEEKDAY
    return usual if scan.rows.pool < share * usual else None


def _undeclared_catch_all(config: Config, scan: Scan) -> Iterator[str]:
    likely = [name for name in scan.classes if looks_catch_all(name)]
    if likely and not config.data.columns.catch_all_is_set:
        yield (
            f"Labelers may put new topics in the class {likely[0]!r}, where they count as known. Set "
            f"data.columns.catch_all = {json.dumps(likely, ensure_ascii=False)}, or [] if they never do."
        )
