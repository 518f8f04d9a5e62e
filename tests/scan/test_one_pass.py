"""An ordinary night reads its pool once, and its own predictions not at all."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from cppol.inputs.formats.parquet import ParquetTable
from cppol.scan import duplicates, key_slices
from tests.monitors import Site, traffic


@pytest.fixture
def rows_read(monkeypatch):
    counts, chunks = Counter(), ParquetTable.chunks

    def counted(table, selection):
        for chunk in chunks(table, selection):
            counts[table.file.name.partition("/")[0]] += len(chunk.rows)
            yield chunk

    monkeypatch.setattr(ParquetTable, "chunks", counted)
    return counts


def test_models_shown_text_epochs_and_duplicates_need_no_second_pass(tmp_path, rows_read, monkeypatch):
    site, rng = Site(tmp_path, data={"show": ["text"]}), np.random.default_rng(0)
    site.write_anchors(1, traffic(rng, 500, prefix="anchor").assign(model="v1"))
    monkeypatch.setattr("cppol.store.tables.row_groups", None)
    for number in (1, 2):
        site.write_pool(number, traffic(rng, 20_000).assign(model=["v1", "v1", "v1", "v2"] * 5000))
        rows_read.clear()
        record = site.run(number)
        assert 20_000 < rows_read["pools"] < 25_000  # the first rows are looked at beforehand
        assert [line["rows"] for line in record["models"]] == [15_000, 5000]
    assert site.filled(site.requests("audit")[0])["text"].all()
    assert not [path for path in site.files("results/nights/") if "keys-" in path]


@pytest.mark.parametrize("first", [("v0", 2500), ("v1", 4000), ("", 2500)], ids=str)
def test_a_version_that_comes_late_in_the_file_is_read_in_the_same_pass(tmp_path, first, rows_read):
    rng, (name, count), records = np.random.default_rng(0), first, []
    anchors, pool = traffic(rng, 300, prefix="anchor").assign(model="v1"), traffic(rng, 6000, 0.1)
    pool["model"] = [name] * count + ["v1" if name != "v1" else "v0"] * (6000 - count)
    for folder, rows in (("sorted", pool), ("shuffled", pool.sample(frac=1, random_state=0))):
        site = Site(tmp_path / folder, labeling={"monthly_budget": 0})
        site.write_anchors(1, anchors)
        site.write_pool(1, rows)
        rows_read.clear()
        records.append(site.run(1))
        assert rows_read["pools"] < 9000
    assert records[0] == records[1]
    assert [line["calibration"] for line in records[0]["models"]] == [300, 0]


@pytest.mark.parametrize("repeated", [0, 333, 899])
def test_a_duplicate_is_found_across_key_files_and_partitions(tmp_path, monkeypatch, repeated):
    monkeypatch.setattr("cppol.inputs.pool._JOB_CELLS", 1000)
    monkeypatch.setattr(key_slices, "KEYS_AT_ONCE", 200)
    monkeypatch.setattr(duplicates, "_KEYS_IN_THE_CACHE", 30)
    site, pool = Site(tmp_path), traffic(np.random.default_rng(0), 900)
    site.add_day(1)
    site.write_pool(1, pool[:450])
    site.write_pool(1, pool[450:], "second")
    assert site.run(1)["rows"]["pool"] == 900
    site.write_pool(1, pd.concat([pool[450:], pool[repeated : repeated + 1]]), "second")
    assert repr(pool["id"][repeated]) in site.try_run(1).err
