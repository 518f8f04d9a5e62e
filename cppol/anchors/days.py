"""One day's anchors. Those with only an id and a label take their probabilities from that day's pool."""

import datetime as dt
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cppol import inputs
from cppol.anchors.copies import Copies
from cppol.anchors.repeats import one_row_each
from cppol.anchors.rows import label_codes, label_rows, no_anchors, scored_rows, stacked
from cppol.config import Config
from cppol.config.patterns import has_date
from cppol.errors import InputError, MissingInputError
from cppol.inputs import BadRow, Batch, CheckedFile, InputFile, Version
from cppol.inputs.checked import TIMESTAMP
from cppol.inputs.night_files import NightFiles, files_key
from cppol.inputs.pool import PoolFiles, inspect_pool
from cppol.inputs.sources import day_files
from cppol.limits import MAX_ANCHOR_ROWS
from cppol.quality import set_aside
from cppol.records.base import digest
from cppol.records.keys import settings_key
from cppol.records.rows import Rejected
from cppol.store.store import Store

BadAnchors = tuple[tuple[Version, ...], Rejected]  # with the versions that they may be of

_UNLIKELY = 0.001
_NOT_IN_POOL = "no usable row of that day's pool has this id, and the anchor has no probabilities of its own"


@dataclass(eq=False)
class DayAnchors:
    rows: pd.DataFrame
    frames: list[pd.DataFrame] = field(default_factory=list)  # of the rows, while they are read
    rejected: list[BadAnchors] = field(default_factory=list)
    pool_files: tuple[InputFile, ...] | None = None  # None if no anchor needed the pool
    key: str = ""  # of what the lookup read, but for the pool
    unsampled: int = 0  # rows of pool files that these anchors cannot have been drawn from


def of_any_day(checked: CheckedFile, config: Config) -> bool:
    """One list of ids and labels beside a table with timestamps: an anchor's day is that of its pool row."""
    data = config.data
    return bool(data.columns.timestamp) and TIMESTAMP not in checked.columns and not has_date(data.anchors)


