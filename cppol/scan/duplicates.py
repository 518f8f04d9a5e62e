"""The check that no id stands twice in a pool.

Each job leaves its ids' keys in files, partitioned, so the check reads a few partitions at a time.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cppol import inputs
from cppol.cell_text import quoted
from cppol.compiled import compiled
from cppol.errors import InputError
from cppol.records.row_keys import Keys
from cppol.scan import key_slices
from cppol.scan.prepare import Prepared, ScanSetup
from cppol.scan.tally import tally
from cppol.stats.results import Ints
from cppol.store.tables import read_parts

_SUSPECTS = 1000
_KEYS_IN_A_FILE = 2**21
_KEYS_IN_THE_CACHE = 2**15
_PARTITIONS = 2**10  # by a key's first bits; keys are hashes, so these are about equally large
_OTHER_BITS = np.uint64(64 - 10)


@dataclass(frozen=True, eq=False)
class KeyFile:
    path: str
    offsets: Ints  # where each partition starts, and the last one ends


class KeyWriter:
    def __init__(self, setup: ScanSetup, job: int) -> None:
        self._setup, self._job, self._waiting = setup, job, list[Keys]()
        self.files: list[KeyFile] = []

    def write(self, keys: Keys) -> None:
        self._waiting.append(keys)
        if sum(map(len, self._waiting)) >= _KEYS_IN_A_FILE:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            keys, self._waiting = np.concatenate(self._waiting), []
            offsets, partitioned = np.zeros(_PARTITIONS + 1, np.int64), np.empty_like(keys)
            _partition(keys, offsets, partitioned)
            path = f"{self._setup.workspace}/keys-{self._job:05d}-{len(self.files):03d}"
            self._setup.folder.write(path, partitioned.view(np.uint8).data)
            self.files.append(KeyFile(path, offsets))


@compiled
def _partition(keys: Keys, offsets: Ints, partitioned: Keys) -> None:
    for key in keys:
        offsets[key >> _OTHER_BITS] += 1
    for part in range(_PARTITIONS):
        offsets[part + 1] += offsets[part]
    for key in keys:  # each partition fills from its end, which leaves its offset at its start
        offsets[key >> _OTHER_BITS] -= 1
        partitioned[offsets[key >> _OTHER_BITS]] = key


def refuse_duplicates(prepared: Prepared, files: Sequence[KeyFile], parts: Sequence[str]) -> None:
    """A repeated key is confirmed on the ids themselves."""
    setup = prepared.setup
    for keys in _partitions(setup, files):
        distinct, counts = tally(keys)
        if len(distinct) == len(keys):
            continue
        suspects = pa.array(np.sort(distinct[counts > 1])[:_SUSPECTS])
        ids: Counter[str] = Counter()
        for table in read_parts(setup.folder, setup.workspace, parts, ["id", "id_key"]):
            ids.update(table["id"].filter(pc.is_in(table["id_key"], suspects)).to_pylist())
        repeated, times = ids.most_common(1)[0]
        if times > 1:
            raise InputError(
                f"{_files_with(repeated, prepared)}: duplicate ids in the pool's "
                f"`{setup.config.data.columns.id}` column, such as {quoted(repr(repeated))}. "
                "An id must be unique within a night. Remove the repeated rows, or the file that came twice. "
                + (
                    "These rows differ, so data.drop_repeats cannot choose one."
                    if setup.config.data.drop_repeats
                    else "To drop rows that come twice unchanged, set data.drop_repeats = true."
                )
            )


def _partitions(setup: ScanSetup, files: Sequence[KeyFile]) -> Iterator[Keys]:
    """Every key, in whole partitions. It reads as many as memory allows, and yields what the cache holds."""
    rows = sum(int(file.offsets[-1]) for file in files)

    def spans(first: int, last: int, keys: int) -> Iterator[tuple[int, int]]:
        return pairwise([*range(first, last, max(1, _PARTITIONS * keys // rows)), last])

    for first, last in spans(0, _PARTITIONS, key_slices.KEYS_AT_ONCE):
        read = []
        for file in files:
            start, end = file.offsets[[first, last]].tolist()
            with setup.folder.open(file.path) as stream:
                stream.seek(8 * start)
                read.append((np.frombuffer(stream.read(8 * (end - start)), np.uint64), file.offsets - start))
        for low, high in spans(first, last, _KEYS_IN_THE_CACHE):
            yield np.concatenate([keys[offsets[low] : offsets[high]] for keys, offsets in read])


def _files_with(row: str, prepared: Prepared) -> str:
    config, night = prepared.setup.config, prepared.setup.night
    names = [
        s.checked.file.name for s in prepared.pool.shards() if inputs.look_up([s], config, night, [row], [])
    ]
    return " and ".join(list(dict.fromkeys(names))[:3])
