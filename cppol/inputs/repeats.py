"""Pool rows that were delivered more than once."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import blake2b

import numpy as np

from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs.batches import Batch, read_batches
from cppol.inputs.checked import ID, CheckedFile
from cppol.inputs.formats.table import Selection
from cppol.inputs.shards import Shard, night_chunks, read_ids
from cppol.limits import MAX_DEDUPLICATED_ROWS
from cppol.phrases import plural
from cppol.records.row_keys import Keys, id_keys
from cppol.stats.results import Ints


def without_repeats(files: Sequence[CheckedFile], config: Config, day: dt.date) -> list[CheckedFile]:
    """The files, each with the rows marked whose id and values an earlier row has.

    Without `data.drop_repeats`, only a row that another day's file delivered too is a repeat.
    """
    overlap = len({checked.file.day for checked in files}) > 1
    if not (config.data.drop_repeats or overlap) or not len(suspects := _repeated_keys(files, config, day)):
        return list(files)
    float32, seen, marked = any(checked.float32 for checked in files), dict[bytes, dt.date | None](), []
    for checked in files:
        repeats = []
        for batch in read_batches(Shard(checked, checked.rows), config, day, float32=float32):
            keys = id_keys(batch.ids)
            at = np.flatnonzero(suspects[np.searchsorted(suspects, keys) % len(suspects)] == keys)
            for row, digest in zip(batch.rows[at].tolist(), _digests(batch, at), strict=True):
                if digest in seen and (config.data.drop_repeats or seen[digest] != checked.file.day):
                    repeats.append(row)
                seen.setdefault(digest, checked.file.day)
        notes = (*checked.notes, f"left out {plural(len(repeats), 'repeated row')}")
        marked.append(replace(checked, repeats=np.array(repeats), notes=notes) if repeats else checked)
    return marked


def _repeated_keys(files: Sequence[CheckedFile], config: Config, day: dt.date) -> Keys:
    """In order. Only the ids are read for this, so a night with no repeat costs little."""
    parts, rows = [np.empty(0, np.uint64)], 0
    for checked in files:
        selection = Selection((checked.columns[ID],))
        for chunk, _ in night_chunks(Shard(checked, checked.rows), config, day, selection):
            parts.append(id_keys(read_ids(chunk, checked)))
            if (rows := rows + len(chunk.rows)) > MAX_DEDUPLICATED_ROWS:
                if not config.data.drop_repeats:  # the scan refuses any id that repeats
                    return parts[0]
                raise InputError(
                    f"data.drop_repeats takes {MAX_DEDUPLICATED_ROWS:,} rows in a night at most. "
                    "Remove the repeats where the pool is exported."
                )
    keys = np.sort(np.concatenate(parts))
    return np.unique(keys[1:][keys[1:] == keys[:-1]])


def _digests(batch: Batch, at: Ints) -> Iterator[bytes]:
    """Of all that a night reads from each of these rows."""
    assert batch.probabilities is not None
    parts = [batch.probabilities[:, at].T, *(values[at, None] for values in batch.numbers.values())]
    values = np.hstack(parts if batch.embeddings is None else [*parts, batch.embeddings[at]])
    words = [column.take(at).to_pylist() for column in (batch.ids, batch.segments) if column is not None]
    words.append(batch.names(at).tolist())
    for numbers, *texts in zip(values, *words, strict=True):
        yield blake2b(numbers.tobytes() + repr(texts).encode(), digest_size=16).digest()
