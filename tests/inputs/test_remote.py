"""Inputs on a real S3 server on loopback, and storage that fails in the middle of a read."""

import io
from dataclasses import dataclass

import numpy as np
import pytest

from cppol.errors import InputError, MissingInputError, TransientError
from cppol.inputs import find_files, inspect, read_batches, split
from cppol.inputs.guess.settings import guess_settings
from cppol.store.folders import objects, open_folder
from cppol.store.folders.local import LocalFolder
from tests.inputs.forms import write_night
from tests.inputs.support import DAY, config_of, night, read_night
from tests.services.s3_server import s3_server


@pytest.fixture
def bucket():
    with s3_server() as server:
        yield open_folder(server.bucket("inputs") + "/logs")


def test_inputs_on_s3(tmp_path, bucket, monkeypatch):
    rng = np.random.default_rng(0)
    _, pool = night(rng, pool=3000)
    bucket.write(f"pools/dt={DAY}/_SUCCESS", b"")
    bucket.write(f"pools/dt={DAY}/part-0.parquet", pool[:2900].to_parquet(row_group_size=2000))
    bucket.write(f"pools/dt={DAY}/part-1.csv", pool[2900:].to_csv().encode())
    settings, _ = guess_settings(
        open_folder(str(tmp_path)), f"s3://inputs/logs/pools/dt={DAY}/part-1.csv", None
    )
    assert settings["data"]["pools"] == "s3://inputs/logs/pools/dt={date}/*"
    read = read_night(tmp_path, config_of(settings["data"]), float32=True)
    assert read.ids == list(pool["id"])
    np.testing.assert_array_equal(read.probabilities, pool[[f"p_{name}" for name in read.classes]])

    monkeypatch.setattr(objects, "_READ_AHEAD", 16)
    first, second = split(read.checked_files[0], 1)
    batches = read_batches(split(first.checked, 10**6)[0], config_of(), DAY)
    monkeypatch.setattr("cppol.inputs.batches._BATCH_ROWS", first.rows)
    next(batches)
    bucket.write(f"pools/dt={DAY}/part-0.parquet", pool[: second.rows].to_parquet())
    with pytest.raises(TransientError, match="changed while it was being read"):
        list(batches)


def test_markers_above_the_pattern_are_seen_on_s3(tmp_path, bucket):
    config = config_of({"pools": "s3://inputs/logs/t/region=eu/dt={date}"})
    bucket.write(f"t/region=eu/dt={DAY}/a.parquet", night(np.random.default_rng(0))[1].to_parquet())
    bucket.write(f"t/_temporary/0/task_1/region=eu/dt={DAY}/b.parquet", b"x")
    with pytest.raises(MissingInputError, match="no _SUCCESS"):
        read_night(tmp_path, config)
    bucket.write("t/_SUCCESS", b"")
    assert len(read_night(tmp_path, config).ids) == 60
    bucket.write("t/_delta_log/0.json", b'{"remove": {"path": "old.parquet"}}')
    with pytest.raises(InputError, match="s3://inputs/logs/t is a Delta table"):
        read_night(tmp_path, config)


class FailingReader(io.BytesIO):
    """Fails once the folder's reads are used up."""

    def read(self, size=-1):
        if not self.reads:
            raise TransientError("out of reach")
        self.reads.pop()
        return super().read(size)

    read1 = read


@dataclass(frozen=True)
class FailingFolder(LocalFolder):
    reads: list

    def open(self, path):
        reader = FailingReader(self.read(path))
        reader.reads = self.reads
        return reader


@pytest.mark.parametrize("form", ["parquet", "csv", "jsonl.gz"])
def test_a_storage_error_at_any_read_passes_through(tmp_path, form):
    rng = np.random.default_rng(0)
    config = config_of(write_night(tmp_path, DAY, *night(rng), rng, layout="file", form=form)["data"])

    def read_all(reads):
        (file,) = find_files(FailingFolder(tmp_path, reads), config.data.pools, [DAY])[DAY]
        return list(read_batches(split(inspect(file, config, "pool"), 10**6)[0], config, DAY))

    read_all(left := [None] * 1000)
    assert len(left) < 997
    for reads in range(1000 - len(left)):
        with pytest.raises(TransientError, match="out of reach"):
            read_all([None] * reads)
