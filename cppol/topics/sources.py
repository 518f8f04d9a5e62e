"""Reads what some of a night's rows say: their text, or their embeddings."""

import datetime as dt
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cppol import inputs
from cppol.anchors.rows import LONGEST_TEXT
from cppol.config import Config
from cppol.errors import InputError
from cppol.evidence.night import StoredNight
from cppol.inputs import Shard
from cppol.inputs.columns.headers import Headers
from cppol.inputs.columns.values import Reals
from cppol.inputs.pool import stored_night_shards
from cppol.store.store import Store
from cppol.store.tables import SHOWN

_AT_ONCE = 5000  # rows whose whole text is in memory


def clipped(text: str) -> str:
    return text[:LONGEST_TEXT]


def read_texts(store: Store, config: Config, night: StoredNight, ids: Collection[str]) -> dict[str, str]:
    """By id: as the scan kept them, or else from the pool's files if those are still there."""
    column, found = config.data.text_column, dict[str, str]()
    if column and night.candidates and SHOWN + column in (kept := night.stored.candidates).column_names:
        kept = kept.filter(pc.is_in(kept["id"], pa.array(ids, pa.string())))
        found = dict(zip(kept["id"].to_pylist(), map(clipped, kept[SHOWN + column].to_pylist()), strict=True))
    if column and (lacking := [name for name in ids if name not in found]):
        found |= _look_up(stored_night_shards(store, config, night.date), config, night.date, lacking, column)
    return found


def _look_up(
    shards: Sequence[Shard], config: Config, date: dt.date, ids: Sequence[str], column: str
) -> dict[str, str]:
    for shard in shards:
        Headers(shard.checked.table).require(column, "data.text" if config.data.text else "data.show")
    return {
        name: clipped(cells[column])
        for start in range(0, len(ids), _AT_ONCE)
        for name, cells in inputs.look_up(shards, config, date, ids[start:][:_AT_ONCE], [column]).items()
    }


def read_embeddings(
    store: Store, config: Config, night: StoredNight, ids: Collection[str]
) -> dict[str, Reals]:
    """By id, from the pool's files."""
    config = config.model_copy(
        update={"score": config.score.model_copy(update={"embedding": config.embedding_column})}
    )
    wanted, found = pa.array(ids, pa.string()), dict[str, Reals]()
    try:
        for shard in stored_night_shards(store, config, night.date):
            for batch in inputs.read_batches(shard, config, night.date):
                assert batch.embeddings is not None
                at = pc.indices_nonzero(pc.is_in(batch.ids, wanted)).to_numpy()
                found.update(zip(batch.ids.take(at).to_pylist(), batch.embeddings[at], strict=True))
    except InputError as error:
        key = "data.embedding" if config.data.embedding else "score.embedding"
        raise InputError(str(error).replace("score.embedding", key)) from None
    return found


def read_outputs(night: StoredNight, ids: Collection[str]) -> dict[str, Reals]:
    """By id, for the rows that the scan kept: each one's best classes, over the roots of their chances."""
    if not night.candidates:
        return {}
    kept = night.stored.candidates
    kept = kept.filter(pc.is_in(kept["id"], pa.array(ids, pa.string())))
    classes, chances = (np.array(kept[name].to_pylist()) for name in ("top_classes", "top_probabilities"))
    rows = zip(kept["id"].to_pylist(), classes, np.sqrt(np.clip(chances, 0, 1)), strict=True)
    return {name: np.array([best, roots]) for name, best, roots in rows}
