"""From a breach to enough examples, through the commands."""

import json
import shutil
from collections import Counter
from copy import copy
from dataclasses import replace

import numpy as np
import pytest

from cppol.pipeline.monitor import open_monitor
from cppol.records.split import held_out
from cppol.store.folders import open_folder
from cppol.topics import view
from cppol.topics.likeness import likeness
from cppol.views.notices.announce import of_verdicts
from tests.monitors import CLASSES, cppol, day
from tests.topics.simulated import NEW, WORDS, messages, site_with_topics, topics_of


def copied(site, folder):
    shutil.copytree(site.location, folder, dirs_exist_ok=True)
    other = copy(site)
    other.location, other.folder, other.settings = str(folder), open_folder(str(folder)), dict(site.settings)
    return other


@pytest.fixture(scope="module")
def breached(tmp_path_factory):
    site = site_with_topics(tmp_path_factory.mktemp("breached"), labeling={"max_per_request": 120})
    assert site.run(1)["verdict"] == "breach"
    return site


@pytest.fixture(scope="module")
def labeled(breached, tmp_path_factory):
    site = copied(breached, tmp_path_factory.mktemp("labeled"))
    site.answer_all()
    site.command("labels")
    return site


def true_labels(site, topics):
    return [Counter(site.truth[1][name] for name in one["examples"]).most_common(1)[0][0] for one in topics]


def test_before_labels_topics_are_hints_and_the_discovery_sheet_covers_them(breached):
    topics = topics_of(breached)
    assert set(true_labels(breached, topics)) == set(NEW)
    assert {(one["name"], one["share"], one["status"]) for one in topics} == {(None, None, "hint")}
    for one, label in zip(topics, true_labels(breached, topics), strict=True):
        assert len(one["examples"]) >= 5
        assert one["keywords"][0] in WORDS[label]
    first = breached.filled(breached.requests("discovery")[0])["label"][: len(topics)]
    assert set(first) == set(NEW)
    assert "nothing to gather" in breached.command("gather").out


def test_a_notice_names_the_command_and_quotes_text_only_if_asked(breached, tmp_path):
    site, bodies = copied(breached, tmp_path), []
    for keywords in (False, True):
        site.configure(notify={"keywords": keywords})
        monitor = open_monitor(site.location)
        bodies.append(of_verdicts(monitor.store.but(announced_verdict=None), monitor.config)[1][0].body)
    quoted = [[word for word in WORDS["crypto"].split() if word in body] for body in bodies]
    assert (quoted[0], bool(quoted[1])) == ([], True)
    assert "groups of unfamiliar rows are taken for" in bodies[0]
    assert "`cppol topics DIR`" in bodies[0]


def test_labels_give_names_and_shares(labeled):
    topics, true = topics_of(labeled), Counter(labeled.truth[1].values())
    assert [one["name"] for one in topics] == true_labels(labeled, topics)
    assert ({one["name"] for one in topics}, topics[0]["rows"] >= topics[1]["rows"]) == (set(NEW), True)
    for one in topics:
        assert 0.01 < one["share"]["lower"] < true[one["name"]] / 1500 < one["share"]["upper"] < 0.25
        assert one["first_seen"] == str(day(1))
        assert {absorber["name"] for absorber in one["absorbed_by"]} <= set(CLASSES)
    first, second = sorted(topics, key=lambda one: (-one["labels"], one["name"]))
    assert f"such as {first['name']}, {second['name']}." in labeled.show(1)["next_action"]
    assert ". crypto: " in labeled.command("topics").out


def test_gathering_reaches_its_aim_within_the_budget_and_changes_no_figure(labeled, tmp_path):
    site = copied(labeled, tmp_path)
    before, spent = (site.show(1), topics_of(site)), sum(one["charged"] for one in site.requests())
    site.configure(labeling={"monthly_budget": spent + 10})
    site.command("gather", "--examples", 60)
    assert "is still open" in site.command("gather", "--examples", 60).out
    (first,) = site.requests("gather")
    assert (first["charged"], set(site.filled(first)["label"])) == (10, set(NEW))
    assert b'"travel"' in site.folder.read(first["sheet"].replace(".csv", ".html"))
    site.answer(first)
    assert "budget of" in site.command("gather", "--examples", 60).out
    site.configure(labeling={"monthly_budget": 5000})
    site.command("gather", "--examples", 60)
    site.answer_all()
    assert "There are enough" in site.command("gather", "--examples", 60).out

    after = site.show(1), topics_of(site)
    assert after[0] | {"requests": [], "next_action": ""} == before[0] | {"requests": [], "next_action": ""}
    assert [one["share"] for one in after[1]] == [one["share"] for one in before[1]]
    assert all(60 <= one["labels"] < 75 for one in after[1])
    site.write_pool(2, messages(np.random.default_rng(2), 200))
    other = copied(labeled, tmp_path / "other")
    other.write_pool(2, messages(np.random.default_rng(2), 200))
    mine, theirs = site.run(2), other.run(2)
    assert [mine[key] == theirs[key] for key in ("rows", "rules", "conformal")] == [True] * 3


