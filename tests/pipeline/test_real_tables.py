"""Whole nights on public tables of real model outputs."""

import math

import numpy as np
import pytest

from tests.monitors import Site
from tests.real_data import draw, real_file, real_table


def sample(table, rows, novel, rng, prefix):
    frame = table.iloc[draw(table, rows, novel, rng)].drop(columns="is_novel").reset_index(drop=True)
    return frame.assign(id=[f"{prefix}{row}" for row in range(rows)])


def add_day(site, number, table, anchors, pool, novel, seed=0):
    rng = np.random.default_rng([seed, number])
    random = site.settings["data"]["anchor_sampling"] == "random"
    frames = sample(table, anchors, novel if random else 0, rng, "a"), sample(table, pool, novel, rng, "p")
    if anchors:
        site.write_anchors(number, frames[0])
    site.write_pool(number, frames[1])
    return frames


def truth(pool):
    probabilities = pool.filter(regex="^p_")
    novel = ~("p_" + pool["label"].astype(str)).isin(probabilities.columns)
    return novel.mean(), (probabilities.idxmax(axis=1) == "p_" + pool["label"].astype(str)).mean()


def holds(interval, value):
    return interval["lower"] <= value <= interval["upper"]


def test_twelve_percent_of_clinc150_is_a_breach_with_the_sets_of_a_naive_implementation(tmp_path):
    site = Site(tmp_path, "random", estimates={"segment": "domain"})
    anchors, pool = add_day(site, 1, real_table("clinc150"), 4000, 20_000, 0.12)
    record = site.run(1)
    novel, accuracy = truth(pool)
    assert record["verdict"] == "breach"
    assert 0.07 <= record["novel_mass"]["label_free"]["exact"] <= novel
    assert holds(record["novel_mass"]["labeled"], novel)
    assert holds(record["estimates"]["accuracy"], accuracy)
    assert len(record["estimates"]["segments"]) == pool["domain"].nunique()
    assert [request["purpose"] for request in record["requests"]] == ["discovery"]

    names = [column[2:] for column in pool if column.startswith("p_")]
    known = [row for row in anchors.to_dict("records") if row["label"] in names]
    values = sorted(1 - float(row[f"p_{row['label']}"]) for row in known)
    quantile = values[math.ceil((len(values) + 1) * 9 / 10) - 1]
    assert record["conformal"]["quantile"] == quantile
    scores = [1 - max(float(row[f"p_{name}"]) for name in names) for row in known]
    stored = site.predictions(1).set_index("id")
    for row in pool.iloc[::20].to_dict("records"):
        top = max(names, key=lambda name: row[f"p_{name}"])
        score = 1 - float(row[f"p_{top}"])
        members, decision = {name for name in names if 1 - float(row[f"p_{name}"]) <= quantile}, "known"
        if not members:
            is_novel = score > record["conformal"]["novelty_threshold"]
            members, decision = (set(), "novel") if is_novel else ({top}, "fallback")
        found = stored.loc[row["id"]]
        assert (set(found["prediction_set"]), found["decision"], found["score"]) == (members, decision, score)
        assert found["p_value"] == (1 + sum(other >= score for other in scores)) / (len(scores) + 1)

    sets, is_known = stored.loc[pool["id"], "prediction_set"], pool["label"].isin(names)
    covered = [
        label in s if k else not len(s) for label, s, k in zip(pool["label"], sets, is_known, strict=True)
    ]
    assert holds(record["estimates"]["coverage"], np.mean(covered))
    false_novel = ((stored.loc[pool["id"], "decision"] == "novel").to_numpy() & is_known).sum()
    assert false_novel <= record["conformal"]["false_novel"] < record["conformal"]["novel"]


@pytest.mark.parametrize(("novel", "verdict"), [(0.0, "ok"), (0.12, "breach")])
def test_one_sheet_of_400_rows_settles_banking77(tmp_path, novel, verdict):
    site, table = (
        Site(tmp_path, data={"show": ["text"]}, labeling={"max_per_request": 400}),
        real_table("banking77"),
    )
    _, pool = add_day(site, 1, table, 3000, 10_000, novel)
    add_day(site, 2, table, 0, 10_000, novel)
    assert site.run(1)["novel_mass"]["labeled"] is None
    site.run(2)
    audit = site.requests("audit")[0]
    assert audit["rows"] <= 400
    site.answer(audit)
    site.command("labels")
    record = site.show(1)
    assert (record["verdict"], record["rules"]["novel_mass"]["basis"]) == (verdict, "labels")
    assert holds(record["novel_mass"]["labeled"], truth(pool)[0])


def test_another_model_on_the_same_classes_is_not_novelty(tmp_path):
    site = Site(tmp_path)
    add_day(site, 1, real_table("banking77").assign(model="minilm"), 3000, 5000, 0)
    add_day(site, 2, real_table("banking77_tfidf").assign(model="tfidf"), 0, 5000, 0)
    add_day(site, 3, real_table("banking77_tfidf").assign(model="tfidf"), 1000, 5000, 0)
    _, second, third = (site.run(number) for number in (1, 2, 3))
    assert (second["verdict"], second["rows"]["calibration"]) == ("undecided", 0)
    assert "no anchors" in second["reason"]
    assert (third["rows"]["calibration"], third["novel_mass"]["epoch_start"]) == (1000, "2026-03-02")
    assert max(third["novel_mass"]["label_free"].values()) < 0.01


def test_probabilities_above_one_in_a_file_sorted_by_label(tmp_path):
    site, table = Site(tmp_path, "random"), real_table("cleanlab_imdb").drop(columns="is_novel")
    site.write_anchors(
        1, table.iloc[np.sort(np.random.default_rng(0).choice(len(table), 2000, replace=False))]
    )
    site.write_pool(1, table)
    record = site.run(1)
    assert (record["verdict"], record["rows"]["rejected"]) == ("ok", 0)
    assert holds(record["estimates"]["accuracy"], truth(table)[1])


def test_the_adaptive_score_proves_more_within_a_night(tmp_path):
    table = real_table("clinc150").assign(
        embedding=list(np.load(real_file("clinc150_emb.npy")).astype(np.float32))
    )
    rng, new = np.random.default_rng(0), sorted(set(table["label"][table["is_novel"]]) - {"oos"})[:3]
    known, novel = (
        rng.permutation(np.flatnonzero(~table["is_novel"])),
        np.flatnonzero(table["label"].isin(new)),
    )
    table, found = table.drop(columns="is_novel"), {}
    for name, score in {"plain": {}, "adaptive": {"embedding": "embedding"}}.items():
        site = Site(tmp_path / name, score=score)
        site.write_anchors(1, table.iloc[known[:3000]])
        site.write_pool(1, table.iloc[[*known[3000:8700], *novel[:300]]])
        found[name] = site.run(1)["novel_mass"]["label_free"]
    assert found["plain"]["exact"] < found["adaptive"]["exact"] <= 0.05
    assert (found["adaptive"]["dkw"], found["adaptive"]["sequential"]) == (None, None)
