"""The rows that topics are found in: a bounded sample of the newest traffic, and the labeled rows."""

import datetime as dt
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from cppol.config import Config
from cppol.errors import DamagedStoreError, InputError
from cppol.estimates.stored_night import StoredNight
from cppol.inputs.columns.values import Reals
from cppol.records.request_body import Row
from cppol.stats.results import Ints
from cppol.store.store import Store
from cppol.topics import sources, vectors
from cppol.topics.labeled import Labeled, labeled_rows
from cppol.windows.nights import recent_nights

Source = Literal["embeddings", "text", "outputs"]

MOST_ROWS = 20_000
_MOST_EARLIER_NIGHTS = 14  # whose labeled rows are read again from the user's files
_COLUMNS = ["night", "id", "anchor", "predicted", "row", "score", "labeled", "answered", "topic", "text"]


@dataclass(frozen=True, eq=False)
class View:
    """`rows` has these columns, and `vectors` a line for each row; that line is 0 if it could not be read.

    - night, id, text
    - anchor: it is from an anchor file, and not from the pool
    - predicted: the class's name
    - row, score: its `Row` and its novelty score if it is in the sample, and else None and NaN
    - labeled
    - answered, topic: as in `Labeled`; the topic is None without a label
    """

    nights: Sequence[StoredNight]  # of one model, oldest first; the sample may reach only the newest
    source: Source
    rows: pd.DataFrame
    vectors: Reals
    notes: tuple[str, ...]

    @property
    def sampled(self) -> pd.DataFrame:
        return self.rows[self.rows["score"].notna()]

    @cached_property
    def same_text(self) -> Ints:
        """A number for each row, which it shares with the rows that have its text."""
        texts = self.rows["text"].to_numpy()
        return np.where(texts == "", -1 - np.arange(len(texts)), pd.factorize(texts)[0])


def look_at(store: Store, config: Config, date: dt.date) -> View:
    nights = recent_nights(store, config, StoredNight.of(store, config, date))
    nights = [night for night in nights if (date - night.date).days < config.policy.window_days]
    labeled = labeled_rows(store, config, date, {night.date for night in nights})
    notes: list[str] = []
    if config.embedding_column or config.data.text_column:
        source: Source = "embeddings" if config.embedding_column else "text"
        view = _view(store, config, nights, labeled, source)
        if view.vectors[view.sampled.index].any():
            return view
        notes.append(f"No row's {source} could be read, so rows are grouped by the model's outputs.")
    return _view(store, config, nights, labeled, "outputs", notes)


def _view(
    store: Store,
    config: Config,
    nights: Sequence[StoredNight],
    labeled: Sequence[Labeled],
    source: Source,
    notes: Sequence[str] = (),
) -> View:
    rows: dict[tuple[dt.date, str, bool], dict[str, Any]] = {}
    contents: dict[tuple[dt.date, str, bool], Any] = {}
    notes, newest = list(notes), nights[-1]
    answered: dict[dt.date, list[Labeled]] = {}
    for one in labeled:
        answered.setdefault(one.night, []).append(one)

    def read(night: StoredNight, ids: list[str]) -> Mapping[str, Any]:
        if source == "outputs":
            same_model = night.scan.model.key == newest.scan.model.key
            return sources.read_outputs(night, ids) if same_model else {}
        try:
            reader = sources.read_texts if source == "text" else sources.read_embeddings
            return reader(store, config, night, ids)
        except InputError:
            if night is newest:  # a column may be new, and so missing from older files
                raise
            return {}

    for night in reversed(nights):
        if len(rows) < MOST_ROWS:
            sample = _sample(night, config.name, MOST_ROWS - len(rows), kept_only=source == "outputs")
            ids = [*sample, *(one.id for one in answered.get(night.date, ()) if not one.anchor)]
            found = read(night, list(dict.fromkeys(ids)))
            contents |= {(night.date, name, False): content for name, content in found.items()}
            for name, (row, score) in sample.items():
                if name in found:
                    predicted = night.scan.classes[row.predicted]
                    rows[night.date, name, False] = {"predicted": predicted, "row": row, "score": score}
            if sample.keys() - found.keys():
                notes.append(f"The pool of {night.date} is gone or changed, so fewer of its rows are seen.")
    for one in labeled:
        key = one.night, one.id, one.anchor
        rows[key] = rows.get(key, {}) | {"predicted": one.predicted, "labeled": True}
        rows[key] |= {"answered": one.answered, "topic": one.topic}
        if source == "text" and one.text is not None:
            contents.setdefault(key, sources.clipped(one.text))
    lacking = [key for key, row in rows.items() if key not in contents and row.get("topic")]
    for date in sorted({key[0] for key in lacking})[-_MOST_EARLIER_NIGHTS:]:
        in_pool, anchors = ([key[1] for key in lacking if key[::2] == (date, own)] for own in (False, True))
        with suppress(DamagedStoreError):
            found = read(StoredNight.of(store, config, date), in_pool) if in_pool else {}
            contents |= {(date, name, False): content for name, content in found.items()}
        if anchors and source == "text":
            found = sources.read_anchor_texts(store, config, date, anchors)
            contents |= {(date, name, True): content for name, content in found.items()}

    texts = contents if source == "text" else {}
    if source == "embeddings":  # the text then gives only keywords and examples
        texts = {(one.night, one.id, one.anchor): sources.clipped(one.text or "") for one in labeled}
        for night in nights:
            with suppress(InputError):
                ids = [name for date, name, anchor in rows if date == night.date and not anchor]
                found = sources.read_texts(store, config, night, ids)
                texts |= {(night.date, name, False): text for name, text in found.items()}
    blank = {"row": None, "score": np.nan, "labeled": False, "answered": False, "topic": None}
    lines = [
        blank | dict(zip(_COLUMNS, key, strict=False)) | row | {"text": texts.get(key, "")}
        for key, row in rows.items()
    ]
    frame = pd.DataFrame(lines, columns=_COLUMNS, dtype=object)
    frame = frame.astype({"anchor": bool, "labeled": bool, "answered": bool, "score": float})
    return View(nights, source, frame, _vectors([contents.get(key) for key in rows], source), tuple(notes))


def _sample(
    night: StoredNight, monitor_name: str, count: int, kept_only: bool
) -> dict[str, tuple[Row, float]]:
    """A random sample of the night's rows, with their scores, by id."""
    stored, kept = night.stored, night.scan.lowest_rows
    if kept_only or stored.pruned or min(count, night.scan.rows.pool) <= kept:
        places = range(min(count, kept))
        rows, scores = (
            (stored.lowest_rows(places), stored.lowest["score"].to_pylist()) if places else ([], [])
        )
    else:
        rows, scores = stored.first_rows(count, monitor_name, night.date)
    return {row.id: (row, score) for row, score in zip(rows, scores, strict=False)}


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