class DayReader:
    """Reads the anchors of every version, on any day that calibrates."""

    def __init__(
        self,
        store: Store,
        config: Config,
        files: NightFiles,
        pool: PoolFiles,
        float32: bool,
        logged: int | None,
    ) -> None:
        self._store, self._config, self._night, self._redo = store, config, files.night, files.redo
        self._pool, self._float32, self._logged = pool, float32, logged
        self._pools = files.pools
        self.copies = Copies(store, config, files.night)

    def read(self, day: dt.date, checked_files: Sequence[CheckedFile]) -> DayAnchors:
        config, found = self._config, DayAnchors(no_anchors(self._config))
        if not all(checked.classes for checked in checked_files):
            pools = (
                self._pools if day in self._pools else day_files(self._store.folder, config, "pools", [day])
            )
            found.pool_files = pools[day]
            settings = settings_key(config), config.labeling.aliases, self._float32
            found.key = digest(settings, files_key([checked.file for checked in checked_files]))
            if self._looked_up_already(day, found):
                return replace(found, rows=self.copies.of(day).reset_index(drop=True))
        if labels := self._read_files(day, checked_files, found):
            any_day = [checked.file.name for checked in checked_files if of_any_day(checked, config)]
            self._look_up(pd.concat(labels).set_index("id", drop=False), day, any_day, found)
        return replace(found, rows=stacked(found.frames, config), frames=[])

    def _read_files(
        self, day: dt.date, checked_files: Sequence[CheckedFile], found: DayAnchors
    ) -> list[pd.DataFrame]:
        """Returns the labels that still need their probabilities."""
        _refuse_too_many(
            sum(checked.rows or 0 for checked in checked_files if not checked.is_shared), checked_files
        )
        bare: list[pd.DataFrame] = []
        for checked in checked_files:
            for batch in self._batches(checked, day):
                found.rejected += [
                    (batch.versions, bad) for bad in set_aside.describe(checked.file.name, batch.rejected)
                ]
                if not len(batch.ids):
                    continue
                # Until a bare label has its pool row, the pool's first version stands in for its own.
                index = self._config.class_index(batch.classes or self._pool.versions[0].classes)
                rows = label_rows(batch, checked, index, self._config)
                if checked.classes:
                    at = np.arange(len(rows))
                    found.frames.append(scored_rows(rows, batch, at, self._config, day == self._night))
                else:
                    bare.append(rows)
                _refuse_too_many(sum(map(len, found.frames + bare)), checked_files)
        # A row may be there once for each version that scored it.
        scored, found.frames = stacked(found.frames, self._config), []
        for own in [[rows] for _, rows in scored.groupby("version", sort=False)] or [[]]:
            own, bare = one_row_each(own, bare, self._config.data.drop_repeats)
            found.frames += own
        return bare

    def _looked_up_already(self, day: dt.date, found: DayAnchors) -> bool:
        """Whether that day's night read the same files, which spares a pass over its pool."""
        night = self._store.manifest.nights.get(day)
        if night is None or day == self._night or night.fingerprint.pool != files_key(found.pool_files or ()):
            return False
        return bool(len(self.copies.of(day))) and (self._store.scan(night.scan).anchors_key == found.key)

    def _pool_of(self, day: dt.date, found: DayAnchors) -> PoolFiles | None:
        """None if that day's pool is gone."""
        if day == self._night:
            return self._pool
        with suppress(MissingInputError):
            return inspect_pool(found.pool_files, day, self._config) if found.pool_files else None
        return None

    def _look_up(self, labels: pd.DataFrame, day: dt.date, any_day: list[str], found: DayAnchors) -> None:
        """Give each label its row of the pool; where that is gone, its row of the stored copy."""
        pool, wanted = self._pool_of(day, found), pa.array(labels["id"].tolist(), pa.string())
        matched: list[str] = []
        sizes = []  # each pool file's rows, and how many of them are anchors
        for checked in pool.checked_files if pool else ():
            size, before = 0, len(matched)
            for batch in self._batches(checked, day):
                size += len(batch.ids)
                at = pc.indices_nonzero(pc.is_in(batch.ids, wanted)).to_numpy().astype(np.int64)
                if ids := batch.ids.take(at).to_pylist():
                    own, index = labels.loc[ids], self._config.class_index(batch.classes)
                    own = own.assign(label=label_codes(own["name"].tolist(), index, own["file"].iloc[0]))
                    found.frames.append(scored_rows(own, batch, at, self._config, day == self._night))
                    matched += ids
            sizes.append((size, len(matched) - before))
        found.unsampled = _passed_over(sizes)
        lost = labels[~labels["id"].isin(matched)]
        if len(lost) and day != self._night and not self._redo:
            kept = (copy := self.copies.of(day))[copy["id"].isin(lost["id"])]
            found.frames.append(self.copies.relabeled(kept.assign(name=kept["id"].map(lost["name"]))))
            lost = lost[~lost["id"].isin(kept["id"])]
        lost = lost[~lost["file"].isin(any_day)]
        if not found.pool_files and len(lost) == len(labels):
            raise InputError("they have no probabilities, and that day's pool is gone.")
        for file, rows in lost.groupby("file") if pool else ():
            missing = [BadRow(name, 0, _NOT_IN_POOL) for name in rows["id"]]
            found.rejected += [((), bad) for bad in set_aside.describe(str(file), missing)]

    def _batches(self, checked: CheckedFile, day: dt.date) -> Iterator[Batch]:
        show = [text] if (text := self._config.data.text_column) and day == self._night else []
        for shard in inputs.split(checked, MAX_ANCHOR_ROWS):
            yield from inputs.read_batches(
                shard, self._config, day, float32=self._float32, logged=self._logged, show=show
            )


def _passed_over(files: Sequence[tuple[int, int]]) -> int:
    """The rows of the files that hold no anchor, unless a uniform sample might well have missed them."""
    empty = [rows for rows, anchors in files if rows and not anchors]
    rows, anchors = sum(rows for rows, _ in files), sum(anchors for _, anchors in files)
    if not empty or not anchors:
        return 0
    log_chance = math.log(math.comb(len(files), len(empty))) + anchors * math.log1p(-sum(empty) / rows)
    return sum(empty) if log_chance < math.log(_UNLIKELY) else 0


def _refuse_too_many(rows: int, checked_files: Sequence[CheckedFile]) -> None:
    if rows > MAX_ANCHOR_ROWS:
        raise InputError(
            f"{checked_files[0].file.name}: a day may have {MAX_ANCHOR_ROWS:,} anchors at most. Sample them."
        )
