"""Refuses a pool that is another night's over again, or that repeats the night before beside its own rows."""

import datetime as dt
from contextlib import suppress

import numpy as np
import scipy

from cppol.config import Config
from cppol.errors import DamagedStoreError, InputError, MissingInputError
from cppol.records.scan import Scan
from cppol.scan.summary import SKETCH_KEYS
from cppol.store.store import Store

_VOUCH = "nights may share rows"
_NIGHTS_COMPARED = 31
_MOST_OF_A_NIGHT, _BY_CHANCE = 0.8, 1e-9


def refuse_stale(store: Store, night: dt.date, scan: Scan) -> None:
    """A pool with the same rows as another night's is that pool, delivered again."""
    nights = store.manifest.nights
    alike = [date for date in nights if date != night and nights[date].brief.pool == scan.rows.pool]
    for other in sorted(alike, key=lambda date: abs(date - night))[:_NIGHTS_COMPARED]:
        with suppress(DamagedStoreError):
            if store.scan(nights[other].scan).rows_key == scan.rows_key:
                raise MissingInputError(
                    f"The pool for {night} is stale: it has the very rows and predictions of night {other}. "
                    "Export the right day's."
                )


def refuse_cumulative(store: Store, config: Config, night: dt.date, scan: Scan) -> None:
    """Old rows would dilute the new ones."""
    previous = store.manifest.previous(night)
    if previous is None or _VOUCH in config.data.vouch:
        return
    with suppress(DamagedStoreError):
        if _repeats(store.scan(previous.scan), scan):
            raise InputError(
                f"The pool for {night} repeats the rows of night {previous.brief.date}, which hides what "
                "is new. Export each day's own rows, or name the column that cuts the file into days in "
                f'data.columns.timestamp. If the same rows truly come again, add "{_VOUCH}" to data.vouch.'
            )


def _repeats(earlier: Scan, later: Scan) -> bool:
    """Whether most earlier rows come again, more than ids that are numbered afresh would by chance."""
    if not earlier.sketch:
        return False
    reach = later.sketch[-1] if len(later.sketch) == SKETCH_KEYS else np.inf
    compared = [key for key in earlier.sketch if key <= reach]
    again, chance = len(set(later.sketch).intersection(compared)), max(earlier.alike, later.alike)
    enough = again - chance * len(compared) > _MOST_OF_A_NIGHT * (1 - chance) * len(compared)
    return enough and bool(scipy.special.bdtrc(again - 1, len(compared), chance) < _BY_CHANCE)
