"""From a user's own files to a first night, with the mistakes that they are likely to hold."""

import json

import numpy as np
import pandas as pd
import pytest

from cppol.records.base import seed
from cppol.records.labelers import LIST_CHECK
from tests.monitors import CLASSES, Site, cppol, day, traffic, with_mistakes


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def start(folder, pool, anchors):
    """What `init` printed, and the night that follows."""
    pool.to_csv(folder / "pool.csv", index=False)
    anchors.to_csv(folder / "anchors.csv", index=False)
    files = ["--from", folder / "pool.csv", "--anchors", folder / "anchors.csv"]
    said = cppol("init", folder / "monitor", *files, "--anchor-sampling", "random").out
    return said, cppol("run", folder / "monitor", "--direct", "--json")


def with_predictions(frame, truth):
    top = frame.filter(like="p_").idxmax(axis=1).str[2:]
    return frame.assign(**{truth: frame["label"]}).assign(label=top)


def test_a_label_column_that_holds_the_prediction_is_passed_over(tmp_path, rng):
    anchors, pool = (with_predictions(traffic(rng, 800, 0.3), "true_label") for _ in range(2))
    said, night = start(tmp_path, pool.drop(columns="true_label"), anchors)
    assert "'true_label'" in said
    assert json.loads(night.out)["verdict"] == "breach"


def test_or_else_init_and_the_night_both_ask(tmp_path, rng):
    anchors, pool = (with_predictions(traffic(rng, 800, 0.3), "reviewed_as") for _ in range(2))
    said, night = start(tmp_path, pool.drop(columns="reviewed_as"), anchors)
    assert "perhaps 'reviewed_as'" in said
    assert "Next:" not in said
    assert night.status == 2
    assert "data.columns.label" in night.err


@pytest.mark.parametrize("column", ["signup_date", "created_at"])
def test_a_date_column_that_is_no_calendar_of_nights_leaves_a_single_night(tmp_path, rng, column):
    dates = pd.date_range("2020-01-01", periods=200) if column == "signup_date" else "2026-03-01 10:00"
    anchors, pool = (traffic(rng, 200).assign(**{column: dates}) for _ in range(2))
    said, night = start(tmp_path, pool.drop(columns="label"), anchors)
    assert ("single night" in said, json.loads(night.out)["rows"]["pool"]) == (True, 200)


def test_dates_whose_day_and_month_are_ambiguous_name_the_setting(tmp_path, rng):
    site = Site(tmp_path, data={"pools": "p.csv", "columns": {"timestamp": "at"}})
    site.folder.write("p.csv", traffic(rng, 50).assign(at="01/03/2026 10:00").to_csv(index=False).encode())
    assert "timestamp_format" in site.try_run(1).err


def test_a_misspelt_class_among_the_anchors_is_pointed_out(tmp_path, rng):
    site = Site(tmp_path, "random")
    site.add_day(1, anchors=0)
    site.write_anchors(1, traffic(rng, 500, 0.02).replace({"label": {"refund": "refunds"}}))
    (warning,) = site.run(1)["warnings"]
    assert "is close to 'refund'" in warning
    assert "crypto" not in warning
    site.configure(labeling={"aliases": {"refunds": "refund"}})
    assert (site.run(1)["verdict"], site.show(1)["warnings"]) == ("ok", [])


def test_a_class_column_that_the_only_pool_file_lacks_is_named(tmp_path, rng):
    site = Site(tmp_path)
    site.add_day(1)
    site.write_pool(1, traffic(rng, 500).drop(columns="p_login"))
    assert f"pools/{day(1)}/pool.parquet is missing the probability column of 'login'" in site.try_run(1).err


def test_an_ok_that_the_scores_contradict_says_so_for_as_long_as_it_is_carried(tmp_path, rng):
    site = Site(tmp_path, data={"vouch": [LIST_CHECK]})
    site.add_day(1, novel=0.3)
    for name in [name for name, label in site.truth[1].items() if label == "crypto"]:
        site.truth[1][name] = str(rng.choice(CLASSES))  # they score high, and are of a known class
    site.run(1)
    site.answer_all()
    for number in (1, 2):
        if number > 1:
            site.write_pool(2, traffic(np.random.default_rng(seed(1, 0.3)), 3000, 0.3, prefix="next"))
        record = site.run(number)
        assert (record["verdict"], "anchors look stale" in record["reason"]) == ("ok", True)
        assert "Scores and labels disagree" in record["next_action"]


def test_two_plain_files_make_one_night_in_two_commands(tmp_path, rng):
    with_mistakes(rng, traffic(rng, 500)).to_csv(anchors := tmp_path / "labeled.csv", index=False)
    traffic(rng, 1000).drop(columns="label").to_csv(pool := tmp_path / "traffic.csv", index=False)
    monitor = tmp_path / "monitor"
    assert (
        cppol("init", monitor, "--from", pool, "--anchors", anchors, "--anchor-sampling", "random").status
        == 0
    )
    checked = cppol("check", monitor)
    assert "1,000 rows" in checked.out
    assert [path.name for path in monitor.iterdir()] == ["cppol.toml"]
    record = json.loads(cppol("run", monitor, "--date", day(1), "--direct", "--json").out)
    assert (record["verdict"], record["rows"]["calibration"]) == ("ok", 500)
    assert json.loads(cppol("run", monitor, "--direct", "--json").out) == record
    assert cppol("run", monitor, "--date", day(2), "--direct").status == 2
    assert cppol("init", monitor).status == 2


def test_init_never_guesses_the_sampling(tmp_path):
    assert cppol("init", tmp_path).status == 0
    result = cppol("check", tmp_path)
    assert result.status == 2
    assert "anchor_sampling" in result.err