def with_strays(frame):
    """One row in 25 is of one of 40 rare topics."""
    rng, stray = np.random.default_rng(3), frame["id"].str.startswith("row") & (frame.index % 25 == 0)
    names = ["".join(rng.choice(list("bcdfghklmnpqrstvwxz"), 9)) for _ in range(40)]
    frame.loc[stray, "label"] = np.resize(names, stray.sum())
    return frame


def test_gathering_takes_the_topics_that_matter_and_stops_and_says_what_it_left(tmp_path):
    site = site_with_topics(tmp_path, 3000, change=with_strays)
    site.run(1)
    for _ in range(3):
        site.answer_all()
        said = site.command("gather", "--examples", 80).out
    store = open_monitor(site.location).store
    aims = {aim for one in store.manifest.requests for aim in store.body(one).aims}
    assert (aims, "There are enough" in said) == (set(NEW), True)
    strays = [one["name"] for one in topics_of(site) if one["name"] not in (None, *NEW)]
    assert (f"Left {len(strays)} topics" in said, len(strays) > 3) == (True, True)
    assert "Have the team" in site.command("gather", "--topic", strays[0]).out


def test_a_topic_gets_four_sheets_at_most_unless_it_is_asked_for(labeled, tmp_path):
    site = copied(labeled, tmp_path)
    site.configure(labeling={"max_per_request": 6})
    for _ in range(5):
        site.answer_all()
        said = site.command("gather", "--examples", 100).out
    assert (len(site.requests("gather")), "it has had 4 sheets" in said) == (4, True)
    assert "Have the team" in site.command("gather", "--examples", 100, "--topic", "crypto").out


def test_what_matters_follows_the_limit(labeled, tmp_path):
    site, shares = copied(labeled, tmp_path), {t["name"]: t["share"]["estimate"] for t in topics_of(labeled)}
    site.configure(policy={"max_novel_mass": 0.9})
    assert "no topic is large enough" in site.command("gather", "--examples", 60).out
    site.configure(policy={"max_novel_mass": 5 * np.mean(list(shares.values()))})
    said = site.command("gather", "--examples", 60).out
    assert f"of traffic: {min(shares, key=shares.get)}." in said
    assert set(site.filled(site.requests("gather")[0])["label"]) == {max(shares, key=shares.get)}


def test_quiet_nights_do_not_dilute_a_topic_whose_own_night_proved_the_breach(tmp_path):
    site, rng = site_with_topics(tmp_path, new={}), np.random.default_rng(1)
    for number in range(1, 6):
        site.write_pool(
            number, messages(rng, 1500, {"crypto": 0.3 * (number == 5) + 0.001}, prefix=f"{number}-")
        )
        site.run(number)
        site.answer_all()
    site.command("labels")
    assert topics_of(site)[0]["share"]["estimate"] > 0.2


def test_a_topic_that_yields_nothing_is_given_up_unless_it_is_asked_for(labeled, tmp_path):
    site = copied(labeled, tmp_path)
    site.command("gather", "--examples", 80, "--topic", "Travel")
    site.hand_in(site.filled(site.requests("gather")[0]).assign(label="billing"))
    assert "only 0 of its last" in site.command("gather", "--examples", 80).out
    refused = cppol("gather", site.location, "--topic", "weather")
    assert (refused.status, "'weather'" in refused.err) == (2, True)
    assert cppol("gather", site.location, "--examples", 0).status == 2


def test_a_topic_that_the_new_model_knows_is_resolved(labeled, tmp_path):
    site, rng, classes = copied(labeled, tmp_path), np.random.default_rng(1), [*CLASSES, "travel"]
    site.write_anchors(2, messages(rng, 300, {}, classes, "anchor"))
    site.write_pool(2, messages(rng, 300, {}, classes))
    site.run(2)
    found = {one["name"]: one["status"] for one in topics_of(site) if one["name"]}
    assert found == {"crypto": "named", "travel": "resolved"}
    assert "the model now has the class: travel." in site.command("topics").out
    assert {one["status"] for one in topics_of(site, "--date", day(1))} == {"named"}


