"""An ok accounts for every row, and stands only while its traffic is whole. All data is simulated."""

import datetime as dt
import shutil
import sqlite3

import numpy as np
import pandas as pd
import pytest

from tests.monitors import CLASSES, Site, cppol, day, traffic


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Its anchors settle each night. cppol's own data checks are slow, and play no part here."""
    monkeypatch.setattr("cppol.scan.checks.check_night", lambda *frames: ((), {}))
    return Site(tmp_path, "random", policy={"max_novel_mass": 0.1})


def healthy(site, numbers, pool=2000, anchors=200, **columns):
    for number in numbers:
        site.add_day(number, pool=pool, anchors=anchors, **columns)
        assert site.run(number)["verdict"] == "ok"


def window(record):
    return record["rules"]["novel_mass"]["window"]


@pytest.mark.parametrize("rows", [100, 1])
def test_a_far_smaller_day_is_measured_and_is_ok_only_when_vouched_for(site, rows):
    healthy(site, [1, 2])
    site.add_day(3, pool=rows, anchors=0)
    record = site.run(3)
    assert (record["verdict"], record["rows"]["pool"]) == ("undecided", rows)
    assert f'"{day(3)} is whole" to data.vouch' in record["reason"]
    site.configure(data={"vouch": [f"{day(3)} is whole"]})
    assert site.run(3)["verdict"] == "ok"


def test_a_small_day_can_be_a_breach_and_lies_in_no_later_ok(site):
    healthy(site, [1, 2])
    site.add_day(3, 0.6, pool=150, anchors=100)
    assert site.run(3)["verdict"] == "breach"
    site.add_day(4, pool=150, anchors=100)
    assert site.run(4)["verdict"] == "undecided"
    site.add_day(5, pool=2000, anchors=0)
    found = window(site.run(5))
    assert found is None or found["rows"] % 2000 == 0


def test_a_class_named_other_allows_no_ok_until_catch_all_is_set(site, rng):
    classes = [*CLASSES, "other"]
    site.write_pool(1, traffic(rng, 1000, classes=classes))
    site.write_anchors(1, traffic(rng, 200, classes=classes, prefix="anchor"))
    record = site.run(1)
    assert record["verdict"] == "undecided"
    assert 'data.columns.catch_all = ["other"], or []' in record["reason"]
    site.configure(data={"columns": {"catch_all": []}})
    assert site.run(1)["verdict"] == "ok"


def test_anchors_of_one_version_clear_no_night_that_has_another(site, rng):
    site.add_day(1, pool=1000, anchors=200, model="v1")
    site.write_pool(1, traffic(rng, 600, 0.5, prefix="new").assign(model="v2"), "canary")
    record = site.run(1)
    assert (record["verdict"], record["rows"]["pool"], record["rows"]["left_out"]) == ("undecided", 1600, {})


def test_an_ok_does_not_carry_to_other_traffic(site, rng):
    healthy(site, [1, 2])
    other = traffic(rng, 2000, 0.4, visible=False).drop(columns="label")
    site.folder.write(f"loans/{day(3)}/pool.parquet", other.to_parquet())
    site.configure(data={"pools": "loans/{date}/*"})
    assert site.run(3)["verdict"] == "undecided"


def test_an_ok_carries_to_the_same_rows_in_another_place(site, tmp_path):
    healthy(site, [1, 2])
    site.add_day(3, pool=2000, anchors=0)
    (tmp_path / "pools").rename(tmp_path / "moved")
    site.configure(data={"pools": "moved/{date}/*"})
    assert site.run(3)["verdict"] == "ok"


@pytest.mark.parametrize("way", ["run", "backfill", "labels"])
def test_every_way_of_running_sees_a_file_that_came_after_its_night(site, rng, way):
    healthy(site, [1])
    site.add_day(2, pool=2000, anchors=0)
    if way == "labels":
        assert site.run(2)["verdict"] == "ok"
    site.write_pool(1, traffic(rng, 2000, 0.5, prefix="late"), "late")
    {
        "run": lambda: site.run(2),
        "backfill": lambda: site.backfill(2, 2),
        "labels": lambda: site.command("labels"),
    }[way]()
    assert (site.show(1)["rows"]["pool"], site.show(1)["verdict"]) == (4000, "breach")
    assert site.show(2)["verdict"] != "ok"


def test_a_night_whose_pool_came_after_its_run_is_read_by_the_next(site):
    healthy(site, [1])
    assert site.try_run(2).status == 2
    site.add_day(2, 0.5, pool=2000, anchors=200)
    site.add_day(3, pool=2000, anchors=0)
    assert (site.run(3)["verdict"] == "ok", site.show(2)["verdict"]) == (False, "breach")


def test_an_unreadable_late_file_takes_its_night_out_of_the_window_until_it_is_mended(site):
    healthy(site, [1])
    site.add_day(2, pool=2000, anchors=0)
    site.folder.write(f"pools/{day(1)}/late.parquet", b"PAR1 and no more")
    assert site.run(2)["verdict"] == "undecided"
    site.folder.delete(f"pools/{day(1)}/late.parquet")
    assert site.run(2)["verdict"] == "ok"


