"""What a night makes of odd, bad and partial input."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cppol.records.row_keys import id_keys
from cppol.scan import jobs as scan
from cppol.scan import key_slices
from cppol.store.store import Store
from tests.inputs.forms import write_night
from tests.monitors import CLASSES, Site, day, traffic

COLUMNS = [f"p_{name}" for name in CLASSES]


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def with_nan(frame, rows):
    return frame.assign(p_login=frame["p_login"].mask(frame.index < rows))


SPOILT = {
    "empty": (lambda frame: frame[:0], "empty"),
    "no id column": (lambda frame: frame.drop(columns="id"), "id"),
    "NaN": (lambda frame: with_nan(frame, len(frame) // 2), "p_login"),
    "logits": (lambda frame: frame.assign(**np.log(frame[COLUMNS])), "logits"),
    "duplicate ids": (
        lambda frame: pd.concat([frame, frame[:1].assign(id=frame["id"].iloc[1])]),
        "duplicate ids",
    ),
    "a lost class": (lambda frame: frame.drop(columns="p_refund"), "missing"),
}


FAULTS = [(role, fault) for role in ("pool", "anchors") for fault in (*SPOILT, "cut off", "twice")]


@pytest.fixture(scope="module")
def before_night_two(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("one-night"), labeling={"monthly_budget": 0})
    site.add_day(1, anchors=50, pool=100)
    site.run(1)
    site.add_day(2, anchors=200, pool=500)
    return site.location


@pytest.mark.parametrize(("role", "fault"), [case for case in FAULTS if case != ("anchors", "empty")])
def test_bad_input_exits_2_and_stores_only_the_failure(tmp_path, before_night_two, rng, role, fault):
    site = Site(shutil.copytree(before_night_two, tmp_path / "copy"), labeling={"monthly_budget": 0})
    write = site.write_pool if role == "pool" else site.write_anchors
    path, cause = f"{role.replace('pool', 'pools')}/{day(2)}/{role}.parquet", "cut off"
    if fault == "cut off":
        site.folder.write(path, site.folder.read(path)[:-200])
    elif fault == "twice":
        site.folder.write(path.replace(".parquet", "-copy.parquet"), site.folder.read(path))
        cause = "duplicate ids"
    else:
        spoil, cause = SPOILT[fault]
        write(2, spoil(traffic(rng, 500)))
    files, old = site.files(), Store.open(site.folder).manifest
    result, new = site.try_run(2), Store.open(site.folder).manifest
    assert (result.status, result.out, list(new.failures)) == (2, "", [day(2)])
    assert new.but(failures={}, commit=old.commit, stamp=old.stamp) == old
    changed = {name for name, _ in files.items() ^ site.files().items()}
    assert {name for name in changed if not name.startswith("results/manifests/")} <= {"report.html"}
    assert path in result.err
    assert cause in result.err


def test_an_empty_file_of_anchors_is_ordinary(tmp_path, rng):
    site = Site(tmp_path)
    site.add_day(1)
    site.write_anchors(1, traffic(rng, 10)[:0])
    assert site.run(1)["rows"]["calibration"] == 0


def test_a_missing_pool_and_a_misspelt_key_name_their_remedy(tmp_path):
    site = Site(tmp_path)
    site.add_day(1, anchors=0, pool=10)
    missing = site.try_run(2)
    assert missing.status == 2
    assert "pools/2026-03-02/*" in missing.err
    assert "the newest pool is of 2026-03-01" in missing.err
    site.configure(policy={"max_novel_mas": 0.1})
    misspelt = site.try_run(1)
    assert (misspelt.status, site.files("results/nights/")) == (2, {})
    assert "max_novel_mass" in misspelt.err


def test_a_class_column_missing_from_one_pool_file(tmp_path, rng):
    site = Site(tmp_path)
    site.add_day(1)
    site.write_pool(1, traffic(rng, 50, prefix="late").drop(columns="p_refund"), "late")
    result = site.try_run(1)
    assert result.status == 2
    assert "late.parquet is missing the probability column of 'refund'" in result.err


def test_bad_anchors_of_an_earlier_day_do_not_stop_tonight(tmp_path):
    site = Site(tmp_path)
    site.add_day(2, anchors=100)
    site.folder.write(f"anchors/{day(1)}/anchors.parquet", b"PAR1 cut off")
    record = site.run(2)
    assert record["rows"]["calibration"] == 100
    assert "The anchors of 2026-03-01 do not calibrate" in record["warnings"][0]


def test_rejected_rows_count_at_their_worst_case_up_to_the_limit(tmp_path, rng):
    anchors, pool, found = traffic(rng, 1000, 0.1), traffic(rng, 9000, 0.1), {}
    for name, frame in {
        "without": pool[10:],
        "with": with_nan(pool, 10),
        "too many": with_nan(pool, 11),
    }.items():
        site = Site(tmp_path / name, "random")
        site.write_anchors(1, anchors)
        site.write_pool(1, frame)
        found[name] = site.try_run(1, "--json")
    clean, record = json.loads(found["without"].out), json.loads(found["with"].out)
    assert (record["rows"]["rejected"], record["rows"]["pool"], record["rejected"][0]["rows"]) == (
        10,
        8990,
        10,
    )
    seen, before, after = 8990 / 9000, clean["novel_mass"], record["novel_mass"]
    assert after["label_free"] == pytest.approx(
        {name: bound * seen for name, bound in before["label_free"].items()}
    )
    assert after["labeled"]["lower"] < before["labeled"]["lower"]
    assert after["labeled"]["upper"] > before["labeled"]["upper"]
    assert found["too many"].status == 2
    assert "data.max_rejected" in found["too many"].err


def test_an_unreadable_anchor_is_a_gap(tmp_path, rng):
    site = Site(tmp_path, "random")
    site.add_day(1, anchors=0)
    site.write_anchors(1, with_nan(traffic(rng, 500), 2))
    record = site.run(1)
    assert (record["rows"]["rejected_anchors"], record["rows"]["calibration"]) == (2, 498)
    assert record["novel_mass"]["labeled"]["gaps"] == 2


def test_anchors_with_only_id_and_label_take_the_pools_probabilities(tmp_path, rng):
    site, pool = Site(tmp_path / "bare", "random"), traffic(rng, 4000, 0.2)
    site.write_pool(1, pool)
    site.write_anchors(1, pool[:800][["id", "label"]])
    apart = Site(tmp_path / "apart", "random")
    apart.write_pool(1, pool[800:])
    apart.write_anchors(1, pool[:800])
    record, expected = site.run(1), apart.run(1)
    assert (record["rows"]["pool"], record["conformal"]["quantile"]) == (
        4000,
        expected["conformal"]["quantile"],
    )
    assert record["novel_mass"]["label_free"]["exact"] == pytest.approx(
        0.8 * expected["novel_mass"]["label_free"]["exact"]
    )
    labeled = record["novel_mass"]["labeled"]
    assert labeled["lower"] < (pool["label"] == "crypto").mean() < labeled["upper"]

    site.add_day(2, anchors=0)
    with_the_old_pool = site.run(2)
    site.folder.delete(f"pools/{day(1)}/pool.parquet")
    assert site.run(2) == with_the_old_pool
    assert with_the_old_pool["rows"]["calibration"] == record["rows"]["calibration"]


def test_anchor_ids_that_are_not_in_the_pool(tmp_path):
    site = Site(tmp_path, "random")
    site.add_day(1, anchors=0)
    site.write_anchors(1, pd.DataFrame({"id": [f"other{n}" for n in range(50)], "label": "login"}))
    result = site.try_run(1)
    assert result.status == 2
    assert "no usable row of that day's pool has this id" in result.err


def test_a_float32_pool_row_equal_to_the_anchor_that_set_the_quantile_is_covered(tmp_path, rng):
    site, anchors = Site(tmp_path), traffic(rng, 99)
    site.folder.write(f"anchors/{day(1)}/a.csv", anchors.to_csv(index=False).encode())
    site.write_pool(1, anchors)
    site.run(1)
    stored = site.predictions(1)
    inside = [
        label in members for label, members in zip(anchors["label"], stored["prediction_set"], strict=True)
    ]
    assert (np.array(inside) & (stored["decision"] == "known")).sum() == 90


def test_mostly_novel_anchors_warn_that_the_names_may_not_match(tmp_path, rng):
    site, anchors = Site(tmp_path, "random"), traffic(rng, 200)
    site.add_day(1, anchors=0)
    site.write_anchors(1, anchors.assign(label="x" + anchors["label"].str[::-1]))
    assert "none of the model's classes" in site.try_run(1).err
    site.write_anchors(1, anchors.assign(label=anchors["label"].mask(anchors.index < 140, "crypto")))
    assert "match" in site.run(1)["warnings"][0]
    assert any(path.endswith("expectations.json") for path in site.files("results/nights"))


@pytest.fixture(scope="module")
def clean_night(tmp_path_factory):
    rng = np.random.default_rng(3)
    site, anchors, pool = (
        Site(tmp_path_factory.mktemp("clean"), "random"),
        traffic(rng, 150, 0.05),
        traffic(rng, 400, 0.05),
    )
    site.write_anchors(1, anchors)
    site.write_pool(1, pool)
    return anchors, pool.drop(columns="label"), site.run(1)


@pytest.mark.parametrize("seed", range(16))
def test_a_night_in_a_random_form_gives_the_clean_record(tmp_path, clean_night, seed):
    anchors, pool, expected = clean_night
    site = Site(
        tmp_path, "random", **write_night(tmp_path, day(1), anchors, pool, np.random.default_rng(seed))
    )
    site.configure(data={"calibration_days": 1})  # a table with timestamps has other days' anchors too
    record = site.run(1)
    other_days = record["rows"]["left_out"].pop("other_night", 0)
    assert record | {"rows": record["rows"] | {"read": record["rows"]["read"] - other_days}} == expected


def test_small_groups_and_slices_give_the_same_night(tmp_path, clean_night, monkeypatch):
    anchors, pool, expected = clean_night
    monkeypatch.setattr(scan, "_GROUP_BYTES", 1)
    monkeypatch.setattr(key_slices, "KEYS_AT_ONCE", 70)
    site = Site(tmp_path, "random")
    site.write_anchors(1, anchors)
    for part in range(5):
        site.write_pool(1, pool[part::5].assign(label=""), f"part{part}")
    assert site.run(1) == expected
    site.write_pool(1, pool[7:8].assign(label=""), "again")
    assert "again.parquet and pools/2026-03-01/part2.parquet: duplicate ids" in site.try_run(1).err


def test_ids_whose_keys_collide_are_not_duplicates(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "id_keys", lambda ids: np.zeros(len(ids), np.uint64))
    site = Site(tmp_path)
    site.add_day(1, pool=100)
    assert site.run(1)["rows"]["pool"] == 100


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(max_size=30), max_size=20, unique=True), st.integers(0, 5))
def test_an_ids_key_depends_on_that_id_alone(ids, skip):
    keys = id_keys(pa.array(ids, pa.string())[skip:]).tolist()
    assert keys == [id_keys(pa.array([one]))[0] for one in ids[skip:]]
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize("width", [1, 7, 8, 9, 16, 36])
def test_ids_of_one_length_keep_their_keys_beside_a_longer_id(width):
    ids = [f"{number * 7**40:0{width}d}"[-width:] for number in range(10)]
    mixed = id_keys(pa.array([*ids, "x" * 50]))
    assert id_keys(pa.array(ids)[2:]).tolist() == mixed[2:-1].tolist()


def timestamped(rng, rows, number, **options):
    return traffic(rng, rows, prefix=f"day{number}-", **options).assign(at=f"{day(number)} 12:00")


def one_table(folder, anchors, pool):
    site = Site(folder, "random", data={"anchors": "a.csv", "pools": "p.csv", "columns": {"timestamp": "at"}})
    site.folder.write("a.csv", anchors.to_csv(index=False).encode())
    site.folder.write("p.csv", pool.drop(columns="label").to_csv(index=False).encode())
    return site


def test_one_table_that_spans_a_change_of_classes(tmp_path, rng):
    table = pd.concat([timestamped(rng, 300, 1), timestamped(rng, 200, 2, classes=[*CLASSES, "crypto"])])
    site = one_table(tmp_path, table, table)
    found = [(record["model"]["classes"], record["rows"]["calibration"]) for record in map(site.run, (1, 2))]
    assert found == [(5, 300), (6, 200)]
    assert "no pool for 2026-03-03" in site.try_run(3).err


def test_one_list_of_labels_beside_one_table_of_predictions(tmp_path, rng):
    table = pd.concat([timestamped(rng, 300, 1), timestamped(rng, 200, 2)])
    record = one_table(tmp_path / "unique", table[::5][["id", "label"]], table).run(2)
    counts = {"read": 500, "pool": 200, "anchors": 40, "calibration": 100, "left_out": {"other_night": 300}}
    assert record["rows"] == counts | {"rejected": 0, "rejected_anchors": 0, "other_model": 0}
    assert record["warnings"] == []
    table["id"] = table["id"].str[5:]
    result = one_table(tmp_path / "reused", table[:50][["id", "label"]], table).try_run(2)
    assert (result.status, "several days' pools" in result.err) == (2, True)


def test_skipping_the_hard_anchors_does_not_make_a_clean_pool_look_novel(tmp_path, rng):
    site, anchors = Site(tmp_path), traffic(rng, 3000)
    hard = anchors[COLUMNS].max(axis=1).rank(pct=True) <= 0.1
    site.write_anchors(1, anchors.assign(label=anchors["label"].mask(hard, "?")))
    site.write_pool(1, traffic(rng, 10_000))
    record = site.run(1)
    assert record["rows"]["calibration"] == 2700
    assert max(record["novel_mass"]["label_free"].values()) < 0.01


def test_anchors_that_come_again_each_day_count_once(tmp_path, rng):
    site, anchors = Site(tmp_path, "random"), traffic(rng, 600)
    for number, rows in enumerate([500, 500, 600], 1):
        site.add_day(number, anchors=0, pool=300)
        site.write_anchors(number, anchors[:rows])
    fixed, growing = site.run(2), site.run(3)
    assert (fixed["rows"]["calibration"], fixed["novel_mass"]["labeled"]) == (500, None)
    assert (growing["rows"]["calibration"], growing["novel_mass"]["labeled"]["labels"]) == (600, 100)
    assert "stood among an earlier day's too" in fixed["warnings"][0]


def test_tied_rows_under_ids_numbered_afresh_are_not_repeats(tmp_path, rng):
    site = Site(tmp_path)
    for number in (1, 2):
        site.add_day(number, anchors=0, pool=50)
        site.write_anchors(number, traffic(rng, 100).assign(**dict.fromkeys(COLUMNS, 0.2)))
    assert site.run(2)["rows"]["calibration"] == 200


def test_a_change_of_precision_starts_a_new_epoch(tmp_path, rng):
    site = Site(tmp_path, data={"vouch": ["labels agree with the model better than chance"]})
    tied = traffic(rng, 1000).assign(**dict(zip(COLUMNS, [0.7, 0.1, 0.1, 0.05, 0.05], strict=True)))
    site.write_anchors(1, tied)
    site.write_pool(1, tied)
    site.write_pool(2, tied.astype(dict.fromkeys(COLUMNS, "float32")).assign(id="next" + tied["id"]))
    assert [site.run(number)["novel_mass"]["label_free"]["sequential"] for number in (1, 2)] == [0, 0]


def test_one_undated_file_of_random_anchors_is_the_sample_of_one_night_only(tmp_path, rng):
    site = Site(tmp_path, "random", data={"anchors": "labeled.parquet"})
    site.folder.write("labeled.parquet", traffic(rng, 600).to_parquet())
    site.add_day(1, anchors=0)
    site.add_day(2, novel=0.3, anchors=0)
    first, second = site.run(1), site.run(2)
    assert (first["verdict"], second["verdict"]) == ("ok", "breach")
    assert (second["novel_mass"]["labeled"], second["rows"]["calibration"]) == (None, 600)
