import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cppol.errors import InputError
from cppol.inputs import newest_day
from cppol.inputs.columns import timestamps
from cppol.store.folders import open_folder
from tests.inputs.support import config_of, read_night

# The clocks go forward on this day, so it has 23 hours.
DAY, ZONE = dt.date(2026, 3, 8), "America/New_York"
LOCAL = pd.DatetimeIndex(["2026-03-07 23:59:59", "2026-03-08", "2026-03-08 23:59:59", "2026-03-09"]).as_unit(
    "s"
)
ZONED = LOCAL.tz_localize(ZONE)
UTC = ZONED.tz_convert("UTC")


def read(folder, times, form=None, **parquet):
    table = pa.table(
        {"id": np.arange(len(times)), "ts": times, "p_a": [1] * len(times), "p_b": [0] * len(times)}
    )
    pq.write_table(table, folder / "log.parquet", **parquet)
    columns = {"timestamp": "ts", "timestamp_format": form}
    config = config_of({"pools": "log.parquet", "columns": columns}, timezone=ZONE)
    return read_night(folder, config, day=DAY), config


@pytest.mark.parametrize("group", [1, 4])
@pytest.mark.parametrize(
    ("times", "note"),
    [
        (LOCAL, "monitor's zone, America/New_York"),
        (LOCAL.as_unit("ns"), "monitor's zone"),
        (ZONED.tz_convert("Asia/Tokyo"), ""),
        (LOCAL.date, ""),
        (LOCAL.strftime("%Y-%m-%d %H:%M:%S.%f"), "monitor's zone"),
        (LOCAL.strftime("%Y-%m-%d"), "monitor's zone"),
        (LOCAL.strftime("%Y/%m/%d %H:%M"), "monitor's zone"),
        (LOCAL.strftime("%d.%m.%Y %H:%M"), "monitor's zone"),
        (LOCAL.strftime("%d %b %Y"), "monitor's zone"),
        (LOCAL.strftime("%Y%m%d").astype(int), "monitor's zone"),
        ((LOCAL - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1), "monitor's zone"),
        (ZONED.strftime("%Y-%m-%dT%H:%M:%S%z"), ""),
        (UTC.strftime("%Y-%m-%dT%H:%M:%SZ"), ""),
        (UTC.strftime("%Y-%m-%d %H:%M:%S UTC"), ""),
        (UTC.strftime("%Y-%m-%d %H:%M:%S+00"), ""),
        ([UTC[0].isoformat(), LOCAL[1].isoformat(), UTC[2].isoformat(), str(LOCAL[3])], "monitor's zone"),
        (UTC.asi8, "Unix time"),
        (UTC.asi8 * 10**9, "Unix time"),
        ((UTC.asi8 * 1000).astype(str), "Unix time"),
    ],
)
def test_a_table_is_cut_at_the_zones_midnights(tmp_path, times, note, group):
    found, config = read(tmp_path, pa.array(times), row_group_size=group)
    assert (found.ids, found.rejected) == (["1", "2"], [])
    assert note in found.notes if note else not found.notes
    assert newest_day(open_folder(str(tmp_path)), "log.parquet", config) == DAY + dt.timedelta(1)


def test_sparks_timestamps_are_in_utc(tmp_path):
    assert read(tmp_path, pa.array(UTC), use_deprecated_int96_timestamps=True, store_schema=False)[0].ids == [
        "1",
        "2",
    ]


def test_slashes_need_a_format(tmp_path):
    times = list(LOCAL.strftime("%d/%m/%Y %H:%M"))
    found, _ = read(tmp_path, times)
    assert len(found.rejected) == 4
    assert "timestamp_format" in found.rejected[0].reason
    assert read(tmp_path, times, "%d/%m/%Y %H:%M")[0].ids == ["1", "2"]


@pytest.mark.parametrize(
    ("zone", "form"),
    [
        ("UTC", "%Y-%m-%dT%H:%M:%SZ"),
        ("UTC", "%Y%m%dT%H%M%S.%fz"),
        ("UTC", "%d/%m/%Y %H:%M:%S UTC"),
        ("UTC", "%a, %d %b %Y %H:%M:%S GMT"),
        ("UTC", "%a %b %d %H:%M:%S UTC %Y"),
        ("UTC", "%Y-%m-%d %H:%M:%S+00:00"),
        ("UTC", "%a %b %d %H:%M:%S +0000 %Y"),
        ("UTC", "%d/%m/%Y %H:%M:%S %Z"),
        ("Asia/Kolkata", "%d/%m/%Y %H:%M:%S+05:30"),
        ("Asia/Tokyo", "%d/%m/%Y %H:%M GMT+9"),
        ("Pacific/Honolulu", "%d/%m/%Y %H:%M:%S.000-10"),
        ("Asia/Tokyo", "%d/%m/%Y %H:%M:%S%z"),
    ],
)
def test_the_zone_that_a_format_names_counts(tmp_path, zone, form):
    found, _ = read(tmp_path, list(ZONED.tz_convert(zone).strftime(form)), form)
    assert (found.ids, found.rejected, found.notes) == (["1", "2"], [], "")


@pytest.mark.parametrize("form", ["%Y-%m-%dZ", "%d-%m-%Y %H-%M-00", "%d/%m/%Y %H:%M EST"])
def test_other_text_in_a_format_leaves_the_times_local(tmp_path, form):
    assert read(tmp_path, list(LOCAL.strftime(form)), form)[0].ids == ["1", "2"]


def test_a_format_with_another_zones_abbreviation_is_refused(tmp_path):
    form = "%d/%m/%Y %H:%M CET"
    with pytest.raises(InputError, match="names the zone CET"):
        read(tmp_path, list(LOCAL.strftime(form)), form)


@pytest.mark.parametrize("time", ["", "yesterday", "2026-03", "2026-02-30", "17", "2026-03-08 10:00 EST"])
def test_a_row_with_no_readable_time_is_set_aside(tmp_path, time):
    found, _ = read(tmp_path, ["2026-03-08", time])
    assert (found.ids, [bad.id for bad in found.rejected]) == (["0"], ["1"])


def test_other_days_row_groups_are_skipped_unless_a_time_is_missing(tmp_path, monkeypatch):
    times = [*pd.date_range("2026-03-01", periods=2400, freq="6min")]
    times[0], sizes, days = None, [], timestamps.days
    monkeypatch.setattr(
        timestamps, "days", lambda column, *rest: sizes.append(len(column)) or days(column, *rest)
    )
    found, _ = read(tmp_path, times, row_group_size=240)
    assert (len(found.ids), len(found.rejected), sizes.count(240)) == (240, 1, 2)
