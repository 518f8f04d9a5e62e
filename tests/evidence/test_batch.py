from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cppol.anchors.decisions import decide
from cppol.anchors.thresholds import calibrate
from cppol.config import Conformal
from cppol.evidence.batch import most_miscovered
from cppol.records import night
from cppol.records.cells import GAP
from cppol.scan.levels import PoolFit
from cppol.stats import benjamini_hochberg, nonconformity
from tests.monitors import Site
from tests.stats.budget import within_level


def simulated(rng, rows):
    """Three classes that are hard to tell apart, with labels drawn from the probabilities."""
    table = rng.dirichlet([0.7] * 3, rows)
    return table, (rng.random(rows)[:, None] > table.cumsum(axis=1)[:, :2]).sum(axis=1)


def one_night(rng, settings, skipped=0.0):
    (table, labels), (pool, truth) = simulated(rng, 900), simulated(rng, 2000)
    conformity = nonconformity(table, labels, "aps" if settings.sets == "aps" else "lac")
    labels = np.where(conformity > np.quantile(conformity, 1 - skipped), GAP, labels)
    anchors = pd.DataFrame(
        {"label": labels, "predicted": table.argmax(1), "conformity": conformity, "score": 1 - table.max(1)}
    )
    scores = 1 - pool.max(axis=1)
    batches = [(pool[part].T, scores[part], np.zeros(1000, bool)) for part in np.split(np.arange(2000), 2)]
    fit = PoolFit(calibrate(anchors, 3, settings, False, ()), conformity[labels >= 0], settings)
    for batch in batches:
        fit.add(*batch)
    fitted = fit.calibration()
    decided = decide([fitted], pool.T, pool.argmax(axis=1), scores)
    missed = 2000 - (decided.members == np.repeat(truth, np.diff(decided.offsets))).sum()
    sets = night.Conformal.model_construct(alpha=0.1, sets=settings.sets, level=fitted.capped_level)
    if cap := settings.max_mean_set_size:
        next_up = replace(fitted, quantile=conformity[conformity > fitted.quantile].min())
        larger = decide([next_up], pool.T, pool.argmax(axis=1), scores)
        assert len(decided.members) <= cap * 2000 < len(larger.members)
    return missed, most_miscovered(sets, labels, 3, 2000, 0, 0.1)


@pytest.mark.parametrize(
    ("settings", "skipped", "slack"),
    [
        ({}, 0, 0.07),
        ({}, 0.15, 0.07),
        ({"max_mean_set_size": 1.3}, 0, 0.07),
        ({"sets": "aps", "max_mean_set_size": 1.5}, 0, 0.3),
        ({"sets": "class-conditional"}, 0, 0.21),
    ],
)
def test_the_miscovered_rows_are_bounded_and_the_cap_is_just_met(settings, skipped, slack):
    rng, settings = np.random.default_rng(0), Conformal(**settings)
    missed, bound = np.array([one_night(rng, settings, skipped) for _ in range(40)]).T
    assert within_level(missed > bound, 0.1)
    assert (bound - missed).mean() / 2000 < slack


def test_a_cap_needs_one_quantile():
    with pytest.raises(ValueError, match="class-conditional"):
        Conformal(sets="class-conditional", max_mean_set_size=2)


def test_a_night_stores_capped_sets_and_flags(tmp_path):
    site = Site(tmp_path, conformal={"alpha": 0.001, "max_mean_set_size": 1.05, "false_discovery_rate": 0.1})
    site.add_day(1, 0.2)
    sets, rows = site.run(1)["conformal"], site.predictions(1)
    truth = rows["id"].map(site.truth[1])
    known = truth != "crypto"
    missed = sum(
        label not in members
        for label, members in zip(truth[known], rows["prediction_set"][known], strict=True)
    )
    assert rows["prediction_set"].map(len).mean() <= 1.05
    assert sets["level"] > sets["alpha"]
    assert missed <= sets["miscovered"] < 0.1 * len(rows)

    anchors = pd.read_parquet(tmp_path / "anchors/2026-03-01/anchors.parquet").filter(regex="^p_")
    expected = benjamini_hochberg(1 - anchors.max(axis=1).astype(float), rows["score"], 0.1).flagged
    assert rows["flagged"].tolist() == expected.tolist()
    assert sets["flagged"]["rows"] == expected.sum() > 400
    assert (known & rows["flagged"]).sum() <= sets["flagged"]["false"] < 0.25 * expected.sum()
    shown = site.command("show").out
    assert f"At most {sets['miscovered']} known rows" in shown
    assert f"{expected.sum()} rows are flagged" in shown
