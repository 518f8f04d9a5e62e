"""A small simulated night, and a reader that gathers all that the package makes of its files."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cppol.config import Config
from cppol.inputs import find_files, inspect, read_batches, split
from cppol.store.folders import open_folder

DAY = dt.date(2026, 3, 1)


def night(rng, classes=("cancel", "Refund", "NA"), anchors=30, pool=60):
    """Anchors and pool, with id, label (anchors only), text and a float32 column for each class."""
    frames = []
    for start, rows in ((0, anchors), (1000, pool)):
        values = rng.dirichlet(np.full(len(classes), 0.5), rows).astype(np.float32)
        frame = pd.DataFrame(values, columns=[f"p_{name}" for name in classes])
        frame.insert(0, "id", [f"{start + row:05d}" for row in range(rows)])
        texts = ["plain", "a, b; c", 'a 5" "nail"', "two\nlines", "café\t閉", "=1+1", "NA"]
        frames.append(frame.assign(text=rng.choice(texts, rows)))
    frames[0].insert(1, "label", rng.choice([*classes, "brand new", ""], anchors))
    return frames


def config_of(data=None, **sections):
    data = {"anchor_sampling": "random"} | (data or {})
    return Config.model_validate({"name": "test", "data": data} | sections)


@dataclass
class Read:
    checked_files: list
    batches: list

    @property
    def classes(self):
        return self.checked_files[0].classes

    @property
    def notes(self):
        return " ".join(note for checked in self.checked_files for note in checked.notes)

    @property
    def ids(self):
        return self.texts("ids")

    @property
    def rejected(self):
        return [bad for batch in self.batches for bad in batch.rejected]

    @property
    def probabilities(self):
        return np.concatenate([batch.probabilities for batch in self.batches], axis=1).T

    def texts(self, name):
        return [text for batch in self.batches for text in getattr(batch, name).to_pylist()]

    def numbers(self, name):
        return np.concatenate([batch.numbers[name] for batch in self.batches])


def read_night(folder, config, role="pool", day=DAY, **options):
    pattern = config.data.pools if role == "pool" else config.data.anchors
    files = find_files(open_folder(str(folder)), pattern, [day])[day]
    checked_files = [inspect(file, config, role) for file in files]
    shards = [shard for checked in checked_files for shard in split(checked, 25)]
    return Read(
        checked_files, [batch for shard in shards for batch in read_batches(shard, config, day, **options)]
    )


def read_file(folder, content, role="pool", name="rows.csv", columns=None, sections=None, day=DAY, **options):
    """Reads text, bytes, a data frame or an Arrow table, as the only file of a night."""
    if isinstance(content, str | bytes):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    else:
        name = "rows.parquet"
        table = pa.Table.from_pandas(content) if isinstance(content, pd.DataFrame) else content
        pq.write_table(table, folder / name, row_group_size=1000)
    config = config_of({"pools": name, "anchors": name, "columns": columns or {}}, **(sections or {}))
    return read_night(folder, config, role, day, **options)
