"""`cppol compare`: whole monitors, whose exported labels train a real candidate."""

import datetime as dt
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.validation.page import real_file, real_table, table
from benchmarks.validation.replays import KeptOpen
from benchmarks.validation.retraining import ask
from cppol.compare.comparison import compare
from cppol.pipeline.monitor import open_monitor
from cppol.pipeline.runs import run_answers
from cppol.pipeline.steps import Steps
from cppol.views import exports
from tests.monitors import Site, day

RUNS, POOL, KNOWN, NEW, NOVEL_MASS = 20, 2000, 30, 4, 0.12
SCALE = 8  # of the embeddings, whose entries are too small for the default penalty
CASES = (
    ("One night", 1, None, False),
    ("A week", 7, None, False),
    ("Trained on one night, judged on the next six", 7, day(2), False),
    ("A week, with one sheet of `--ask`", 7, None, True),
)


class Traffic:
    """Some of CLINC150's intents, and a first model that lacks four of them."""

    def __init__(self, seed: int) -> None:
        rows, self.rng = real_table("clinc150"), np.random.default_rng(seed)
        self.labels = rows["label"].to_numpy(object)
        self.inputs = SCALE * np.load(real_file("clinc150_emb.npy")).astype(np.float32)
        known = self.rng.choice(np.unique(self.labels[~rows["is_novel"]]), KNOWN, replace=False)
        new = self.rng.choice(np.setdiff1d(self.labels[rows["is_novel"]], ["oos"]), NEW, replace=False)
        self.first, self.known = np.split(
            self.rng.permutation(np.flatnonzero(np.isin(self.labels, known))), [600]
        )
        self.new = np.flatnonzero(np.isin(self.labels, new))

    def model(self, more: np.ndarray) -> LogisticRegression:
        rows = np.append(self.first, more).astype(int)
        return LogisticRegression().fit(self.inputs[rows], self.labels[rows])

    def outputs(self, model: LogisticRegression, rows: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(model.predict_proba(self.inputs[rows]), columns=model.classes_).add_prefix("p_")

    def draw(self, model: LogisticRegression, name: str, novel: float) -> pd.DataFrame:
        new, known = self.rng.choice(self.new, POOL), self.rng.choice(self.known, POOL)
        rows = np.where(self.rng.random(POOL) < novel, new, known)
        ids = [f"{name}-{number}" for number in range(POOL)]
        return self.outputs(model, rows).assign(id=ids, row=rows, label=self.labels[rows])


def measure(
    site: Site,
    traffic: Traffic,
    present: LogisticRegression,
    pools: dict,
    start: dt.date | None,
    asking: bool,
) -> dict[str, float]:
    monitor = run_answers(open_monitor(site.location), Steps(draw_report=lambda store, config: None))
    labels = exports.labels(monitor.store, monitor.config).astype({"row": int})
    trained = labels["night"] < start if start else labels["split"] == "train"
    candidate = traffic.model(labels["row"][trained].to_numpy())
    rows = pd.concat([pool[["id", "row"]] for pool in pools.values()], ignore_index=True)
    rows.join(traffic.outputs(candidate, rows["row"])).to_parquet(file := f"{site.location}/c.parquet")
    found, _ = compare(monitor.store, monitor.config, file, unseen_from=start, calibrate=True)
    if asking:
        ask(site, file)
        site.answer_all()
        found = ask(site, file, calibrate=True)
    change = novel = 0.0
    for rows, weight in ((traffic.known, 1 - NOVEL_MASS), (traffic.new, NOVEL_MASS)):
        was, now = (
            model.predict(traffic.inputs[rows]) == traffic.labels[rows] for model in (present, candidate)
        )
        change += weight * (now.mean() - was.mean())
        novel += weight * (~np.isin(traffic.labels[rows], candidate.classes_)).mean()
    difference, still, holdout = found.traffic.accuracy_difference, found.traffic.novel_mass, found.holdout
    return {
        "rows": difference.labels,
        "true": change,
        "estimate": difference.estimate,
        "counted": (holdout.fixed - holdout.broken) / holdout.rows,
        "width": difference.upper - difference.lower,
        "missed": not difference.lower <= change <= difference.upper,
        "novel_missed": not still.lower <= novel <= still.upper,
        "better": found.verdict == "better",
        "kept": found.calibration_rows,
    }


def run(seed: int) -> list[dict[str, float]]:
    traffic, pools, found, night = Traffic(seed), {}, [], KeptOpen()
    present = traffic.model(np.zeros(0))
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder, sure=False, data={"show": ["row"]})
        site.write_anchors(1, traffic.draw(present, "anchor", 0))
        for number in range(1, 8):
            pools[day(number)] = pool = traffic.draw(present, f"night{number}", NOVEL_MASS)
            site.write_pool(number, pool)
            night(folder, day(number))
            site.answer_all()
            cases = [how for _, nights, *how in CASES if nights == number]
            found += [measure(site, traffic, present, pools, *how) for how in cases]
            night = KeptOpen() if cases else night  # taking the answers in has moved the store on
    return found


def section(figures: Path) -> str:
    rows = []
    for (title, *_), found in zip(CASES, zip(*map(run, range(RUNS)), strict=True), strict=True):
        total = pd.DataFrame(found).sum()
        points = (f"{100 * total[key] / RUNS:.1f}" for key in ("true", "estimate", "counted", "width"))
        counts = (f"{total[key]:.0f}" for key in ("missed", "novel_missed", "better"))
        rows.append((title, f"{total['rows'] / RUNS:.0f}", *points, *counts, f"{total['kept'] / RUNS:.0f}"))
    header = (
        *("Labels", "Random rows", "True gain", "Estimate", "Gain on the holdout's own rows", "Width"),
        *("Gain missed", "Novel mass missed", "`better`", "Rows that calibrate"),
    )
    return f"""## Judging a candidate

A logistic model on CLINC150's embeddings knows {KNOWN} intents, and {NEW} more make up {NOVEL_MASS:.0%}
of each simulated night's {POOL:,} rows. A whole monitor asks for labels, the model is trained again
on the export, and `cppol compare` judges it at 95%. The truth is that of the distribution
that the nights are drawn from. Gains and widths are in points of accuracy.
The misses and `better` are counts in {RUNS} runs, each with other intents; the rest are means.

{table(header, rows)}

Nights weigh by their traffic, so a week is told about as closely as its most thinly sampled nights allow.
So few runs show only a gross fault; the tests simulate the level with sizes and skips that labels steer.
"""
