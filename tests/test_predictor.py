"""The predictor against the nights that it comes from. All data is simulated."""

import datetime as dt
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cppol
from cppol.errors import InputError
from cppol.stats.conformal.sets import class_scores, final_sets
from tests.monitors import Site, day, traffic

CLASSES = ["refund", "10", "other", "Billing", "2", "login"]  # not in the order that the store gives them
COLUMNS = [f"p_{name}" for name in CLASSES]


def outputs(rng, rows, novel, prefix, dtype):
    """A third of the rows are rounded, so that classes tie and scores equal their thresholds."""
    frame = traffic(rng, rows, novel, classes=CLASSES, prefix=prefix)
    table = frame[COLUMNS].to_numpy(float) ** 0.5
    table /= table.sum(axis=1, keepdims=True)
    table[::3] = rng.multinomial(10, table[::3]) / 10
    frame[COLUMNS] = table.astype(dtype)
    return frame.assign(own=rng.normal(size=rows).round(1).astype(dtype))


def top_k(frame, k):
    best = [
        row.nlargest(k).astype(float).rename(lambda name: name[2:]).to_dict()
        for _, row in frame[COLUMNS].iterrows()
    ]
    return frame.drop(columns=COLUMNS).assign(top=list(map(json.dumps, best))), best


@pytest.mark.parametrize("seed", range(18))
def test_it_gives_what_the_night_stored(tmp_path, seed, monkeypatch):
    monkeypatch.setattr("cppol.scan.checks.check_night", lambda *frames: ((), {}))
    rng = np.random.default_rng(seed)
    sets, k = ("lac", "aps", "class-conditional")[seed % 3], (None, 1, 3)[seed // 3 % 3]
    dtype, own_score = (np.float32, np.float64)[rng.integers(2)], rng.random() < 0.3
    conformal = {"sets": sets, "alpha": float(rng.choice([0.02, 0.1, 0.4])), "false_positive_rate": 0.2}
    conformal |= {"max_mean_set_size": 1.1} if sets != "class-conditional" and rng.random() < 0.3 else {}
    columns = {"catch_all": ["other"] * (seed // 9)}
    anchors, pool = outputs(rng, int(rng.choice([8, 300])), 0, "a", dtype), outputs(rng, 400, 0.3, "p", dtype)
    given = pool[COLUMNS].to_numpy()
    if k:
        columns |= {"probabilities": "top", "top_k": True, "classes": CLASSES}
        (anchors, _), (pool, given) = top_k(anchors, k), top_k(pool, k)
    site = Site(tmp_path, conformal=conformal, data={"columns": columns}, labeling={"monthly_budget": 0})
    site.configure(score={"column": "own"} if own_score else {})
    site.write_anchors(1, anchors)
    site.write_pool(1, pool)
    site.run(1)
    stored, predictor = site.predictions(1), cppol.Predictor.load(tmp_path / "predictor.json")
    scores = pool["own"].to_numpy() if own_score else None
    found = predictor.predict(given, scores)
    assert predictor.classes == tuple(CLASSES)
    assert found.decision.tolist() == stored["decision"].tolist()
    assert [set(np.array(CLASSES)[row]) for row in found.sets] == list(map(set, stored["prediction_set"]))
    assert found.p_value.tolist() == stored["p_value"].tolist()
    one = predictor.predict(given[7], scores[7] if own_score else None)
    assert (one.decision, one.p_value, one.sets.tolist()) == (
        found.decision[7],
        found.p_value[7],
        found.sets[7].tolist(),
    )


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.floats(-1e-5, 1.001), st.sampled_from([np.float32, np.float64]))
def test_a_probability_on_the_quantile_and_its_neighbours_fall_as_their_scores_do(chance, dtype):
    middle = dtype(chance)
    table = np.array([[np.nextafter(middle, dtype(-1)), middle, np.nextafter(middle, dtype(2))]])
    scores = class_scores(table, "lac")
    sets, _ = final_sets(table, (float(scores[0, 1]),), "lac", np.ones(1, bool))
    assert sets.tolist() == (scores <= scores[0, 1]).tolist()


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    """Three versions serve, and the smallest has no anchors."""
    rng = np.random.default_rng(0)
    found = cppol.Monitor.create(tmp_path_factory.mktemp("served"), anchor_sampling="known-only")
    pool = traffic(rng, 600, 0.1).drop(columns="label").assign(model=["a", "a", "a", "b", "b", "c"] * 100)
    found.run(day(1), pool=pool, anchors=traffic(rng, 400, prefix="a").assign(model=["a", "b"] * 200))
    return found


def test_it_knows_its_version_and_age_and_survives_saving(monitor, tmp_path):
    predictor = monitor.predictor("b")
    assert (predictor.model, predictor.night, len(predictor.anchor_scores)) == ("b", day(1), 200)
    assert predictor.age == dt.datetime.now(dt.UTC).date() - day(1)
    predictor.save(tmp_path / "b.json")
    published = cppol.Predictor.load(f"{monitor.location}/predictor.json", model="b")
    assert cppol.Predictor.load(tmp_path / "b.json") == published == predictor != monitor.predictor("a")


@pytest.mark.parametrize(
    ("model", "message"),
    [(None, "Give one of them"), ("z", "Give one of them"), ("c", "No anchors calibrated version 'c'")],
)
def test_it_serves_no_version_that_it_is_not_for(monitor, model, message):
    with pytest.raises(InputError, match=message):
        cppol.Predictor.load(f"{monitor.location}/predictor.json", model)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.full((3, 4), 0.25), r"shape \(3, 4\). Give rows of 5"),
        (np.full((1, 3, 5), 0.2), "shape"),
        ([[0.5, 0.5, 0, 0, 0], [1]], "rows of one length"),
        ([0.5, np.nan, 0.5, 0, 0], "NaN"),
        ([[0.2] * 5] * 40_000 + [[0.2, 0.2, 0.2, 0.2, None]], "NaN"),
        ([0.9, -1.3, 0.1, 0.2, 0], "softmax"),
        ([0.5, -np.nan, 0.5, 0, 0], "NaN"),
        ([0.1, 1.002, 0, 0, 0], "softmax"),
        ({"billing": 1.0}, "NaN"),
        ({"crypto": 1.0}, "not among"),
        (pd.DataFrame({"p_billing": [1.0]}), "no column for the class 'delivery'"),
    ],
    ids=range(11),
)
def test_bad_input_is_refused(monitor, rows, message):
    with pytest.raises(InputError, match=message):
        monitor.predictor("a").predict(rows)


