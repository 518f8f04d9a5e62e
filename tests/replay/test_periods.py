"""Replays that follow a table's own timestamps."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest

from cppol.config import Config
from cppol.replay.periods import Periods, real_days
from cppol.replay.tables import read_table
from tests.monitors import Site, cppol, traffic

CONFIG = Config(name="replay", data={"anchor_sampling": "known-only"})


def stream(shares, rows=400):
    """Shuffled rows, on each of these days with its novel share."""
    rng = np.random.default_rng(0)
    days = [traffic(rng, rows, share).assign(created_at=f"{date}T12:00:00") for date, share in shares.items()]
    return pd.concat(days).sample(frac=1, random_state=0)


def timed(tmp_path, frame, config=CONFIG):
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    return read_table(str(path), config, timed=True)


@pytest.mark.parametrize(
    ("unit", "titles", "rows", "nights"),
    [
        ("day", ["2026-03-01", "2026-03-02", "2026-03-08", "2026-05-04"], [40] * 4, [0, 1, 7, 64]),
        (
            "week",
            ["week of 2026-02-23", "week of 2026-03-02", "week of 2026-05-04"],
            [40, 80, 40],
            [0, 1, 10],
        ),
        ("month", ["2026-03", "2026-05"], [120, 40], [0, 2]),
    ],
)
def test_each_period_is_one_night_and_the_anchors_are_from_before(tmp_path, unit, titles, rows, nights):
    dates = ["2026-01-05", "2026-02-02", "2026-03-01", "2026-03-02", "2026-03-08", "2026-05-04", "2026-06-01"]
    table = timed(tmp_path, stream(dict.fromkeys(dates, 0.2), 40))
    days, warnings = real_days(table, Periods(unit, dt.date(2026, 3, 1), dt.date(2026, 5, 4), anchors=20))
    assert [(day.title, len(day.pool)) for day in days] == list(zip(titles, rows, strict=True))
    assert [(day.night - days[0].night).days for day in days] == nights
    assert (days[0].night == dt.date(2026, 3, 1)) == (unit == "day")
    assert [len(day.anchors) for day in days] == [20] + [0] * (len(days) - 1)
    assert set(table.dates[days[0].anchors.truth].astype(str)) == {"2026-02-02"}
    assert (table.labels[days[0].anchors.truth] >= 0).all()
    assert "missing night" in warnings[0]


def test_by_default_the_first_periods_give_the_anchors_and_a_large_one_can_be_thinned(tmp_path):
    table = timed(tmp_path, stream({f"2026-03-{n:02}": 0 for n in range(1, 11)}, 50))
    days, warnings = real_days(table, Periods("day", pool=30))
    assert (days[0].title, len(days[0].anchors), warnings) == ("2026-03-03", 100, [])
    assert {len(set(day.pool.truth)) for day in days} == {30}


def test_rows_keep_their_own_days_when_others_are_set_aside(tmp_path):
    frame = stream({"2026-03-01": 0, "2026-03-02": 1}, 50)
    frame.iloc[3, frame.columns.get_loc("p_login")] = np.nan
    frame.iloc[7, frame.columns.get_loc("created_at")] = "soon"
    frame.iloc[9, frame.columns.get_loc("label")] = ""
    config = Config(
        name="-", timezone="Pacific/Auckland", data={"anchor_sampling": "random", "max_rejected": 0.1}
    )
    table = timed(tmp_path, frame.assign(created_at=frame["created_at"] + "Z"), config)
    assert len(table.rows) == 97
    assert (table.dates.astype(str) == np.where(table.labels < 0, "2026-03-03", "2026-03-02")).all()


def test_a_month_as_a_night_keeps_the_budget_of_a_real_month():
    config = Config(
        name="-", data={"anchor_sampling": "random"}, labeling={"monthly_budget": 100, "days": ["mon"]}
    )
    found = [Periods(unit).config(config).labeling for unit in ("day", "week", "month")]
    assert [(one.monthly_budget, one.daily) for one in found] == [(100, False), (700, True), (3044, True)]


def test_a_replay_by_month_names_the_real_months_and_finds_the_breach(tmp_path):
    shares = {"2019-11-30": 0, "2019-12-01": 0, "2020-01-31": 0, "2020-03-15": 0.4, "2020-04-15": 0.4}
    stream(shares).to_parquet(table := tmp_path / "table.parquet", index=False)
    config, out = Site(tmp_path / "site", name="replay").folder.location("cppol.toml"), tmp_path / "out"
    result = cppol("replay", table, "--out", out, "--config", config, "--by", "month", "--direct")
    lines = [line for line in result.err.splitlines() if "truly" in line][:4]
    assert [line.split()[0] for line in lines] == ["2019-12", "2020-01", "2020-03", "2020-04"]
    assert ": ok for 2019-12" in lines[1]
    assert "2000-" not in result.err
    assert result.out.startswith("4 months, 2019-12 to 2020-04")
    scores = json.loads((out / "replay.json").read_text())
    assert (scores["cppol"]["nights_to_detection"], scores["cppol"]["false_claims"]) == (0, 0)
    nights = pd.read_csv(out / "nights.csv")
    assert nights["night"].tolist() == ["2000-01-01", "2000-01-02", "2000-01-04", "2000-01-05"]
    assert nights["cppol"].tolist() == ["undecided", "ok", "breach", "breach"]
    assert nights["spreadsheet"].tolist() == ["undecided", "ok", "ok", "ok"]


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (
            lambda frame: frame.drop(columns="created_at"),
            ["--by", "day"],
            "no column that looks like a timestamp",
        ),
        (lambda frame: frame.assign(date="2026-03-01"), ["--by", "day"], "several columns"),
        (lambda frame: frame.assign(created_at="01/03/2026"), ["--by", "day"], "timestamp_format"),
        (None, ["--time", "when"], "no column 'when'"),
        (None, ["--from", "2027-01-01"], "Its rows run from 2006-03-01 to 2026-03-02"),
        (None, ["--from", "2006-01-01"], "3,660 at most"),
        (None, ["--by", "year"], "day or week or month"),
        (None, ["--by", "day", "--nights", 3], "--nights is for simulated days"),
        (None, ["--by", "week", "--weekdays"], "--weekdays needs --by day"),
    ],
)
def test_what_cannot_be_replayed_is_named_before_anything_is_written(tmp_path, change, flags, message):
    frame = stream({"2006-03-01": 0, "2026-03-02": 0}, 20)
    (change(frame) if change else frame).to_csv(table := tmp_path / "table.csv", index=False)
    result = cppol("replay", table, "--out", tmp_path / "out", "--direct", *flags)
    assert (result.status, message in result.err) == (2, True), result.err
    assert not (tmp_path / "out").exists()
