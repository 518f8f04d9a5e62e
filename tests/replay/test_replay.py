"""Replays of simulated days."""

import json

import numpy as np
import pandas as pd
import pytest

from cppol.config import Config
from cppol.replay.run import Replay
from cppol.replay.score import Claim, Truth
from cppol.replay.team import Team
from cppol.replay.traffic import Story, simulated_days
from cppol.store.folders import open_folder
from tests.monitors import cppol, day, traffic
from tests.replay.tables import bank_table

CONFIG = Config(name="replay", data={"anchor_sampling": "known-only"})


def replay(folder, story, team, table=None):
    table = table or bank_table()
    days = simulated_days(table, story, False, day(story.nights))
    found = Replay(open_folder(str(folder)), table, team).start(CONFIG).run(days)
    return found, Truth(table, days, 0.05).score(found.conduct())


def test_a_healthy_monitor_stays_ok_with_a_slow_team_that_skips(tmp_path):
    found, score = replay(tmp_path, Story(20, 2000, 0, 2000, {1: 0.01}), Team(delay=3, skip_rate=0.005))
    assert [record.verdict for record in found.records] == ["undecided"] * 3 + ["ok"] * 17
    assert score.labels_spent <= 2500
    sheets = [pd.read_csv(path) for path in (tmp_path / "labels").glob("*.csv")]
    assert score.labels == sum(map(len, sheets))
    assert (score.false_claims, score.alarm_audits) == (0, 0)


def test_a_team_that_misses_the_new_classes_shows_as_wrong_verdicts(tmp_path):
    table = bank_table()
    table.rows["label"] = table.rows["label"].where(table.labels >= 0, "fees")
    found, score = replay(tmp_path, Story(2, 2000, 0, 500, {1: 0.1}, hidden={1: 1}), Team(), table)
    assert (score.false_ok_own_labels, score.false_ok_carried) == (1, 1)
    # The first night was undecided when it was run, so its claim is only in a later revision.
    assert Claim("ok", day(1), day(1)) in found.conduct().claims
    assert score.false_claims == score.claims


def test_replay_reports_detection_and_cost_beside_uniform_sampling_and_the_spreadsheet(tmp_path):
    traffic(np.random.default_rng(0), 5000, 0.2).to_csv(table := tmp_path / "table.csv", index=False)
    flags = [
        "--nights",
        4,
        "--pool",
        2000,
        "--anchors",
        0,
        "--novel-mass",
        "0.01,3:0.2",
        "--direct",
        "--json",
    ]
    scores = json.loads(cppol("replay", table, "--out", tmp_path / "out", *flags).out)
    for score in (scores["cppol"], scores["uniform"]):
        assert (score["nights_to_detection"], score["breach"], score["false_breach"]) == (0, 2, 0)
    assert 0 < scores["cppol"]["labels_spent"] != scores["uniform"]["labels_spent"]
    sheet = scores["spreadsheet"]
    assert (sheet["labels"], sheet["ok"], sheet["nights_to_detection"]) == (231, 3, None)
    assert json.loads((tmp_path / "out" / "replay.json").read_text()) == scores


def test_a_uniform_sample_is_replayed_by_itself_even_with_no_alarm(tmp_path):
    traffic(np.random.default_rng(0), 2000, 0.2).to_parquet(table := tmp_path / "table.parquet")
    flags = ["--nights", 2, "--pool", 1000, "--novel-mass", "0.01", "--direct"]
    result = cppol("replay", table, "--out", tmp_path / "out", *flags)
    assert result.err.count("truly") == 4
    assert result.out.splitlines()[0].split()[-3:] == ["cppol", "uniform", "spreadsheet"]
    scores = json.loads((tmp_path / "out" / "replay.json").read_text())
    assert scores["uniform"]["labels_spent"] != scores["cppol"]["labels_spent"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--novel-mass", "lots"],
        ["--novel-mass", "12"],
        ["--delay", 0],
        ["--nights", 0],
        ["--pool", 0],
        ["--seed", -1],
        ["--weekend", 2],
        ["--hidden", "3:7"],
        ["--false-novel-rate", 2],
    ],
)
def test_bad_flags_exit_2_before_anything_is_written(tmp_path, flags):
    traffic(np.random.default_rng(0), 100, 0.2).to_parquet(table := tmp_path / "table.parquet")
    assert cppol("replay", table, "--out", tmp_path / "out", "--direct", *flags).status == 2
    assert not (tmp_path / "out").exists()
