"""The rows that topics are found in: a bounded sample of the newest traffic, and the labeled rows."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cppol.config import Config
from cppol.errors import DamagedStoreError, InputError
from cppol.evidence.night import StoredNight
from cppol.evidence.windows import Recent
from cppol.inputs.columns.values import Reals
from cppol.records.night import Rule
from cppol.records.request_body import Row
from cppol.scan.candidates import uniform
from cppol.scan.stored_pool import rows_of
from cppol.stats.results import Ints
from cppol.store.store import Store
from cppol.topics import sources, vectors
from cppol.topics.figures import Source
from cppol.topics.hunches import hunches
from cppol.topics.labeled import Labeled, labeled_rows

MOST_ROWS = 20_000
_MOST_NIGHTS_READ = 14  # for the labeled rows that are outside the sample

_Key = tuple[dt.date, str, bool]  # night, id, anchor
_BLANK = {"row": None, "score": np.nan, "labeled": False, "answered": False, "topic": None, "hunch": ""}
_COLUMNS = ["night", "id", "anchor", "predicted", "text", *_BLANK]


@dataclass(frozen=True, eq=False)
class View:
    """`rows` has these columns, and `vectors` a line for each row; that line is 0 if it could not be read.

    - night, id, anchor, predicted, answered, topic: as in `Labeled`; the topic is None without a label
    - row, score: its `Row` and its novelty score if it is in the sample, and else None and NaN
    - labeled, text
    - hunch: the judge's name for its topic, or "". Such a row has its `Row` even if it is not in the sample
    """

    nights: Sequence[StoredNight]  # oldest first; the sample may reach only the newest
    novel_mass: Rule  # of the newest
    source: Source
    rows: pd.DataFrame
    vectors: Reals
    notes: tuple[str, ...]

    @property
    def sampled(self) -> pd.DataFrame:
        return self.rows[self.rows["score"].notna()]

    def size(self, places: Ints) -> float:
        """These rows' part of the newest night's sample."""
        newest = (self.rows["score"].notna() & (self.rows["night"] == self.nights[-1].date)).to_numpy()
        return float(newest[places].sum() / max(newest.sum(), 1))

    @cached_property
    def same_text(self) -> Ints:
        """A number for each row, which it shares with the rows that have its text."""
        texts = self.rows["text"].to_numpy()
        return np.where(texts == "", -1 - np.arange(len(texts)), pd.factorize(texts)[0])


def look_at(store: Store, config: Config, date: dt.date) -> View:
    nights = Recent(store, config, date).week
    reader = _Reader(store, config, nights, labeled_rows(store, config, nights))
    if not (config.embedding_column or config.data.text_column):
        return reader.view("outputs", [])
    source: Source = "embeddings" if config.embedding_column else "text"
    view = reader.view(source, [])
    if view.vectors[view.sampled.index].any():
        return view
    return reader.view("outputs", [f"No row's {source} could be read, so the model's outputs are used."])


@dataclass(frozen=True)
class _Reader:
    store: Store
    config: Config
    nights: Sequence[StoredNight]
    labeled: Sequence[Labeled]

    def view(self, source: Source, notes: list[str]) -> View:
        rows: dict[_Key, dict[str, Any]] = {}
        contents: dict[_Key, Any] = {}
        for night in reversed(self.nights):
            sample = self._sample(night, MOST_ROWS - len(rows), kept_only=source == "outputs")
            contents |= (found := self._read(source, night.date, sample))
            for key in found:
                row, score = sample[key[1]]
                rows[key] = {"predicted": night.scan.classes[row.predicted], "row": row, "score": score}
            if len(found) < len(sample):
                notes.append(f"The pool of {night.date} is gone or changed, so fewer of its rows are seen.")
        named = hunches(self.nights, self.config)
        for night in self.nights:
            if ids := [name for date, name in named if date == night.date]:
                kept = night.stored.candidates
                for row in rows_of(kept.filter(pc.is_in(kept["id"], pa.array(ids)))):
                    own = {"predicted": night.scan.classes[row.predicted], "row": row}
                    rows.setdefault((night.date, row.id, False), own)["hunch"] = named[night.date, row.id]
        shown = {one[:3]: sources.clipped(one.text) for one in self.labeled if one.text is not None}
        for one in self.labeled:
            if one.answered or one.topic is not None or one[:3] in rows:
                rows[one[:3]] = rows.get(one[:3], {}) | one._asdict() | {"labeled": True}
        contents = self._filled(source, rows, shown | contents if source == "text" else contents)
        texts = contents if source == "text" else shown
        if source == "embeddings":  # the text then gives only keywords and examples
            texts = self._filled("text", rows, shown)
        lines = [
            _BLANK | row | {"night": key[0], "id": key[1], "anchor": key[2], "text": texts.get(key, "")}
            for key, row in rows.items()
        ]
        frame = pd.DataFrame(lines, columns=_COLUMNS, dtype=object)
        frame = frame.astype({"anchor": bool, "labeled": bool, "answered": bool, "score": float})
        rule = self.store.record(self.nights[-1].date).rules["novel_mass"]
        table = _vectors([contents.get(key) for key in rows], source)
        return View(self.nights, rule, source, frame, table, tuple(notes))

    def _sample(self, night: StoredNight, count: int, kept_only: bool) -> dict[str, tuple[Row, float]]:
        """A random sample of the night's rows, with their scores, by id."""
        stored, kept = night.stored, uniform(night.stored.candidates, night.scan.rows.pool)
        if not (kept_only or stored.pruned or min(count, night.scan.rows.pool) <= len(kept)):
            rows, scores = stored.first_rows(count, self.config.name, night.date)
        else:
            rows, scores = rows_of(kept[:count]), kept["score"][:count].to_pylist()
        return {row.id: (row, score) for row, score in zip(rows, scores, strict=True)}

    def _filled(self, source: Source, keys: Iterable[_Key], known: Mapping[_Key, Any]) -> dict[_Key, Any]:
        """What is known, and what can be read of the other rows."""
        lacking: dict[dt.date, list[_Key]] = {}
        for key in keys:
            if key not in known:
                lacking.setdefault(key[0], []).append(key)
        found = dict(known)
        for date in sorted(lacking)[-_MOST_NIGHTS_READ:]:
            found |= self._read(source, date, [name for _, name, anchor in lacking[date] if not anchor])
        return found

    def _read(self, source: Source, date: dt.date, names: Iterable[str]) -> dict[_Key, Any]:
        """Of these pool rows, in their order."""
        ids, newest, found = list(names), self.nights[-1], dict[str, Any]()
        try:
            night = StoredNight.of(self.store, self.config, date)
            if ids and source != "outputs":
                read = sources.read_texts if source == "text" else sources.read_embeddings
                found = read(self.store, self.config, night, ids)
            elif ids and night.scan.classes == newest.scan.classes:
                found = sources.read_outputs(night, ids)
        except (InputError, DamagedStoreError):
            if date == newest.date:  # a column may be new, and so missing from older files
                raise
        return {(date, name, False): found[name] for name in ids if name in found}


def _vectors(contents: Sequence[Any], source: Source) -> Reals:
    at = [place for place, content in enumerate(contents) if content is not None]
    if source != "text":  # older embeddings may have another width
        at = [place for place in at if contents[place].shape == contents[at[0]].shape]
    if not at:
        return np.zeros((len(contents), 1), np.float32)
    known = [contents[place] for place in at]
    if source == "text":
        found = vectors.of_texts(known)
    else:
        found = vectors.of_embeddings(known) if source == "embeddings" else vectors.of_outputs(known)
    table = np.zeros((len(contents), found.shape[1]), np.float32)
    table[at] = found
    return table
