"""With rates for one answer, verdicts keep their level through second and third opinions."""

import numpy as np
import pytest

from cppol.config import Config, Labeling
from cppol.config.data import Data
from cppol.evidence.intervals import window_share
from cppol.evidence.labelers import least_after_slips
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.labelers import FOUND, MISSED, SPOTTED, TrackRecord
from cppol.records.rules import RULES
from tests.evidence.simulated_weeks import LIMIT, NOVEL, Night
from tests.stats.budget import within_level

CONFIG = Config(name="test", data=Data(anchor_sampling="known-only"))


def rounds(seed, share, labeling):
    """A night's sample after one, two and three rounds of answers."""
    rng = np.random.default_rng(seed)
    sample = Night.drawn(rng, 20_000, round(20_000 * share), 1).sample(0.15)
    novel = sample.rows["label"] == NOVEL_LABEL
    first, second, third = rng.random((3, len(novel))) < np.where(
        novel, 1 - labeling.miss_rate, labeling.false_novel_rate
    )
    tied = first & ~second
    labels = [-1 * first, np.where(tied, GAP, -1 * first), -1 * (first & (second | third))]
    confirmed = [np.zeros(len(novel), bool), first & second, first & (second | third)]
    return [
        sample.with_rows(label=one, confirmed=twice) for one, twice in zip(labels, confirmed, strict=True)
    ]


def breaches(share, labeling, runs=150):
    """For each run and round."""
    found = (rounds(seed, share, labeling) for seed in range(runs))
    return np.array([[least_after_slips([s], 0.05, NOVEL, labeling) > LIMIT for s in one] for one in found])


def clearances(share, labeling, runs=150):
    shares = (window_share(rounds(seed, share, labeling)[-1:], NOVEL, 0.05) for seed in range(runs))
    return [RULES["novel_mass"].allowing_for_errors(s.lower, s.upper, labeling)[1] <= LIMIT for s in shares]


def test_slips_breach_falsely_within_the_level_and_second_opinions_restore_the_power():
    slips = Labeling(false_novel_rate=0.02)
    assert within_level(breaches(LIMIT, slips).any(axis=1), 0.025)
    assert breaches(0.068, slips, 40)[:, -1].mean() > 0.8


def test_the_simulation_sees_first_answers_that_are_taken_as_confirmed(monkeypatch):
    monkeypatch.setattr(Labeling, "false_marks", Labeling.false_confirmations)
    assert not within_level(breaches(0.045, Labeling(false_novel_rate=0.02), 40).any(axis=1), 0.025)


def test_misses_clear_falsely_within_the_level():
    assert within_level(clearances(LIMIT + 1e-4, Labeling(miss_rate=0.4)), 0.025)
    assert all(clearances(0.025, Labeling(miss_rate=0.4), 20))


def test_the_simulation_sees_misses_that_second_opinions_add(monkeypatch):
    monkeypatch.setattr(Labeling, "lasting_misses", property(lambda self: self.miss_rate))
    assert not within_level(clearances(LIMIT + 1e-4, Labeling(miss_rate=0.4)), 0.025)


@pytest.mark.parametrize(
    ("known", "confirmed", "declared", "allowed"),
    [
        (MISSED * 29, "", 0, 0),
        (MISSED * 9 + FOUND * 21, "", 0.1, 0.3),
        (MISSED * 9 + FOUND * 21, "", 0.2, 0.2),
        (FOUND * 60, MISSED * 9 + FOUND * 30, 0, 0.3),
        ("", MISSED * 9 + FOUND * 30 + SPOTTED * 9, 0, 0.3),
        ("", FOUND * 20 + SPOTTED * 20, 0, 0.5),
        (MISSED * 30, MISSED * 30, 0, 1),
        (MISSED * 50 + FOUND * 120, "", 0, 0),
    ],
)
def test_a_measured_rate_serves_once_it_is_proved_above_the_declared_one(known, confirmed, declared, allowed):
    config = CONFIG.model_copy(update={"labeling": Labeling(miss_rate=declared)})
    labeling = TrackRecord().then(True, known, confirmed).allowed_for(config).labeling
    assert labeling.miss_rate == allowed
    assert RULES["novel_mass"].allowing_for_errors(0, 0.01, labeling)[1] >= 0.01
