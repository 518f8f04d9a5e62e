"""Questions about single rows, answered from a night's stored predictions."""

import datetime as dt
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cppol.errors import DamagedStoreError
from cppol.records import cells
from cppol.records.request_body import Row, RowKey
from cppol.records.row_keys import Keys, row_keys
from cppol.scan.candidates import lowest, sample_keys
from cppol.scan.fit_rows import FIT_ROWS_FILE
from cppol.scan.key_slices import sorted_slices
from cppol.scan.summary import count_above
from cppol.store.store import Store
from cppol.store.tables import ASKED_FILE, SAMPLE_FILE, read_frame, read_parts, row_groups

_ROW_COLUMNS = ["id", "decision", "prediction_set", "predicted", "confidence", "p_value", "segment"]
_ROW_FIELDS = ["id", "confidence", "members", "segment", "predicted", "decision"]
_NO_CANDIDATES = pa.table(
    {
        name: pa.array([], pa.float64())
        for name in (*_ROW_FIELDS, "model", "score", "tick", "base_tick", "weight", "anchor")
    }
)


def rows_of(candidates: pa.Table) -> list[Row]:
    return [Row(**row) for row in candidates.select(_ROW_FIELDS).to_pylist()]


class StoredPool:
    def __init__(self, store: Store, path: str) -> None:
        self.path, self._store, self._folder = path, store, store.folder
        self.pruned = path in store.manifest.pruned
        self.scan = store.scan(path)
        self._classes = {name: index for index, name in enumerate(self.scan.classes)}

    @classmethod
    def of(cls, store: Store, night: dt.date) -> "StoredPool":
        """The same object for as long as the night has the same scan."""
        path = store.manifest.nights[night].scan
        return store.remembered(("pool", path, path in store.manifest.pruned), lambda: cls(store, path))

    def rows_above(self, thresholds: Sequence[float]) -> list[int] | None:
        """The largest version's rows above each score, but for anchors. None if that needs pruned rows."""
        if (counted := dict(self.scan.above)).keys() >= set(thresholds):
            return [counted[threshold] for threshold in thresholds]
        if self.pruned:
            return None
        counts, (largest, *others) = np.zeros(len(thresholds), np.int64), self.scan.models
        for table in self._tables(["score", "anchor", *(["model"] if others else [])]):
            if others:
                table = table.filter(pc.equal(table["model"], largest.name))
            counts += count_above(table["score"].to_numpy()[~table["anchor"].to_numpy()], thresholds)
        return list(counts.tolist())

    def served_by(self, version: str, ids: Iterable[str]) -> list[str]:
        """Those of the ids that this version served, on a night of several. Pruning leaves the sample's."""
        wanted = pa.array(list(ids), pa.string())
        tables = [self.candidates] if self.pruned else self._tables(["id", "model"])
        own = (table["id"].filter(pc.equal(table["model"], version)) for table in tables)
        return [name for found in own for name in found.filter(pc.is_in(found, wanted)).to_pylist()]

    def id_keys(self) -> Iterator[Keys]:
        return (table["id_key"].to_numpy() for table in self._tables(["id_key"]))

    @cached_property
    def candidates(self) -> pa.Table:
        """The rows that the sample draws from, in order; see `cppol.scan.candidates`."""
        if not self.scan.lowest_rows:
            return _NO_CANDIDATES
        with suppress(DamagedStoreError):  # a prune leaves the file above until it has written this one
            if self.pruned:
                return self._store.table(f"{self.path}/{ASKED_FILE}")
        return self._store.table(f"{self.path}/{SAMPLE_FILE}")

    @cached_property
    def keys(self) -> list[RowKey]:
        """Of each candidate."""
        confidence = self.candidates["confidence"].to_numpy().astype(np.float32).tolist()
        ids, predicted = (self.candidates[name].to_pylist() for name in ("id", "predicted"))
        return list(zip(ids, confidence, predicted, strict=True))

    def fit_rows(self) -> pd.DataFrame:
        """Empty if no fit needed the pool."""
        path = f"{self.path}/{FIT_ROWS_FILE}"
        return read_frame(self._folder, path) if self.scan.fit_rows_key else pd.DataFrame()

    def candidate_rows(self, places: Sequence[int]) -> list[Row]:
        return rows_of(self.candidates.take(np.array(places, np.int64)))

    def by_id(self, ids: Collection[str]) -> dict[str, Row]:
        wanted = pa.array(ids, pa.string())
        found = (self._rows(t.filter(pc.is_in(t["id"], wanted))) for t in self._tables(_ROW_COLUMNS))
        return {row.id: row for rows in found for row in rows}

    def first_rows(self, count: int, monitor_name: str, night: dt.date) -> tuple[list[Row], list[float]]:
        """A uniform sample with its scores: the rows whose base clocks tick first."""
        best = None
        for read in self._groups():
            table = read([*_ROW_COLUMNS, "score", "id_key"])
            table = table.append_column("key", [sample_keys(table["id_key"].to_numpy(), monitor_name, night)])
            if best and len(best) == count:
                table = table.filter(pc.less(table["key"], best["key"][-1]))
            best = lowest([best, table] if best else [table], count)
        return (self._rows(best), best["score"].to_pylist()) if best else ([], [])

    def most_novel(self, count: int, other_than: Collection[str]) -> list[Row]:
        """The highest-scoring rows that no one has been asked about."""
        best, asked = None, pa.array(other_than, pa.string())
        for read in self._groups():
            least = pc.min(best["score"]).as_py() if best and len(best) == count else -np.inf
            contenders = read(["score"])["score"].to_numpy() >= least
            if not contenders.any():
                continue
            table = read([*_ROW_COLUMNS, "score", "anchor", "id_key"]).filter(contenders)
            table = table.filter(pc.invert(pc.or_(table["anchor"], pc.is_in(table["id"], asked))))
            if table := pa.concat_tables([best, table]) if best else table:  # Arrow 21 fails on none
                order = [("score", "descending"), ("id_key", "ascending")]
                best = table.take(pc.select_k_unstable(table, count, order))
        return self._rows(best) if best else []

    def shared_rows(self, other: "StoredPool") -> int:
        if self.scan.rows_key == other.scan.rows_key:
            return self.scan.rows.pool
        rows = max(self.scan.rows.pool, other.scan.rows.pool)
        slices = zip(sorted_slices(self._keys(), rows), sorted_slices(other._keys(), rows), strict=True)
        return sum(
            int((mine.take(np.searchsorted(mine, some), mode="clip") == some).sum())
            for mine, theirs in slices
            if len(mine)
            for some in np.array_split(theirs, 16)
        )

    def _keys(self) -> Iterator[Keys]:
        for table in self._tables(["id_key", "confidence", "predicted"]):
            predicted = pc.index_in(table["predicted"], pa.array(self.scan.classes)).to_numpy()
            yield row_keys(table["id_key"].to_numpy(), table["confidence"].to_numpy(), predicted)

    def _parts(self) -> Sequence[str]:
        if self.pruned:
            raise DamagedStoreError(
                f"`cppol prune` freed the rows of {self._folder.location(self.path)}, and this needs them. "
                "`cppol backfill --redo` makes them again, if the night's pool is as it was."
            )
        return self.scan.parts

    def _groups(self) -> Iterator[Callable[[Sequence[str]], pa.Table]]:
        return row_groups(self._folder, self.path, self._parts())

    def _tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return read_parts(self._folder, self.path, self._parts(), columns)

    def _rows(self, table: pa.Table) -> list[Row]:
        return [
            Row(
                id=row["id"],
                confidence=row["confidence"],
                members=tuple(self._classes[name] for name in row["prediction_set"]),
                segment=row["segment"],
                predicted=self._classes[row["predicted"]],
                decision=cells.DECISIONS.index(row["decision"]),
            )
            for row in table.to_pylist()
        ]
