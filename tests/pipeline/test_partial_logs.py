"""Simulated logs of the best few classes, of the top class, and of its name alone."""

import numpy as np
import pandas as pd
import pytest
import tomlkit

from cppol.quality.trust import PREDICTION_CHECK
from cppol.store.store import Store
from tests.monitors import CLASSES, Site, cppol, day, traffic

COLUMNS = [f"p_{name}" for name in CLASSES]
TOP_K = {"top_k": True, "probabilities": "ranking", "classes": CLASSES}
NAME_ONLY = {"predicted": "intent", "classes": CLASSES}
TOP_ONE = NAME_ONLY | {"confidence": "confidence"}
NO_LABELS = {"monthly_budget": 0}


def ranked(frame, k):
    rows = [
        [{"name": CLASSES[at], "score": float(row[at])} for at in np.argsort(-row)[:k]]
        for row in frame[COLUMNS].to_numpy()
    ]
    return frame.drop(columns=COLUMNS).assign(ranking=rows)


def with_blanks(frame, k):
    return frame.assign(**frame[COLUMNS].where(frame[COLUMNS].rank(axis=1, ascending=False) <= k))


def top_one(frame):
    table = frame[COLUMNS].to_numpy()
    return frame.drop(columns=COLUMNS).assign(
        intent=np.take(CLASSES, table.argmax(1)), confidence=table.max(1)
    )


def name_only(frame):
    return top_one(frame).drop(columns="confidence")


def muddled(rng, rows, novel=0.0, **names):
    """A model whose second class is the true one on a fifth of the rows."""
    frame = traffic(rng, rows, novel, **names)
    second = np.take(CLASSES, np.argsort(-frame[COLUMNS].to_numpy())[:, 1])
    return frame.assign(
        label=frame["label"].mask((rng.random(rows) < 0.2) & (frame["label"] != "crypto"), second)
    )


def one_night(path, columns, anchors, pool, **sections):
    site = Site(path, data={"columns": columns}, labeling=NO_LABELS, **sections)
    site.write_anchors(1, anchors)
    site.write_pool(1, pool)
    return site


def coverage(site, number):
    rows = site.predictions(number)
    truth = rows["id"].map(site.truth[number])
    return np.mean(
        [
            label in found
            for label, found in zip(truth, rows["prediction_set"], strict=True)
            if label != "crypto"
        ]
    )


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    rng = np.random.default_rng(0)
    anchors, pool = muddled(rng, 400, prefix="anchor"), muddled(rng, 800, 0.3)
    return anchors, pool, one_night(tmp_path_factory.mktemp("full"), {}, anchors, pool).run(1)


@pytest.mark.parametrize(
    ("columns", "cut", "largest_set"),
    [
        (TOP_K, lambda frame: ranked(frame, 2), 2),
        ({"top_k": True, "classes": CLASSES}, lambda frame: with_blanks(frame, 2), 2),
        (TOP_ONE, top_one, 5),
    ],
)
def test_the_bounds_are_the_full_tables_and_the_sets_cover(tmp_path, night, columns, cut, largest_set):
    anchors, pool, full = night
    site = one_night(tmp_path, columns, cut(anchors), cut(pool))
    record = site.run(1)
    assert record["novel_mass"]["label_free"] == pytest.approx(full["novel_mass"]["label_free"])
    assert (record["verdict"], record["doubted"], record["warnings"]) == ("breach", [], [])
    assert max(map(int, record["conformal"]["set_sizes"])) == largest_set
    assert coverage(site, 1) > 0.86


def test_anchors_with_more_classes_are_cut_to_the_pools(tmp_path, night):
    site = one_night(tmp_path, TOP_K, ranked(night[0], 3), ranked(night[1], 1))
    assert site.run(1)["conformal"]["quantile"] == 1
    assert coverage(site, 1) == 1


@pytest.mark.parametrize("sets", ["lac", "aps"])
def test_sampled_rows_calibrate_a_shorter_log(tmp_path, sets):
    site, rng = Site(tmp_path, data={"columns": TOP_K}, conformal={"sets": sets}), np.random.default_rng(1)
    site.write_pool(1, ranked(muddled(rng, 300), 2 if sets == "lac" else 1))
    site.run(1)
    site.answer_all()
    site.command("labels")
    site.write_pool(2, ranked(muddled(rng, 300), 1))
    assert site.run(2)["rows"]["calibration"] > 50
    assert coverage(site, 2) > 0.9