def test_with_no_novel_rows_there_is_no_topic(tmp_path):
    site = site_with_topics(tmp_path, new={})
    assert "cppol topics" not in site.run(1)["next_action"]
    assert topics_of(site) == []


def test_random_anchors_name_topics_and_a_large_pool_is_sampled_even_once_it_is_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(view, "MOST_ROWS", 4000)
    site = site_with_topics(tmp_path, 7000, sampling="random", labeling={"discovery_rows": 0})
    site.run(1)
    crypto = topics_of(site)[0]
    assert (crypto["name"], crypto["keywords"][0] in WORDS["crypto"]) == ("crypto", True)
    assert 0.04 < crypto["share"]["lower"] < NEW["crypto"] < crypto["share"]["upper"] < 0.2
    assert "Looked at 4,000 rows" in site.command("topics").out
    shutil.rmtree(tmp_path / "pools")
    found = json.loads(site.command("topics", "--json").out)
    assert 2000 <= found["rows"] < 4000  # those that the scan kept
    assert "is gone or changed" in found["notes"][0]


@pytest.mark.parametrize("data", [{"embedding": "vector"}, {}], ids=["embeddings", "outputs"])
def test_rows_with_no_text_are_grouped_by_embeddings_or_outputs(tmp_path, data):
    def without_text(frame):
        rng, codes = np.random.default_rng(len(frame)), frame["label"].map(list(WORDS).index).to_numpy()
        for label, unsure in {"crypto": [9, 9, 1, 1, 1], "travel": [1, 1, 1, 9, 9]}.items():
            rows = frame["label"] == label
            chances = rng.dirichlet(np.multiply(unsure, 20), rows.sum()).astype(np.float32)
            frame.loc[rows, [f"p_{name}" for name in CLASSES]] = chances
        return frame.drop(columns="text").assign(vector=list(rng.normal(np.eye(7)[codes], 0.1)))

    site = site_with_topics(tmp_path, 800, change=without_text, data=data, labeling={"monthly_budget": 0})
    site.run(1)
    assert set(true_labels(site, topics_of(site)[:3])) == set(NEW)
    site.configure(data={"text": "body", "embedding": "nowhere"})
    assert "data.embedding" in cppol("topics", site.location).err


def test_blank_or_missing_text_is_no_crash(tmp_path):
    site = site_with_topics(tmp_path, 60, change=lambda frame: frame.assign(text=""))
    site.run(1)
    assert "No row's text could be read" in site.command("topics").out
    site.configure(data={"text": "body"})
    refused = cppol("topics", site.location)
    assert (refused.status, "data.text" in refused.err) == (2, True)


def test_a_new_model_that_is_in_breach_too_gets_its_own_discovery_sheet(breached, tmp_path):
    site, rng, classes = copied(breached, tmp_path), np.random.default_rng(1), [*CLASSES, "travel"]
    site.write_anchors(2, messages(rng, 600, {}, classes, "anchor"))
    site.write_pool(2, messages(rng, 1500, {"crypto": 0.3}, classes))
    assert site.run(2)["verdict"] == "breach"
    found = [(one["night"], one["status"]) for one in site.requests("discovery")]
    assert found == [(str(day(1)), "cancelled"), (str(day(2)), "open")]


def test_the_holdouts_labels_do_not_steer_gathering_unless_a_topic_has_no_other(labeled):
    monitor = open_monitor(labeled.location)
    seen = view.look_at(monitor.store, monitor.config, day(1))
    rows = seen.rows
    held = rows["answered"] & held_out(rows["id"])
    assert (rows["topic"][held] == "travel").any()
    renamed = replace(seen, rows=rows.assign(topic=rows["topic"].mask(held, "crypto")))
    np.testing.assert_array_equal(likeness(renamed, "crypto"), likeness(seen, "crypto"))
    rare = replace(seen, rows=rows.assign(topic=rows["topic"].mask(~held & (rows["topic"] == "travel"), "")))
    best = rows["id"].iloc[np.argsort(-likeness(rare, "travel"))[:20]]
    assert Counter(labeled.truth[1][name] for name in best).most_common(1)[0][0] == "travel"
