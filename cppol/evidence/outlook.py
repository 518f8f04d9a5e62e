"""A forecast of the labels that a rule needs, and of the bet that needs the fewest. It proves nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from cppol import phrases
from cppol.config import Config
from cppol.evidence import delta
from cppol.evidence.quantities import Quantity, against
from cppol.evidence.sample import Sample
from cppol.records.base import RuleName
from cppol.records.cells import GAP
from cppol.records.request_body import Aim
from cppol.records.rules import RULES, limits
from cppol.records.screening import MOST_RATE, Screening
from cppol.scan.candidates import FAVOURED_WEIGHT, favoured_share
from cppol.stats.results import Bools, Floats
from cppol.stats.sampling.bet import LOWER, UPPER, Guess

OUT_OF_REACH = 10**6  # base ticks
_MARGIN = 1.2  # on the ticks at which a window's wealth is expected to reach its goal
_JUDGED_MARGIN = 1.1  # with a judge's clock, since each row that it draws sways the wealth less
_STAKES = np.array([0.96, 0.9, 0.8, 0.65, 0.5, 0.35, 0.24, 0.15, 0.08, 0.04, 0.02])
_GUESSES = (Guess(), *(Guess(slope=s) for s in (0.15, 0.5, 1)), Guess(offset=0.25), Guess(offset=0.5))
_HEALTHY = 0.2  # the novel share that is expected before any label, as a share of its limit
_PRIOR_ROWS, _MOST_ANCHORS = 6, 300  # what that expectation counts for, in rows over the limit; and anchors
_ROWS_OF_A_NIGHT = 2000


@dataclass(frozen=True)
class Outlook:
    rule: RuleName
    aim: Aim  # its `ticks` would settle the rule, on whichever side its `rate` lies
    rows_per_tick: float
    labels_per_tick: float  # second opinions included
    hopeful: bool  # the rate is within the limit

    def nightly(self, config: Config) -> float:
        """The labels a night that would keep a window settled."""
        return self.aim.ticks * self.labels_per_tick / config.policy.window_days

    def settling_rows(self, config: Config, tries: int = 1) -> int:
        """The rows that settle a window as surely as so many tries, each with `labeling.settle_chance`."""
        chance = min(1 - (1 - config.labeling.settle_chance) ** tries, 0.9999)
        surplus = max(-0.5, 0.38 * NormalDist().inv_cdf(chance))
        return 10 * math.ceil(self.aim.ticks * (1 + surplus) / 10)

    def most_ticks(self, config: Config) -> float:
        """In a window, that the budget can keep up beside its reserve for an alarm."""
        spare = config.labeling.monthly_budget - config.labeling.reserve
        return spare / 31 * config.policy.window_days / self.labels_per_tick

    def obstacle(self, config: Config) -> str:
        """What would settle a rule that the budget cannot; "" if it can."""
        if self.aim.ticks <= self.most_ticks(config):
            return ""
        kind, policy = RULES[self.rule], config.policy
        near = f"The {kind.title} looks to be about {phrases.percent(kind.bad(self.aim.rate))}, "
        if self.aim.ticks >= OUT_OF_REACH:
            return f"{near}too near policy.{kind.setting} for labels to settle. Move that limit."
        nightly = self.nightly(config)
        days = math.ceil(policy.window_days * self.aim.ticks / max(self.most_ticks(config), 1))
        longer = f", or policy.evidence_days to {days}" if days <= 366 else ""
        return (
            f"{near}so settling policy.{kind.setting} takes about {math.ceil(nightly):,} labels a night, "
            "which the budget cannot keep up. Raise labeling.monthly_budget to "
            f"{_budget_for(nightly, config):,}{longer}, or move that limit."
        )


def _budget_for(nightly: float, config: Config) -> int:
    rows = 31 * nightly
    return 100 * math.ceil((rows + min(rows, config.labeling.max_per_request)) / 100)


def outlook(
    rule: RuleName,
    config: Config,
    samples: Sequence[Sample] = (),
    anchors: pd.DataFrame | None = None,
    before: Aim | None = None,
    judge: Screening | None = None,
) -> Outlook:
    """For traffic like these samples. The aim from `before` them, the `anchors` and the `judge` are hints."""
    kind, labeling = RULES[rule], config.labeling
    limit = kind.bad(limits(config.policy)[rule])
    likely = once_asked_again(rule, samples)
    expected = _expected(rule, config, anchors, before, judge)
    rows = np.hstack([expected, *(_seen(likely, one) for one in samples)])
    values, weights, predictions, mass = rows
    mass = mass / mass.sum()
    rate, to_pass, to_breach = float(mass @ values), limit, limit
    if kind.errs:
        to_pass *= 1 - labeling.lasting_misses
        to_breach += labeling.false_confirmations * (1 - limit)
    end, mean = (UPPER, to_pass) if rate <= to_pass else (LOWER, to_breach)
    bets = []
    for guess in _GUESSES:
        guessed = guess.offset + guess.slope * predictions
        stakes = end * _STAKES * min(guess.largest_stake(end), 4) / _STAKES[0]
        # The log wealth that each stake wins for each base tick.
        growth = (mass * weights) @ np.log1p(np.outer((values - guessed) / weights, stakes))
        growth -= stakes * (mean - mass @ guessed)
        bets.append((growth.max(), abs(stakes[growth.argmax()]), guess))
    best, stake, guess = max(bets, key=lambda found: round(found[0], 9))
    goal = -math.log(delta.of_one_end(config.novel_mass.delta))
    margin = _JUDGED_MARGIN if judge and judge.lasts and judge.rate > MOST_RATE / 2 else _MARGIN
    ticks = min(OUT_OF_REACH, margin * goal / max(best, 1e-12))
    labels = float((mass * weights) @ (1 + values if labeling.second_opinions else np.ones(len(values))))
    aim = Aim(stake=round(stake, 4), ticks=round(ticks, 1), rate=round(rate, 6), **guess._asdict())
    return Outlook(rule, aim, float(mass @ weights), labels, end == UPPER)


def once_asked_again(rule: RuleName, samples: Sequence[Sample]) -> Quantity:
    """The rule's quantity for forecasts: an answer that awaits another counts as far as such have held."""
    quantity = against(rule)

    def answers(sample: Sample) -> tuple[Floats, Bools, Bools]:
        """Each row's value at its worst; whether that is still open; and whether its first answer had one."""
        values, opinions = quantity.values(sample), sample.rows["opinions"]
        still_open = ((values == 1) & (opinions == 1)) | (np.isnan(values) & np.isin(opinions, (1, 2)))
        first = quantity.values(sample.at_first()) != 0
        return np.where(np.isnan(values) & (opinions > 0), 1, values), still_open, first & (opinions > 0)

    closed = [values[first & ~still_open] for values, still_open, first in map(answers, samples)]
    held = float(np.concatenate([*closed, [1.0]]).mean())

    def likely(sample: Sample) -> Floats:
        values, still_open, _ = answers(sample)
        return np.where(still_open, held, values)

    return replace(quantity, values=likely)


