"""Anchors that are no fresh sample: a request's answers, and rows that an earlier day already brought."""

import datetime as dt
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from cppol import phrases
from cppol.errors import DamagedStoreError
from cppol.records.row_keys import id_keys, scramble
from cppol.store.store import Store

_CHOSEN = {False: "which chose rows by their score", True: "whose answers count already"}


class Leaks:
    """Drops such anchors from each day, oldest day first.

    A row that merely has the same values is kept, because dropping it would bias the calibration.
    """

    def __init__(self, store: Store, request_days: int, warnings: list[str]) -> None:
        self._store, self._request_days, self._warnings = store, request_days, warnings
        self._requested: dict[str, dict[str, float]] = {}  # top probabilities, by request and id
        self._seen, self._counted = set[int](), set[tuple[int, str]]()  # keys; and with their versions
        self._last_size = 0
        self._tied_days: list[tuple[set[str], set[int]]] = []  # their ids and keys
        self.not_random: set[dt.date] = set()  # days whose remaining anchors are no uniform sample either

    def fresh(self, day: dt.date, rows: pd.DataFrame) -> pd.DataFrame:
        return self._not_repeated(day, self._not_requested(day, rows)) if len(rows) else rows

    def check_lone_day(self, night: dt.date, rows: pd.DataFrame) -> None:
        """One day's anchors alone cannot see a file come again, so compare with the nearest stored night."""
        nights = self._store.manifest.nights
        other = min(set(nights) - {night}, key=lambda date: (date > night, abs(date - night)), default=None)
        if other is None or not len(rows):
            return
        try:
            theirs = self._store.frame(f"{nights[other].scan}/anchors.parquet")
        except DamagedStoreError:
            return
        pair = Leaks(self._store, self._request_days, [])
        pair._not_repeated(other, theirs[theirs["age"] == 0])
        if len(pair._not_repeated(night, rows)) < len(rows) or night in pair.not_random:
            self.not_random.add(night)
            self._warnings.append(f"These anchors served night {other} too, so tonight they only calibrate.")

    def _not_requested(self, day: dt.date, rows: pd.DataFrame) -> pd.DataFrame:
        store, ids = self._store, set(rows["id"].tolist())
        for request in store.manifest.requests:
            if not 0 <= (day - request.night).days <= self._request_days:
                continue
            if request.id not in self._requested:
                self._requested[request.id] = {}
                with suppress(DamagedStoreError):
                    self._requested[request.id] = {row.id: row.confidence for row in store.body(request).rows}
            chosen = self._requested[request.id]
            if len(chosen.keys() & ids) <= 5:
                continue
            copied = rows["id"].map(chosen).to_numpy(np.float32) == rows["confidence"].to_numpy(np.float32)
            by_chance = len(chosen) * len(rows) / store.manifest.nights[request.night].brief.pool
            if copied.sum() > by_chance + 5 * np.sqrt(by_chance) + 5:
                self._warn(day, int(copied.sum()), f"came from {request.id}, {_CHOSEN[request.sample]}")
                rows = rows[~copied]
                self.not_random.add(day)
        return rows

    def _not_repeated(self, day: dt.date, rows: pd.DataFrame) -> pd.DataFrame:
        """A fixed or growing file, delivered each day, would count its rows many times over."""
        confidence, predicted = rows["confidence"].to_numpy(np.float64), rows["predicted"].to_numpy(np.int64)
        outputs = scramble(confidence.view(np.uint64)) ^ predicted.view(np.uint64)
        keys = scramble(id_keys(pa.array(rows["id"].tolist(), pa.string())) ^ outputs).tolist()
        pairs = list(zip(keys, rows["version"].tolist(), strict=True))
        repeated = np.array([key in self._seen for key in keys], dtype=bool)
        # Ids are often numbered afresh each day, so rows with tied probabilities prove nothing.
        _, tie, tied = np.unique(confidence, return_inverse=True, return_counts=True)
        telling = tied[tie] == 1
        redelivered = (repeated & telling).sum() > max(2, min(telling.sum(), self._last_size) / 4)
        # Rows that are all alike would agree with any other day.
        if (outputs != outputs[:1]).any() and 2 * telling.sum() < len(rows):
            redelivered |= self._agrees_with_a_day(set(rows["id"]) - {""}, set(keys))
        self._seen.update(keys)
        self._last_size = telling.sum()
        if redelivered:
            # They calibrate a version that has not had them, but they are no new sample of the traffic.
            counted = np.array([pair in self._counted for pair in pairs], dtype=bool)
            if (repeated & ~counted).any():
                self.not_random.add(day)
            if counted.any():
                self._warn(day, int(counted.sum()), "stood among an earlier day's too")
            rows = rows[~counted]
        self._counted.update(pairs)
        return rows

    def _agrees_with_a_day(self, ids: set[str], keys: set[int]) -> bool:
        """For logs with coarse confidences or none: many ids come again, each with the same prediction."""
        found = any(
            len(keys & old_keys) >= len(ids & old_ids) > max(2, min(len(ids), len(old_ids)) / 4)
            for old_ids, old_keys in self._tied_days
        )
        self._tied_days.append((ids, keys))
        return found

    def _warn(self, day: dt.date, count: int, why: str) -> None:
        self._warnings.append(f"{phrases.plural(count, 'anchor')} of {day} {why}. They are left out.")
