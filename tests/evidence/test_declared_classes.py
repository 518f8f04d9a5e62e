"""The batch guarantees and the detection rate, beside short logs, catch-all classes and accepted labels."""

import shutil

import numpy as np
import pandas as pd
import pytest

from cppol.anchors.decisions import decide
from cppol.anchors.rows import of_version
from cppol.anchors.thresholds import calibrate
from cppol.config import Config, Conformal
from cppol.inputs import Version
from cppol.pipeline.monitor import open_monitor
from cppol.records.night import Record
from cppol.scan.levels import PoolFit
from cppol.stats import benjamini_hochberg
from cppol.views.advice import actions
from tests.monitors import CLASSES, Site, traffic
from tests.pipeline.test_partial_logs import NO_LABELS, TOP_K, one_night, ranked


@pytest.mark.parametrize("sets", ["lac", "aps"])
def test_a_catch_all_does_not_count_against_the_cap(sets):
    rng, settings = np.random.default_rng(0), Conformal(sets=sets, max_mean_set_size=1.1)
    pool, conformity = rng.dirichlet([1] * 4, 2000), rng.random(900) ** 0.2
    anchors = pd.DataFrame({"label": 0, "predicted": 0, "conformity": conformity, "score": rng.random(900)})
    scores, calibration = 1 - pool[:, :3].max(axis=1), calibrate(anchors, 4, settings, False, (3,))
    (fit := PoolFit(calibration, conformity, settings)).add(pool.T, scores, np.zeros(2000, bool))
    fitted = fit.calibration()
    next_up = type(fitted)(**vars(fitted) | {"quantile": conformity[conformity > fitted.quantile].min()})
    sizes = [len(decide([one], pool.T, pool.argmax(axis=1), scores).members) for one in (fitted, next_up)]
    assert sizes[0] <= 1.1 * 2000 < sizes[1]


def test_flags_use_the_scores_of_the_rows_as_they_are_cut(tmp_path):
    """The anchors log one class, so a pool row whose top class is the catch-all scores 1."""
    rng, known = np.random.default_rng(0), CLASSES[:4]
    anchors, pool = traffic(rng, 800, prefix="anchor"), traffic(rng, 800)
    anchors = anchors[anchors["label"].isin(known)]
    anchors.loc[anchors.index[:60], "p_billing":"p_warranty"] = np.float32([0.4, 0.3, 0.3, 0, 0])
    pool.loc[pool["label"] == CLASSES[4], "p_billing":"p_warranty"] = np.float32([0.49, 0, 0, 0, 0.51])
    site = one_night(
        tmp_path,
        TOP_K | {"catch_all": [CLASSES[4]]},
        ranked(anchors, 1),
        ranked(pool, 3),
        conformal={"false_discovery_rate": 0.1},
    )
    site.run(1)
    rows, table = site.predictions(1), anchors.filter(regex="^p_").to_numpy(float)
    scores = np.where(table.argmax(axis=1) == 4, 1, 1 - table.max(axis=1))
    assert rows["flagged"].tolist() == benjamini_hochberg(scores, rows["score"], 0.1).flagged.tolist()
    assert rows["flagged"].sum() > 100


def test_a_stored_anchor_that_a_shorter_log_shows_as_catch_all_scores_as_the_pool_does():
    rows = pd.DataFrame({"label": [0, 0], "predicted": [0, 4], "conformity": 0.7, "score": 0.7})
    config = Config(name="-", data={"anchor_sampling": "random", "columns": {"catch_all": [CLASSES[4]]}})
    version = Version("", tuple(CLASSES), tuple(CLASSES), (), "")
    rows = rows.assign(version=version.key, logged=3)
    assert of_version(rows, version, 1, config)["score"].tolist() == [0.7, 1]
    assert of_version(rows, version, 2, config)["score"].tolist() == [0.7, 0.7]


@pytest.fixture(scope="module")
def accepting(tmp_path_factory):
    """A tenth of the traffic is novel, and three times as much has an accepted label. Both score high."""

    def rows(seed, count, prefix):
        rng = np.random.default_rng(seed)
        frame = traffic(rng, count, 0.4, prefix=prefix)
        return frame.assign(
            label=frame["label"].mask((frame["label"] == "crypto") & (rng.random(count) < 0.75), "spam")
        )

    site = Site(
        tmp_path_factory.mktemp("accepting"), "random", labeling=NO_LABELS, policy={"accepted": ["spam"]}
    )
    site.write_anchors(1, rows(0, 3000, "anchor"))
    site.write_pool(1, rows(1, 3000, "row"))
    site.configure(conformal={"false_positive_rate": 0.05})
    return site, Record.model_validate(site.run(1))


def advice(site, record):
    monitor = open_monitor(site.location)
    return " ".join(actions(record, monitor.store.manifest, monitor.config))


def test_routing_is_not_advised_where_the_novel_rows_are_mostly_accepted(accepting):
    site, record = accepting
    rows = site.predictions(1)
    assert (rows["id"][rows["decision"] == "novel"].map(site.truth[1]) == "crypto").mean() < 0.3
    assert (record.verdict, record.estimates.detection_rate.lower > 0.5) == ("breach", True)
    assert "route" not in advice(site, record)
    assert "known rows look like the anchors. Rows with accepted labels" in site.command("show").out


@pytest.mark.parametrize("doubt", [{"doubted": ("scores",)}, {"scores_refuted_on": "2026-03-01"}])
def test_routing_does_not_rest_on_scores_that_are_in_doubt(accepting, doubt):
    record = accepting[1].but(accepted_labels=(), scores_refuted_on=None)
    assert "route" in advice(accepting[0], record)
    assert "route" not in advice(accepting[0], record.but(**doubt))


def test_no_one_is_sent_to_novel_rows_that_are_not_there(accepting):
    record = accepting[1]
    record = record.but(rules={"novel_mass": record.rules["novel_mass"].but(alarm=True)})
    assert "Check the NOVEL rows" in advice(accepting[0], record)
    assert "Check the NOVEL" not in advice(accepting[0], record.but(conformal=record.conformal.but(novel=0)))


def test_under_a_cap_the_floor_gives_up_every_accepted_row(accepting):
    site, _ = accepting
    site.configure(conformal={"max_mean_set_size": 2, "alpha": 0.3})
    record = Record.model_validate(site.run(1))
    lost = record.conformal.miscovered / 3000 + record.novel_mass.labeled.upper
    assert record.coverage_floor.floor == pytest.approx(1 - lost - record.estimates.accepted.upper)


def test_sets_that_left_out_a_class_promise_nothing_once_it_is_known_again(tmp_path):
    site = Site(tmp_path, "random", data={"columns": {"catch_all": CLASSES[:2]}}, labeling=NO_LABELS)
    site.add_day(1, anchors=300, pool=500)
    assert site.run(1)["conformal"]["miscovered"] < 200  # fewer than those two classes have
    site.configure(data={"columns": {}})
    shutil.rmtree(tmp_path / "pools")  # so that the night cannot be scanned again
    site.command("labels")
    record = site.show(1)
    assert (record["conformal"]["miscovered"], record["coverage_floor"]) == (None, None)
