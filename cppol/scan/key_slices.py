"""Sort a pool's keys in bounded memory, with one pass over them."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import numpy as np

from cppol.errors import CppolError
from cppol.records.row_keys import Keys

KEYS_AT_ONCE = 2**24


def sorted_slices(chunks: Iterable[Keys], rows: int) -> Iterator[Keys]:
    """The keys in order, a range at a time. `rows` is at least their number, and alone sets the ranges."""
    slices = -(-rows // KEYS_AT_ONCE)
    for keys in _through_files(chunks, slices) if slices > 1 else [_joined(chunks, rows)]:
        keys.sort()
        yield keys


def _joined(chunks: Iterable[Keys], rows: int) -> Keys:
    """`np.concatenate` would hold every key twice."""
    keys, end = np.empty(rows, np.uint64), 0
    for chunk in chunks:
        keys[end : end + len(chunk)] = chunk
        end += len(chunk)
    return keys[:end]


def _through_files(chunks: Iterable[Keys], slices: int) -> Iterator[Keys]:
    """Keys are hashes, so equal ranges hold about equal numbers of them."""
    edges = np.arange(1, slices, dtype=np.uint64) * np.uint64(2**64 // slices)
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(slices)]
        for keys in map(np.sort, chunks):
            try:
                for file, part in zip(files, np.split(keys, np.searchsorted(keys, edges)), strict=True):
                    file.write(part.data)
                    file.flush()
            except OSError as error:
                raise CppolError(
                    f"Cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}. A pool "
                    "this large needs up to 16 bytes a row there; make room, or set TMPDIR."
                ) from error
        for file in files:
            file.seek(0)
            yield np.fromfile(file, np.uint64)
