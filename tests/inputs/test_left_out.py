"""Every row of a file is read, rejected, or left out for a cause."""

import datetime as dt
from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cppol.inputs import Shard, find_files, inspect, read_batches, rows_in, survey
from cppol.inputs.formats.where import in_partition
from cppol.inputs.repeats import without_repeats
from cppol.labels.returned import read_answers
from cppol.store.folders import open_folder
from tests.inputs.support import DAY, config_of, read_night

FORMS = pytest.mark.parametrize("form", ["csv", "parquet", "jsonl"])


def write(path, frame):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = frame.assign(p_a=0.25, p_b=0.75)
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False, row_group_size=2)
    elif path.suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_json(path, orient="records", lines=True, date_format="iso")


def left_out(batches):
    return sum((batch.left_out for batch in batches), Counter())


@FORMS
def test_the_counts_of_a_shared_table_add_up(tmp_path, form):
    today, earlier = pd.Timestamp("2026-03-01 12:00"), pd.Timestamp("2026-02-01")
    rows = [("loans", today, "v2")] * 4 + [("credit cards", earlier, "v2")] * 2 + [(None, earlier, "v2")] * 2
    rows += [(app, today, "v2") for app in ("CREDIT_CARDS", "Credit  Cards ", "loans", None, " ", "NULL")]
    rows += [("credit cards", today, "v1"), ("credit cards", pd.NaT, "v1")]
    write(tmp_path / f"t.{form}", pd.DataFrame(rows, columns=["app", "at", "model"]).assign(id=range(16)))
    config = config_of({"pools": "t.*", "where": {"app": "credit cards"}, "columns": {"timestamp": "at"}})
    read = read_night(tmp_path, config)
    assert (read.ids, len(read.rejected)) == (["8", "9", "14"], 1)
    assert left_out(read.batches) == {"where": 5, "other_night": 4, "where_blank": 3}
    counts = survey(read.checked_files[0], config, DAY)
    assert 3 + counts.left_out.total() + counts.unplaced == 16
    assert rows_in(read.checked_files[0].file, config) == 16


def test_a_blank_partition_may_be_ours():
    found = [in_partition({"app": ["cards"]}, {"App": value}) for value in ("CARDS", "", "loans")]
    assert found == [True, True, False]


def nights(folder, config, days):
    """Each night's batches, from its own files and those of the days beside it."""
    for night in days:
        near = [night + dt.timedelta(step) for step in (0, -1, 1)]
        files = find_files(open_folder(str(folder)), config.data.pools, near)
        checked = [inspect(file, config, "pool") for day in near for file in files[day]]
        checked = without_repeats(checked, config, night)
        yield [batch for one in checked for batch in read_batches(Shard(one, one.rows), config, night)]


@FORMS
@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize("overlap", [0, 6])
def test_each_row_of_folders_cut_in_utc_is_in_one_night(tmp_path, form, zone, overlap):
    table = pd.DataFrame({"at": pd.date_range("2026-03-01", periods=72, freq="h", tz="UTC"), "id": range(72)})
    for number in range(3):
        rows = table[max(0, 24 * number - overlap) : 24 * number + 24]
        undated = table[:1].assign(id=100 + number, at=table["at"].shift()[:1])
        write(tmp_path / f"pools/{DAY + dt.timedelta(number)}/a.{form}", pd.concat([rows, undated]))
    config = config_of({"columns": {"timestamp": "at"}}, timezone=zone)
    days = [DAY + dt.timedelta(number) for number in range(-1, 4)]
    local, rejected = table["at"].dt.tz_convert(zone).dt.date, []
    for night, batches in zip(days, nights(tmp_path, config, days), strict=True):
        found = sorted(int(name) for batch in batches for name in batch.ids.to_pylist())
        assert found == table["id"][local == night].tolist()
        rejected += [bad.id for batch in batches for bad in batch.rejected]
    assert rejected == ["100", "101", "102"]


@FORMS
def test_rows_that_no_night_reads_and_repeats_are_counted_apart(tmp_path, form):
    times = pd.to_datetime(["2026-02-20"] * 3 + ["2026-02-28"] + ["2026-03-01"] * 3)
    write(tmp_path / f"pools/{DAY}/a.{form}", pd.DataFrame({"at": times, "id": [1, 2, 3, 4, 5, 6, 6]}))
    write(tmp_path / f"pools/2026-02-28/a.{form}", pd.DataFrame({"id": [7, 8]}))
    config = config_of({"columns": {"timestamp": "at"}, "drop_repeats": True})
    [batches] = nights(tmp_path, config, [DAY])
    assert left_out(batches) == {"no_night": 3, "other_night": 3, "repeat": 1}


def test_an_empty_list_of_catch_alls_is_a_choice():
    found = [config_of({"columns": given}).data.columns.catch_all_is_set for given in ({}, {"catch_all": []})]
    assert found == [False, True]


@pytest.mark.parametrize("sheet", [b"x1,my card is 4111,refund\n", b"item,label\n,my card is 4111\n"])
def test_a_sheets_problem_holds_none_of_its_text(sheet):
    [problem] = read_answers("a.csv", sheet)[1]
    assert "4111" not in problem


@pytest.mark.parametrize(
    "columns",
    [
        {"probabilities": "ranking"},
        {"probabilities": "ranking", "top_k": True, "classes": ["a", "b"]},
        {"probabilities": "ranking", "batched": True},
        {"predicted": "top", "confidence": "p_b", "classes": ["a", "b"]},
    ],
)
def test_skipped_row_groups_and_text_views_in_any_layout(tmp_path, columns):
    table = pa.table(
        {
            "id": pa.array(["1", "2", "3", "", "5"], pa.string_view()),
            "app": ["loans", "loans", "loans", "cards", "cards"],
            "ranking": [{"a": 0.25, "b": 0.75}] * 5,
            "top": ["b"] * 5,
            "p_b": [0.75] * 5,
        }
    )
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=2)
    config = config_of({"pools": "t.parquet", "where": {"app": "cards"}, "columns": columns})
    read = read_night(tmp_path, config)
    assert (read.ids, len(read.rejected), left_out(read.batches)) == (["5"], 1, {"where": 3})
