"""The simulated traffic and team, the spreadsheet, and the marking of verdicts."""

import numpy as np
import pytest
from scipy.stats import hypergeom

from cppol.config import Config
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.replay.score import Claim, Conduct, Truth
from cppol.replay.spreadsheet import spreadsheet
from cppol.replay.team import Team
from cppol.replay.traffic import Story, simulated_days
from tests.monitors import day
from tests.replay.tables import bank_table

CONFIG = Config(name="replay", data={"anchor_sampling": "known-only"})
TABLE = bank_table(2000)
MONDAY = 2  # the number of a day


def days_of(nights, novel_mass, pool=1000, **more):
    return simulated_days(TABLE, Story(nights, pool, 0, 0, novel_mass, **more), False, day(nights))


def test_crowded_novel_rows_keep_the_weeks_share():
    week = days_of(8, {1: 0.05}, weekend=0.25, crowded=True)[MONDAY - 1 :]
    assert [(len(one.pool), one.novel_rows(TABLE)) for one in week] == [(1000, 55)] * 5 + [(250, 0)] * 2


def test_hidden_novel_rows_have_the_outputs_of_known_ones():
    days = days_of(2, {1: 0.1}, hidden={2: 0.8})
    assert [one.novel_rows(TABLE) for one in days] == [100, 100]
    assert [(TABLE.labels[one.pool.outputs] < 0).sum() for one in days] == [100, 20]


@pytest.mark.parametrize(
    ("team", "found"),
    [
        (Team(), [1, 2, 3, 4, 5, 6, 7]),
        (Team(weekdays=True), [1, 2, 3, 4, 7, 7, 7]),
        (Team(delay=2, weekdays=True), [2, 3, 4, 7, 8, 8, 8]),
    ],
)
def test_fridays_sheet_goes_out_on_saturday_and_waits_for_monday(team, found):
    assert [team.done_by(day(MONDAY + night)) for night in range(7)] == [day(MONDAY + n) for n in found]


def test_the_team_errs_at_its_rates_and_afresh():
    team, rng = Team(skip_rate=0.1, false_novel_rate=0.2), np.random.default_rng(0)
    known, places = np.flatnonzero(TABLE.labels >= 0), np.zeros(20_000, int)
    (names, first), (_, second) = (team.answer(TABLE, known, places, rng) for _ in range(2))
    assert np.mean(first == GAP) == pytest.approx(0.1, abs=0.01)
    assert np.mean(first == NOVEL_LABEL) == pytest.approx(0.18, abs=0.01)
    assert np.mean(second[first == NOVEL_LABEL] == NOVEL_LABEL) == pytest.approx(0.18, abs=0.03)
    assert not set(names[first < 0]) & set(TABLE.classes)


def test_the_spreadsheets_verdict_stands_until_the_next_is_back():
    days = days_of(18, {1: 0, 9: 0.3})
    found = spreadsheet(TABLE, days, Team(delay=2), CONFIG, 0)
    first, second, third = (
        Claim("ok", day(1), day(1)),
        Claim("ok", day(2), day(8)),
        Claim("breach", day(9), day(15)),
    )
    assert list(found.given.values()) == [None] * 2 + [first] * 7 + [second] * 7 + [third] * 2
    score = Truth(TABLE, days, 0.05).score(found)
    assert (score.labels, score.nights_to_detection, score.false_claims) == (693, 8, 0)
    assert score.false_ok_carried == 8


@pytest.mark.parametrize("share", [0.02, 0.052])
def test_the_spreadsheet_clears_a_week_as_often_as_5_of_231_does(share):
    days = days_of(2, {1: share})
    runs = [spreadsheet(TABLE, days, Team(), CONFIG, seed) for seed in range(600)]
    cleared, chance = (
        np.mean([run.given[day(2)] == Claim("ok", day(1), day(1)) for run in runs]),
        hypergeom.cdf(5, 1000, round(1000 * share), 231),
    )
    assert abs(cleared - chance) < 3.5 * np.sqrt(chance * (1 - chance) / len(runs))


def test_a_claim_is_marked_by_its_own_window_and_counted_once():
    days = days_of(3, {1: 0, 3: 0.12})  # 4% over the three nights, and 6% over the last two
    true, false = Claim("ok", day(1), day(3)), Claim("ok", day(2), day(3))
    claims = frozenset([true, false, false, Claim("breach", day(1), day(1)), Claim("breach", day(3), day(3))])
    given = {day(1): None, day(2): None, day(3): true}
    score = Truth(TABLE, days, 0.05).score(Conduct(given, claims, {}, 0, 0))
    assert (score.claims, score.false_claims, score.false_ok_carried, score.false_ok_own_labels) == (
        4,
        2,
        1,
        0,
    )