def _seen(quantity: Quantity, sample: Sample) -> Floats:
    """Values, weights, predictions and masses. A row that was skipped only once tells nothing yet."""
    rows = sample.rows
    values = np.where((rows["label"] == GAP) & (rows["opinions"] == 1), np.nan, quantity.values(sample))
    found = np.array([values, rows["weight"], rows["prediction"], rows["mass"]])
    return found[:, ~np.isnan(values)][:, :_ROWS_OF_A_NIGHT]


def _expected(
    rule: RuleName, config: Config, anchors: pd.DataFrame | None, before: Aim | None, judge: Screening | None
) -> Floats:
    """Four made-up rows: with and without the second clock, against the rule and not."""
    kind, novel = RULES[rule], _HEALTHY * config.policy.max_novel_mass
    limit = kind.bad(limits(config.policy)[rule])
    rate, count = (_HEALTHY * limit if kind.rare else limit / 2), _PRIOR_ROWS / max(limit, 0.002)
    if kind.rare and before:
        rate = min(before.rate, limit / 2)
    if not kind.rare and anchors is not None and len(known := anchors[anchors["label"] >= 0]) > count:
        wrong = float((known["label"] != known["predicted"]).mean())
        # A set misses a row about as often as the top class does, unless α allows fewer misses.
        rate = novel + (min(wrong, config.conformal.alpha) if kind.uses_sets else wrong)
        count = min(len(known), max(count, _MOST_ANCHORS))
    favoured = 0.0 if config.scoreless else favoured_share(config)
    # A usual score puts half of such rows in its top twentieth, and three quarters in its top fifth.
    caught = min(rate * min(10 * favoured, 0.75), 0.6 * favoured)
    weight = float(FAVOURED_WEIGHT)
    if judge and judge.poll and judge.lasts:  # one whose clock is at full speed finds nine in ten
        favoured, weight = judge.poll.share, 1 + judge.rate
        caught = min(rate * max(favoured, 0.9 * min(1, judge.rate / MOST_RATE)), favoured)
    sizes, bad = np.array([favoured, 1 - favoured]), np.array([caught, min(rate - caught, 1 - favoured)])
    predictions = np.zeros(2) if kind.rare else bad / np.maximum(sizes, 1e-9)
    mass = count * np.r_[bad, sizes - bad]
    return np.array([[1, 1, 0, 0], [weight, 1] * 2, np.tile(predictions, 2), mass])
