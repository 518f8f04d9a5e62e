"""Simulated windows, sampled with a judge that may be poor or may die, and read by the real bet."""

import numpy as np

from cppol.judge.clock import Clocks, rate_for
from cppol.stats.sampling import bet

LIMIT, HALF_DELTA = 0.05, 0.025
SIZES = (900, 900, 200)  # of a window's nights
TIME = 0.1  # it is read at every look up to this
JUDGES = (
    "good",
    "random",
    "flags all",
    "flags none",
    "is blind to one topic",
    "flags known rows only",
    "dies in mid-night",
    "dies on a novel row",
)
FAULTS = ("keeps its weights after it stops", "sees only its own clock's rows", "does not pause the score")
_UPPER, _LOWER = bet.Bets.of(bet.UPPER, bet.Guess(), 0.85), bet.spread(bet.LOWER, {bet.Guess(): 1})


def _flags(judge, novel, rng):
    luck = rng.random(len(novel))
    good = np.where(novel, luck < 0.95, luck < 0.02)
    return {
        "random": luck < 0.2,
        "flags all": luck >= 0,
        "flags none": luck < 0,
        "is blind to one topic": good & (np.arange(len(novel)) % 2 == 0),
        "flags known rows only": ~novel & (luck < 0.05),
    }.get(judge, good)


def night(judge, rows, share, rng, fault=None):
    """Each row's tick and weight, and whether it is novel."""
    novel = np.arange(rows) < round(share * rows)
    favoured = rng.random(rows) < np.where(novel, 0.5, 0.03)
    clocks, flags = Clocks(*rng.exponential(size=(3, rows)), 2.0 * favoured), _flags(judge, novel, rng)
    rate, until = rate_for(flags[rng.choice(rows, 150, replace=False)].mean(), risen=False), 1.5 * TIME
    order, times = clocks.questions(rate, until)
    answered = len(order)
    if judge == "dies in mid-night":
        answered = rng.integers(answered // 2 + 1)
    elif judge == "dies on a novel row":
        answered = np.append(np.flatnonzero(novel[order]), [answered] * 2)[1]
    until = times[answered] if answered < len(order) else until
    suspects = flags & np.isin(np.arange(rows), order[:answered])
    if fault == "sees only its own clock's rows":
        suspects &= clocks.third / rate <= until
    ticks, weights = clocks.draws(suspects, rate, until)
    if fault == "keeps its weights after it stops":
        weights = np.where(flags, 1 + rate, weights)
    if fault == "does not pause the score":
        ticks = np.where(favoured, np.minimum(ticks, clocks.second / 2), ticks)
    return ticks, weights, novel


def weighted_count(judge, nights, fault=None):
    """The standard score of Σ 1/weight over the drawn novel rows, less those rows' time at risk."""
    rng, excess = np.random.default_rng(1), []
    for _ in range(nights):
        ticks, weights, novel = night(judge, 300, LIMIT, rng, fault)
        excess.append(((ticks <= TIME) / weights - np.minimum(ticks, TIME))[novel].sum())
    return np.mean(excess) / np.std(excess) * np.sqrt(nights)


def false_claims(judge, windows, fault=None, share=LIMIT):
    """How many windows were cleared, and how many breached. At the limit, either is as good as false."""
    rng, rows, cleared, breached = np.random.default_rng(2), sum(SIZES), 0, 0
    for _ in range(windows):
        ticks, weights, novel = np.hstack([night(judge, size, share, rng, fault) for size in SIZES])
        order = np.argsort(ticks)[: np.count_nonzero(ticks < TIME)]
        draws = bet.Draws(ticks[order], weights[order], novel[order], np.zeros(len(order)), TIME, rows, 0)
        cleared += bet.bound(draws, _UPPER, HALF_DELTA) < LIMIT * rows
        breached += bet.bound(draws, _LOWER, HALF_DELTA) > LIMIT * rows
    return int(cleared), int(breached)
