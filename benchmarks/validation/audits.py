"""Intervals from labels: what audits save, and whether each interval holds at its level."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.validation.audit_nights import anchor_table, epoch_table, sizing_table
from benchmarks.validation.page import panels, real_table, save, table
from cppol.records.cells import NOVEL_LABEL
from cppol.requests.audit_plan import plan_audit
from cppol.stats.results import Floats
from cppol.stats.sampling.audits import audit_interval, design_audit
from tests.estimates.labeled_nights import NO_PAST, audited, pool_of, public_table, traffic
from tests.real_data import draw
from tests.stats.budget import uniform_labels

POOL, SHARE, RUNS = 20_000, 0.05, 200
DRAWS = (250, 500, 1000, 2000)
NAMES = {"clinc150": "CLINC150", "banking77": "BANKING77"}
Team = Callable[[Floats, np.random.Generator], Floats]


def _pool(name: str) -> tuple[dict[str, Floats], Floats]:
    rows, rng = real_table(name), np.random.default_rng(0)
    score = 1 - rows.filter(regex="^p_").to_numpy(np.float64).max(axis=1)
    pool = draw(rows, POOL, SHARE, rng)
    risks = {
        "raw score": score[pool],
        "constant score": np.full(POOL, SHARE),
        "shuffled score": rng.permutation(score[pool]),
    }
    return risks, rows["is_novel"].to_numpy(np.float64)[pool]


def _ends(
    risk: Floats, y: Floats, draws: int, runs: int, delta: float = 0.05, team: Team | None = None
) -> Floats:
    rng, ends = np.random.default_rng(1), []
    for seed in range(runs):
        design = design_audit(risk, draws, seed)
        interval = audit_interval(design, team(y[design.rows], rng) if team else y[design.rows], delta)
        ends.append((interval.lower, interval.upper))
    return np.array(ends)


def _missed(ends: Floats, truth: float) -> float:
    return float(((ends[:, 0] > truth) | (ends[:, 1] < truth)).mean())


def _saving(ends: Floats, truth: float, draws: int) -> tuple[float, float]:
    return uniform_labels(np.diff(ends).mean(), truth) / draws, _missed(ends, truth)


def _nights(name: str, earlier: int) -> list[tuple[float, float]]:
    rng = np.random.default_rng(0)
    rows: pd.DataFrame = traffic(public_table(name), POOL, SHARE, rng)
    past = traffic(public_table(name), earlier, SHARE, rng).assign(weight=1.0) if earlier else NO_PAST
    pool, truth, found = pool_of(rows), (rows["label"] == NOVEL_LABEL).mean(), []
    for size in DRAWS:
        intervals = [audited(rows, pool, size, seed, past) for seed in range(RUNS // 2)]
        horizon = plan_audit(pool.cells, past, size, 0).horizon
        found.append(_saving(np.array([(i.lower, i.upper) for i in intervals]), truth, horizon))
    return found


def _skip_and_stop(outcomes: Floats, rng: np.random.Generator) -> Floats:
    half = outcomes[: len(outcomes) // 2]
    return np.where((half == 1) & (rng.random(len(half)) < 0.8), np.nan, half)


def section(figures: Path) -> str:
    figure, (left, right) = panels(2)
    savings = {}
    for name, title in NAMES.items():
        risks, y = _pool(name)
        for kind in risks if name == "clinc150" else ["raw score"]:
            savings[f"{title}, {kind}"] = [
                _saving(_ends(risks[kind], y, n, RUNS), y.mean(), n) for n in DRAWS
            ]
        savings[f"{title}, a first night's plan"] = _nights(name, 0)
        savings[f"{title}, a plan from 2,000 earlier labels"] = _nights(name, 2000)
    for label, found in savings.items():
        if label.endswith("score"):
            left.plot(DRAWS, [ratio for ratio, _ in found], "o-", label=label)
    left.set(title="Labels that uniform sampling needs, per draw", xlabel="Draws", ylim=(0, 3.9))
    left.legend(loc="upper left", fontsize=8)

    (risks, y), deltas = _pool("clinc150"), (0.05, 0.1, 0.2, 0.4)
    risk = risks["raw score"]
    teams: dict[str, Team | None] = {
        "Answers all": None,
        "Stops half-way": lambda outcomes, _: outcomes[: len(outcomes) // 2],
        "Stops, and skips 80% of novel rows": _skip_and_stop,
    }
    levels = []
    for label, team in teams.items():
        runs = [_ends(risk, y, 500, 250, delta, team) for delta in deltas]
        missed = [_missed(ends, y.mean()) for ends in runs]
        right.plot(deltas, missed, "o-", label=label)
        levels.append(
            [label, *(f"{m:.1%}" for m in missed), "{:.1%} to {:.1%}".format(*runs[0].mean(axis=0))]
        )
    right.plot([0, 0.4], [0, 0.4], ":", color="grey")
    right.set(title="Audits that miss the truth", xlabel="δ", ylim=(-0.01, 0.52))
    right.legend(loc="upper left", fontsize=8)

    rows = [
        [label, *(f"{ratio:.2f} ({missed:.1%})" for ratio, missed in found)]
        for label, found in savings.items()
    ]
    return f"""## Audits and labeled intervals

{save(figure, figures, "audits", "Labels saved by an audit, and its misses against δ")}

### What an audit saves

The labels that a uniform sample with Clopper-Pearson needs for the same mean width, per draw; in brackets,
the audits that missed at δ = 0.05. One pool of {POOL:,} rows, {SHARE:.0%} novel. The score rows call
`design_audit` ({RUNS} runs). The plan rows take the night's own path ({RUNS // 2} runs), with a sheet of that
many rows, which holds a few more draws because some repeat a row.

{table(["Risk", *(f"{n:,} draws" for n in DRAWS)], rows)}

A score that says nothing costs almost nothing if it is flat. If it is confident and wrong, as the shuffled
one is, the audit is still valid but much less sharp than uniform sampling. A monitor learns the risk from
its earlier labels, which flattens such a score.

### Level, when the team is careless

Audits that missed, of 250, on CLINC150 with the raw score and 500 draws.

{table(["Team", *(f"δ = {delta}" for delta in deltas), "Mean interval at δ = 0.05"], levels)}

### Random anchors

{anchor_table()}

### Over an epoch

{epoch_table()}

### The stated chance to settle

{sizing_table()}
"""
