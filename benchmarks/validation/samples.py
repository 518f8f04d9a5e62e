"""Intervals from one night's labels and over an epoch: their width, and whether each holds at its level."""

from pathlib import Path

import numpy as np

from benchmarks.validation.page import table
from cppol.evidence.classes import ClassCounts
from cppol.evidence.intervals import Share
from cppol.evidence.period import PeriodSample
from cppol.evidence.quantities import against
from cppol.evidence.running import running_share, tally_of
from cppol.stats import audit_interval, design_audit
from cppol.stats.sampling.binomial import clopper_pearson
from tests.evidence.simulated import Clocks, anchored, public_model, width

POOL, RUNS = 10_000, 400
NAMES = {"clinc150": "CLINC150", "banking77": "BANKING77"}
RULES = ("novel_mass", "accuracy")
DELTAS = (0.05, 0.2, 0.4)
TEAMS = {
    "Answers all": (0.0, 1.0),
    "Stops half-way": (0.0, 0.5),
    "Stops, and skips 80% of the model's mistakes": (0.8, 0.5),
}


def missed(found: list[Share], truths: list[float]) -> str:
    misses = [not one.lower <= true <= one.upper for one, true in zip(found, truths, strict=True)]
    return f"{np.mean(misses):.1%}"


def ratio(found: list[Share], truths: list[float], labels: float) -> str:
    """The mean width, over that of Clopper-Pearson on so many uniform labels at the true rate."""
    counted = np.ptp(clopper_pearson(np.mean(truths) * labels, 0, round(labels), 0.05))
    return f"{np.mean([width(one) for one in found]) / counted:.2f}"


def night_table() -> str:
    rows, rng = [], np.random.default_rng(0)
    for name, share, kind, count in [
        ("clinc150", 0.01, "Sampled rows", 220),
        ("clinc150", 0.12, "Sampled rows", 220),
        ("banking77", 0.05, "Sampled rows", 1000),
        ("clinc150", 0.01, "Anchors", 600),
        ("clinc150", 0.12, "Anchors", 600),
        ("clinc150", 0.12, "Anchors", 2000),
        ("banking77", 0.05, "Anchors", 2000),
    ]:
        model, runs = public_model(name), []
        for _ in range(RUNS):
            pool = model.draw(rng, POOL, share)
            if kind == "Anchors":
                sample = anchored(rng, pool, model.draw(rng, count, share).anchors(rng))
            else:
                clocks = Clocks(rng, pool)
                sample = clocks.sample(clocks.ticks[count - 1])
            night = PeriodSample([sample], 0.05)
            own = [(night.share(against(rule)), pool.against[rule].mean()) for rule in RULES]
            runs.append([*own, (ClassCounts(night, model.classes).shares()[0], np.mean(pool.label == 0))])
        figures = [tuple(map(list, zip(*figure, strict=True))) for figure in zip(*runs, strict=True)]
        cells = [f"{ratio(*figure, count)} ({missed(*figure)})" for figure in figures]
        rows.append([f"{NAMES[name]}, {share:.0%} novel", f"{count:,} {kind.lower()}", *cells])
    return table(["Traffic", "Labels", "Novel mass", "Accuracy", "One class's share"], rows)


def team_table() -> str:
    rows, rng = [], np.random.default_rng(1)
    pool, novel = public_model("clinc150").draw(rng, POOL, 0.05), against("novel_mass")
    for title, (skips, done) in TEAMS.items():
        samples = [Clocks(rng, pool, skips).sample(0.045, done=done) for _ in range(RUNS)]
        found = [[PeriodSample([one], delta).share(novel) for one in samples] for delta in DELTAS]
        ends = np.mean([(one.lower, one.upper) for one in found[0]], axis=0)
        truths = [pool.against["novel_mass"].mean()] * RUNS
        rows.append([title, *(missed(each, truths) for each in found), "{:.1%} to {:.1%}".format(*ends)])
    return table(["Team", *(f"δ = {delta}" for delta in DELTAS), "Mean interval at δ = 0.05"], rows)


def epoch_table(runs: int = 200, nights: int = 14) -> str:
    model, rng, rows = public_model("clinc150"), np.random.default_rng(2), []
    for title, shares in [("Steady at 5%", [0.05] * nights), ("1%, then 20%", [0.01] * 9 + [0.2] * 5)]:
        crossed, widths = 0, []
        for _ in range(runs):
            pools = [model.draw(rng, 3000, share) for share in shares]
            samples = [anchored(rng, pool, pool[:300].anchors(rng, from_pool=True)) for pool in pools]
            tallies = [tally_of(sample, against("novel_mass")) for sample in samples]
            path = [running_share(tallies[: night + 1], 0.05) for night in range(nights)]
            truths = np.cumsum([pool.against["novel_mass"].mean() for pool in pools]) / (
                np.arange(nights) + 1
            )
            crossed += any(not one.lower <= true <= one.upper for one, true in zip(path, truths, strict=True))
            widths.append([width(one) for one in path])
        rows.append(
            [title, f"{crossed} of {runs}", *(f"{w:.1%}" for w in np.mean(widths, axis=0)[[0, 6, -1]])]
        )
    return table(
        ["Novel mass", "Epochs with any miss", "Width on night 1", "Night 7", f"Night {nights}"], rows
    )


def audit_table() -> str:
    rows, rng, sizes = [], np.random.default_rng(3), (250, 1000)
    pool = public_model("clinc150").draw(rng, POOL, 0.05)
    novel, score = 1.0 * pool.against["novel_mass"], pool.traits["prediction"]
    risks = {
        "The score": score,
        "A constant": np.full(POOL, 0.05),
        "The score, shuffled": rng.permutation(score),
    }
    for title, risk in risks.items():
        cells, truths = [], [novel.mean()] * (RUNS // 2)
        for size in sizes:
            designs = (design_audit(risk, size, seed) for seed in range(RUNS // 2))
            found = [audit_interval(design, novel[design.rows]) for design in designs]
            cells.append(f"{ratio(found, truths, size)} ({missed(found, truths)})")
        rows.append([title, *cells])
    return table(["Risk", *(f"{size:,} draws" for size in sizes)], rows)


def section(figures: Path) -> str:
    return f"""## Intervals from labels

A width is given as a ratio to that of Clopper-Pearson on as many uniform labels. That interval
allows only one look, where these hold however far the sample goes.
In brackets are the runs that missed, at δ = 0.05.

### One night

Each row is {RUNS} simulated nights of {POOL:,} rows. The anchors are not pool rows, and the target is
the pool.

{night_table()}

### When the team is careless

Nights whose novel mass was missed, of {RUNS}, on CLINC150 at 5% novel with a sheet of about 500 rows.

{team_table()}

### Over an epoch

The time-uniform interval for the running average, on CLINC150 with 300 anchors from a pool of 3,000 a night.

{epoch_table()}

### `design_audit`

This function of `cppol.stats` fixes its number of draws in advance. Each cell is {RUNS // 2} runs on one
pool of CLINC150 at 5% novel. A score that is confident and wrong, as the shuffled one is, costs width
and not validity.

{audit_table()}
"""
