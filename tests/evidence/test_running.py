"""The epoch's time-uniform intervals."""

from dataclasses import replace

import numpy as np
import pytest

from cppol.evidence.quantities import against
from cppol.evidence.running import running_share, tally_of
from cppol.records.tally import Tally
from cppol.scan.stored_pool import StoredPool
from cppol.stats.sampling.binomial import clopper_pearson
from tests.evidence.simulated import Clocks, anchored, simulated_model, width
from tests.monitors import Site, traffic
from tests.stats.budget import within_level

MODEL, NOVEL = simulated_model(), against("novel_mass")


@pytest.mark.parametrize("labels", ["sample", "skips", "pool-row anchors", "added anchors"])
def test_whole_epochs_hold_while_the_share_moves_and_labels_choose_the_sizes(labels):
    rng, crossed = np.random.default_rng(0), []
    for _ in range(20):
        tallies, truths, path = [], [], []
        for size, share in ((400, 0.05), (100, 0.1), (300, 0.6), (150, 0.4), (500, 0.1)):
            pool, time = MODEL.draw(rng, size, share), 0.9 if tallies and tallies[-1].estimate > 0.08 else 0.2
            if labels.endswith("anchors"):
                own, count = labels.startswith("pool"), round(time * size)
                anchors = pool[:count] if own else MODEL.draw(rng, count, share)
                sample = anchored(rng, pool, anchors.anchors(rng, from_pool=own))
            else:
                sample = Clocks(rng, pool, 0.5 if labels == "skips" else 0).sample(time, rng.choice([0, 2]))
            tallies.append(tally_of(sample, NOVEL))
            truths.append(pool.against["novel_mass"].mean())
            found, true = running_share(tallies, 0.6), np.average(truths, weights=[t.weight for t in tallies])
            path.append((found.lower > true, found.upper < true))
        crossed.append(np.any(path, axis=0))
    assert all(within_level(side, 0.3) for side in np.transpose(crossed))


@pytest.mark.parametrize(("rule", "most"), [("novel_mass", 1.7), ("accuracy", 1.4)])
def test_an_epoch_is_little_wider_than_one_look_and_survives_storage(rule, most):
    rng = np.random.default_rng(0)
    pool = MODEL.draw(rng, 5000, 0.1)
    tallies = [tally_of(Clocks(rng, pool).sample(0.05), against(rule)) for _ in range(14)]
    found = running_share([Tally.model_validate_json(one.model_dump_json()) for one in tallies], 0.05)
    assert found.lower < pool.against[rule].mean() < found.upper
    assert width(found) < width(running_share(tallies[:1], 0.05)) / 3
    assert width(found) < most * np.ptp(clopper_pearson(found.estimate * found.labels, 0, found.labels, 0.05))


def test_gaps_and_rejected_rows_take_their_worst_value():
    def share(skips=0.0, done=1.0, rejected=0):
        rng = np.random.default_rng(0)
        sample = Clocks(rng, MODEL.draw(rng, 4000, 0.3), skips).sample(0.3, done=done)
        return running_share([tally_of(replace(sample, rejected=rejected), NOVEL)], 0.05)

    whole, gaps, rejected = share(), share(skips=1), share(rejected=1000)
    assert gaps.lower == 0 < whole.lower < 0.3 < whole.upper < gaps.upper
    assert gaps.gaps == whole.labels - gaps.labels > 0
    assert (rejected.lower, rejected.upper) == pytest.approx((0.8 * whole.lower, 0.8 * whole.upper + 0.2))
    assert share(done=0) is None


def test_a_late_sheet_joins_later_nights_without_a_read_of_their_pools(tmp_path, monkeypatch):
    site = Site(tmp_path, policy={"evidence_days": 2, "max_lag_days": 0}, novel_mass={"epoch_days": 3660})
    for number in (1, 2, 3, 4):
        site.add_day(number, 0.01, anchors=200 * (number == 1), pool=1000)
        assert site.run(number)["estimates"]["epoch"] == {}
    first, *later = site.requests("audit")
    for request in later:
        site.answer(request)
    before = site.run(4)["estimates"]["epoch"]["novel_mass"]
    assert "2 to 4 March" in before["about"]

    monkeypatch.delattr(StoredPool, "rows_above")
    site.answer(first)
    epoch = site.run(4)["estimates"]["epoch"]
    novel = epoch["novel_mass"]
    assert (novel["labels"], novel["gaps"]) == (before["labels"] + first["rows"], 0)
    assert novel["lower"] < 0.01 < novel["upper"] < min(0.05, before["upper"])
    assert (novel["guarantee"], "1 to 4 March" in novel["about"]) == ("time-uniform", True)
    assert 0.9 < epoch["accuracy"]["lower"] < 0.985 < epoch["accuracy"]["upper"]


def test_late_rows_that_no_clock_was_kept_for_are_not_taken_as_undrawn(tmp_path):
    """A whole small pool is answered, and then a large one joins it."""
    site, rng = Site(tmp_path), np.random.default_rng(0)
    site.write_pool(1, traffic(rng, 100, prefix="early"))
    site.run(1)
    site.answer_all()
    assert site.run(1)["estimates"]["epoch"]["novel_mass"]["upper"] < 0.1
    site.write_pool(1, traffic(rng, 60_000, 0.2, visible=False, prefix="late"), "late")
    novel = site.run(1)["estimates"]["epoch"]["novel_mass"]
    assert novel["lower"] < 0.2 < novel["upper"]