def test_a_night_that_is_being_written_again_does_not_stand(site):
    healthy(site, [1])
    site.add_day(2, pool=2000, anchors=0)
    site.folder.write(f"pools/{day(1)}/_temporary/0/part-1.parquet", b"")
    assert site.run(2)["verdict"] == "undecided"


def test_retention_and_a_copy_restate_nothing_and_warn_of_nothing(site, tmp_path):
    healthy(site, [1, 2])
    before = [site.show(1), site.show(2)]
    shutil.rmtree(tmp_path / f"pools/{day(1)}")
    (tmp_path / f"pools/{day(2)}/pool.parquet").touch()
    site.add_day(3, pool=2000, anchors=0)
    result = site.try_run(3, "--fail-on", "undecided")
    assert (result.status, result.err, [site.show(1), site.show(2)]) == (0, "", before)


def timestamped(rng, number, rows, novel=0.0, prefix="row"):
    return traffic(rng, rows, novel, prefix=f"{prefix}{number}-").assign(at=f"{day(number)}T12:00:00Z")


@pytest.mark.parametrize("late", ["rows", "labels", "nothing"])
def test_a_growing_table_is_scanned_again_only_for_a_nights_own_changes(site, rng, late):
    def write():
        site.folder.write("log.parquet", pd.concat(pool).drop(columns="label").to_parquet())
        site.folder.write("labeled.parquet", pd.concat(anchors).to_parquet())

    site.configure(
        data={"pools": "log.parquet", "anchors": "labeled.parquet", "columns": {"timestamp": "at"}}
    )
    pool, anchors = [timestamped(rng, 1, 1000)], [timestamped(rng, 1, 200, prefix="anchor")]
    write()
    before = site.run(1)
    pool.append(timestamped(rng, 2, 1000))
    anchors.append(timestamped(rng, 2, 5, prefix="anchor"))
    if late == "rows":
        pool.append(timestamped(rng, 1, 1000, 0.5, "late"))
    if late == "labels":
        anchors[0].loc[:80, "label"] = "crypto"
    write()
    assert (before["verdict"], site.run(2)["verdict"] == "ok") == ("ok", late == "nothing")
    assert (site.show(1) == before) == (late == "nothing")


@pytest.mark.parametrize("then", ["other rows", "some of its rows"])
def test_a_querys_day_is_scanned_again_unless_it_only_lost_rows(site, tmp_path, rng, then):
    def store(frame):
        with sqlite3.connect(tmp_path / "log.db") as database:
            frame.drop(columns="label").assign(day=str(day(1))).to_sql(
                "log", database, if_exists="replace", index=False
            )
        database.close()

    site.configure(data={"pools": "sql: SELECT * FROM log WHERE day = {date}"})
    site.configure(sql={"connection": f"sqlite:///{tmp_path}/log.db"})
    site.write_anchors(1, traffic(rng, 200, prefix="anchor"))
    store(pool := traffic(rng, 2000))
    before = site.run(1)
    store(traffic(rng, 1999, 0.4) if then == "other rows" else pool[:500])
    record = site.run(1)
    assert before["verdict"] == "ok"
    if then == "other rows":
        assert (record["rows"]["pool"], record["verdict"] != "ok") == (1999, True)
    else:
        assert record == before


def test_rows_with_a_blank_where_value_are_counted_and_allow_no_ok_until_the_user_says(site, rng):
    site.configure(data={"where": {"app": "cards"}})
    site.write_anchors(1, traffic(rng, 200, prefix="anchor").assign(app="cards"))
    pool = traffic(rng, 4000).assign(app=["cards", "Cards ", "loans", None] * 1000)
    pool.loc[0, "p_login"] = np.nan
    site.write_pool(1, pool)
    site.write_pool(1, traffic(rng, 50, prefix="blank").assign(app=""), "blank")
    site.write_pool(1, traffic(rng, 70, prefix="loan").assign(app="loans"), "loans")
    site.write_pool(1, traffic(rng, 5, prefix="gift"), "app=gifts/part")
    record = site.run(1)
    counts = [record["rows"][key] for key in ("read", "pool", "rejected", "left_out")]
    assert (record["verdict"], counts) == ("undecided", [4125, 1999, 1, {"where": 1075, "where_blank": 1050}])
    said = site.command("check").out
    assert (
        "4,125 (1,999 measured, 1 rejected, 1,075 left out as where, 1,050 left out as where_blank)" in said
    )
    assert record["reason"] in said
    site.configure(data={"vouch": ["blank where values are not ours"]})
    assert site.run(1)["verdict"] == "ok"