@pytest.mark.parametrize("rounded", [-0.0, -1e-4])
def test_a_probability_rounded_below_zero_is_not_taken_for_the_top(monitor, rounded):
    predictor = monitor.predictor("a")
    found, expected = (predictor.predict([0.3, 0.3, 0.2, 0.2, last]) for last in (rounded, 0))
    assert (found.decision, found.p_value) == (expected.decision, expected.p_value)


def test_a_frame_is_matched_by_name_and_no_rows_give_none(monitor):
    predictor, frame = monitor.predictor("a"), traffic(np.random.default_rng(1), 50)
    expected = predictor.predict(frame.filter(regex="^p_").to_numpy()).sets
    assert np.array_equal(predictor.predict(frame[frame.columns[::-1]]).sets, expected)
    assert predictor.predict(np.zeros((0, 5))).sets.shape == (0, 5)


@pytest.mark.parametrize(
    "content", ["", "[]", '{"format": 1, "versions": [{"model": null}]}', '{"format": 2}']
)
def test_a_damaged_file_gets_a_clear_error(tmp_path, content):
    (tmp_path / "p.json").write_text(content)
    with pytest.raises(InputError, match=r"not a predictor's file|Upgrade cppol"):
        cppol.Predictor.load(tmp_path / "p.json")


def test_each_night_publishes_the_newest_and_an_older_one_does_not(tmp_path):
    site = Site(tmp_path, labeling={"monthly_budget": 0})
    for number, newest in ((2, 2), (3, 3), (1, 3)):
        site.add_day(number, anchors=50, pool=100)
        site.run(number)
        assert cppol.Predictor.load(tmp_path / "predictor.json").night == day(newest)


def test_serving_imports_only_numpy(monitor):
    program = (
        "import sys; before = set(sys.modules); import cppol\n"
        f"cppol.Predictor.load({monitor.location + '/predictor.json'!r}, 'a').predict([0.2] * 5)\n"
        "new = {name.partition('.')[0] for name in set(sys.modules) - before}\n"
        "print(sorted(new - sys.stdlib_module_names))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "['cppol', 'numpy']\n"