@pytest.mark.parametrize(("novel", "verdict"), [(0, "ok"), (0.3, "breach")])
def test_names_alone_give_a_verdict_from_labels(tmp_path, novel, verdict):
    site = Site(tmp_path, data={"columns": NAME_ONLY, "show": ["text"]})
    site.write_pool(1, name_only(muddled(np.random.default_rng(2), 600, novel)))
    site.run(1)
    site.answer_all()
    site.write_pool(2, name_only(muddled(np.random.default_rng(3), 600, novel)))
    record = site.run(2)
    assert (record["verdict"], record["conformal"]["novel"]) == (verdict, 0)
    assert set(record["novel_mass"]["label_free"].values()) == {0}
    assert [warning[:25] for warning in record["warnings"]] == ["The log has no confidence"]

    site.write_pool(1, name_only(muddled(np.random.default_rng(4), 600)))
    record = site.run(1)
    assert record["novel_mass"]["labeled"] is None
    assert "ids no longer name the rows" in record["warnings"][-1]


def test_names_alone_prove_nothing_by_copied_or_repeated_anchors(tmp_path):
    site = Site(tmp_path, "random", sure=False, data={"columns": NAME_ONLY}, labeling=NO_LABELS)
    rng = np.random.default_rng(5)
    fixed, fresh, copied = (name_only(muddled(rng, rows, prefix="anchor")) for rows in (40, 40, 200))
    for number, anchors in enumerate([fixed, fresh, fixed, copied.assign(label=copied["intent"])], 1):
        site.write_anchors(number, anchors)
        site.write_pool(number, name_only(muddled(rng, 400)))
    assert site.run(3)["rows"] | {"anchors": 0, "calibration": 80} == site.show(3)["rows"]
    record = site.run(4)
    assert [check["name"] for check in record["checks"] if not check["passed"]] == [PREDICTION_CHECK]
    assert record["verdict"] == "undecided"


@pytest.mark.parametrize(
    ("columns", "spoil", "cause"),
    [
        (TOP_ONE | {"classes": CLASSES[1:]}, top_one, "the model's list lacks, such as 'billing'"),
        (TOP_ONE, lambda frame: top_one(frame).eval("confidence = confidence * 100"), "percentages"),
        (TOP_ONE, lambda frame: top_one(frame).assign(confidence=np.nan), "no probability"),
        (TOP_ONE, name_only, "data.columns.confidence"),
        ({"probabilities": "ranking", "top_k": True}, lambda frame: ranked(frame, 2), "data.columns.classes"),
        (TOP_K, lambda frame: frame.assign(ranking=[[0.6, 0.3]] * len(frame)), "data.columns.class_names"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(tmp_path, night, columns, spoil, cause):
    result = one_night(tmp_path, columns, spoil(night[0][:20]), spoil(night[1][:50])).try_run(1)
    assert result.status == 2
    assert cause in result.err


def test_a_new_setting_scans_the_windows_nights_again(tmp_path, night):
    site = one_night(tmp_path, NAME_ONLY, top_one(night[0]), top_one(night[1]))
    assert site.run(1)["verdict"] == "undecided"
    site.configure(data={"columns": TOP_ONE})
    site.write_pool(2, top_one(night[1][:100]))
    site.run(2)
    assert Store.open(site.folder).record(day(1)).verdict == "breach"


@pytest.mark.parametrize(
    ("cut", "settings"),
    [
        (lambda frame: ranked(frame, 3), TOP_K),
        (lambda frame: with_blanks(frame, 2), {"top_k": True}),
        (top_one, TOP_ONE),
        (name_only, NAME_ONLY),
    ],
)
def test_init_recognises_the_log_and_asks_for_the_classes(tmp_path, night, cut, settings):
    pool, anchors = tmp_path / "pool.jsonl", tmp_path / "anchors.jsonl"
    cut(night[0][:40]).to_json(anchors, orient="records", lines=True)
    cut(night[1][:80]).drop(columns="label").to_json(pool, orient="records", lines=True)
    result = cppol(
        "init", tmp_path / "m", "--from", pool, "--anchors", anchors, "--anchor-sampling", "random"
    )
    assert result.status == 2
    assert "data.columns.classes" in result.err
    config = tomlkit.parse((path := tmp_path / "m" / "cppol.toml").read_text())
    config["data"]["columns"]["classes"] = CLASSES
    assert dict(config["data"]["columns"]).items() >= settings.items()
    path.write_text(tomlkit.dumps(config))
    assert "80 rows" in cppol("check", tmp_path / "m").out


def test_a_spreadsheets_top_classes_read_like_a_clean_file(tmp_path, night):
    pool = top_one(night[1][:100]).astype({"confidence": float}).round(4)
    site = one_night(tmp_path, TOP_ONE, pool[["id", "label"]][:30], pool)
    site.run(1)
    clean = site.predictions(1)
    site.folder.delete(f"pools/{day(1)}/pool.parquet")
    typed = (
        pool.assign(intent=pool["intent"].str.title() + " ").drop(columns="label").rename(columns=str.upper)
    )
    site.folder.write(
        f"pools/{day(1)}/pool.csv", typed.to_csv(sep=";", decimal=",", index=False).encode("utf-8-sig")
    )
    site.command("backfill", "--from", day(1), "--to", day(1), "--direct", "--redo")
    pd.testing.assert_frame_equal(site.predictions(1), clean)