def test_a_file_with_no_readable_timestamp_is_not_passed_over(site, rng):
    site.configure(data={"pools": "pools/*/*", "columns": {"timestamp": "at"}})
    site.write_pool(1, timestamped(rng, 1, 1000))
    site.write_pool(1, traffic(rng, 500, 0.5).assign(at="noon"), "other")
    result = site.try_run(1)
    assert (result.status, "other.parquet has 500 bad rows" in result.err) == (2, True)


@pytest.mark.parametrize("days_kept", [99, 7])
def test_a_file_that_repeats_the_earlier_days_is_refused(site, rng, days_kept):
    days = [traffic(rng, 400, prefix=f"{number}-") for number in range(7)]
    site.write_pool(1, pd.concat(days))
    site.run(1)
    site.write_pool(2, pd.concat([*days, traffic(rng, 400, 0.3)][-days_kept:]))
    for result in (site.try_run(2), cppol("check", site.location)):
        assert (result.status, "data.columns.timestamp" in result.err) == (2, True)
    site.configure(data={"vouch": ["nights may share rows"]})
    assert site.try_run(2).status == 0


def test_rows_that_are_numbered_afresh_and_mostly_of_one_class_are_no_repeats(site, rng):
    site.configure(data={"columns": {"predicted": "top", "classes": CLASSES}})
    for number in (1, 2, 3):
        top = rng.choice(CLASSES, 1000 + number, p=[0.96, 0.01, 0.01, 0.01, 0.01])
        site.write_pool(number, pd.DataFrame({"id": range(len(top)), "top": top, "label": top}))
        site.run(number)


def test_a_future_night_is_refused_and_not_stored(site):
    healthy(site, [1])
    before, ahead = site.files(), dt.datetime.now(dt.UTC).date() + dt.timedelta(365)
    for words in (["run", "--date", ahead], ["backfill", "--from", ahead, "--to", ahead]):
        result = cppol(words[0], site.location, *words[1:], "--direct")
        assert (result.status, "has not come yet" in result.err) == (2, True)
    assert (site.files(), cppol("show", site.location, "--fail-on", "breach").status) == (before, 0)


def test_a_healthy_monitor_with_quiet_weekends_a_holiday_and_a_shared_table_is_not_pestered(site, rng):
    site.configure(data={"where": {"app": "cards"}, "calibration_days": 2}, policy={"max_novel_mass": 0.2})
    site.configure(labeling={"monthly_budget": 0})
    holiday = 34
    for number in range(2, 62):  # from a Monday
        quiet = day(number).weekday() >= 5 or number == holiday
        rows = int(rng.uniform(0.8, 1.2) * (150 if quiet else 1000))
        site.write_pool(number, traffic(rng, 2 * rows, 0.01).assign(app=["cards", "loans"] * rows))
        site.write_anchors(number, traffic(rng, 60, 0.01, prefix="anchor").assign(app="cards"))
    assert site.backfill(2, 61).status == 0
    assert [number for number in range(2, 62) if site.show(number)["verdict"] != "ok"] == [holiday]


@pytest.mark.parametrize("way", ["pointed elsewhere", "written over"])
def test_answers_do_not_speak_for_other_rows_with_the_same_ids(site, rng, way):
    site.configure(data={"anchor_sampling": "known-only"})
    site.add_day(1, pool=2000, anchors=200)
    site.run(1)
    site.answer_all()
    site.command("labels")
    assert site.show(1)["verdict"] == "ok"
    folder = "loans" if way == "pointed elsewhere" else "pools"
    for number in (1, 2):
        other = traffic(rng, 2000, 0.4, visible=False).drop(columns="label")
        site.folder.write(f"{folder}/{day(number)}/pool.parquet", other.to_parquet())
    site.configure(data={"pools": folder + "/{date}/*"})
    assert site.run(2)["verdict"] == site.show(1)["verdict"] == "undecided"


def test_folders_cut_in_utc_give_each_row_one_night_and_need_no_second_scan(site, rng):
    site.configure(timezone="America/Los_Angeles", data={"columns": {"timestamp": "at"}})

    def write(number):
        times = pd.date_range(day(number), periods=240, freq="6min", tz="UTC")
        site.write_pool(number, traffic(rng, 240, prefix=f"{number}-").assign(at=times))

    write(1)
    assert site.run(1)["rows"]["pool"] == 160
    for number in (2, 3, 4):
        write(number)
        site.run(number)
    assert [(site.show(n)["rows"]["pool"], site.show(n)["revision"]) for n in (1, 2, 3)] == [(240, 2)] * 3


def test_a_night_does_not_stand_for_a_place_that_has_no_rows(site):
    healthy(site, [1])
    site.configure(data={"pools": "loans/{date}/*"})
    assert (site.try_run(1).status, site.show(1)["verdict"]) == (2, "undecided")


def test_taking_answers_in_withdraws_an_ok_about_another_source(site):
    healthy(site, [1])
    site.configure(data={"pools": "loans/{date}/*"})
    site.command("labels")
    assert "pointed elsewhere" in site.show(1)["reason"]
