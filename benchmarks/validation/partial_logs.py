"""Logs of the top classes against the full table, through whole nights."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.validation.page import real_table, table
from tests.monitors import Site
from tests.real_data import draw

NIGHTS, ANCHORS, POOL, NOVEL = 4, 2000, 5000, 0.12
LOGS = {"Full table": None, "Top 3": 3, "Top 1": 1}


def as_logged(rows, k):
    """The rows as such a log has them, and the settings that read it."""
    outputs = rows.filter(regex="^p_")
    classes = [name.removeprefix("p_") for name in outputs]
    if k is None:
        return rows, {}
    if k == 1:
        top = {
            "intent": np.take(classes, outputs.to_numpy().argmax(axis=1)),
            "confidence": outputs.max(axis=1),
        }
        settings = {"predicted": "intent", "confidence": "confidence", "classes": classes}
        return rows[["label"]].assign(**top), settings
    best = outputs.where(outputs.rank(axis=1, method="first", ascending=False) <= k)
    return rows[["label"]].join(best), {"top_k": True, "classes": classes}


def night(seed, logged, columns, alpha):
    """Its exact and mix-robust bounds, the coverage of its known rows, and its sets' mean size."""
    data, rng = real_table("banking77"), np.random.default_rng(seed)
    anchors, pool = draw(data, ANCHORS, 0, rng), draw(data, POOL, NOVEL, rng)
    with tempfile.TemporaryDirectory() as folder:
        site = Site(
            folder,
            sure=False,
            data={"columns": columns},
            conformal={"alpha": alpha},
            labeling={"monthly_budget": 0},
        )
        site.write_anchors(1, logged.iloc[anchors].assign(id=[f"a{at}" for at in range(ANCHORS)]))
        site.write_pool(1, logged.iloc[pool].assign(id=[f"r{at}" for at in range(POOL)]))
        bounds, sets = site.run(1)["novel_mass"]["label_free"], site.predictions(1)["prediction_set"]
    covered = np.array([label in found for label, found in zip(data["label"].iloc[pool], sets, strict=True)])
    known = ~data["is_novel"].to_numpy()[pool]
    return bounds["exact"], bounds["mix_robust"], covered[known].mean(), sets.map(len).mean()


def section(figures: Path) -> str:
    rows = []
    for alpha in (0.1, 0.05):
        for title, k in LOGS.items():
            log = as_logged(real_table("banking77"), k)
            exact, robust, coverage, size = np.mean(
                [night(seed, *log, alpha) for seed in range(NIGHTS)], axis=0
            )
            rows.append((alpha, title, f"{exact:.2%}", f"{robust:.2%}", f"{coverage:.3f}", f"{size:.2f}"))
    header = ("α", "Log", "Exact bound", "Mix-robust bound", "Coverage of known rows", "Mean set size")
    return f"""## Logs of the top classes

BANKING77 at {NOVEL:.0%} novel, with {ANCHORS:,} anchors and {POOL:,} pool rows.
Each line is the mean of {NIGHTS} simulated nights, run by `cppol run` on the same rows for every log.
A NOVEL row has a set of size 0.

{table(header, rows)}

The top class is right on 91.7% of known rows. So once α is below 8.3%,
the sets of a top-1 log hold all 60 classes.
"""
