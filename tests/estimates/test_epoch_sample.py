import numpy as np

from cppol.estimates.epoch_sample import epoch_shares
from cppol.records.tally import StageCounts
from cppol.scan.stored_pool import StoredPool
from cppol.stats.sampling.binomial import clopper_pearson
from cppol.stats.sampling.running_share import running_share
from tests.monitors import Site, day
from tests.stats.budget import within_level


def test_whole_epochs_hold_while_the_share_moves_and_labels_choose_the_sizes():
    rng, crossed = np.random.default_rng(0), []
    for _ in range(150):
        marked, rows, total, path = 0, 0, 0.0, []
        for share in [0.05] * 6 + [0.4] * 3 + [0.1] * 5:
            size = 80 if marked > 0.06 * rows else 20
            marked += rng.hypergeometric(round(2000 * share), round(2000 * (1 - share)), size)
            rows, total = rows + size, total + size * share
            lower, upper = running_share(marked, 0, rows, 0.2)
            path.append((lower > total / rows, upper < total / rows))
        crossed.append(np.any(path, axis=0))
    assert all(within_level(side, 0.1) for side in np.transpose(crossed))


def test_a_month_is_little_wider_than_one_look():
    for marked in (0, 10, 100, 500, 900):
        assert np.ptp(running_share(marked, 0, 1000, 0.05)) < 1.7 * np.ptp(
            clopper_pearson(marked, 0, 1000, 0.05)
        )


def test_gaps_and_rejected_rows_take_their_worst_value():
    def interval(**changes):
        stage = StageCounts(size=1000, labels=1000, marked={"novel_mass": 300}).but(**changes)
        return epoch_shares({day(1): stage}, 0.05)["novel_mass"]

    whole, gaps, rejected = interval(), interval(labels=800), interval(rejected=0.2)
    assert whole.lower == gaps.lower < 0.3 < whole.upper < 0.4 < 0.5 < gaps.upper
    assert rejected.lower < 0.8 * whole.lower < 0.8 * whole.upper + 0.2 < rejected.upper


def test_a_late_sheet_narrows_later_nights_without_a_read_of_their_pools(tmp_path, monkeypatch):
    site = Site(tmp_path, policy={"evidence_days": 2, "max_lag_days": 0}, novel_mass={"epoch_days": 3660})
    for number in (1, 2, 3, 4):
        site.add_day(number, 0.01, anchors=200 * (number == 1), pool=1000)
        assert site.run(number)["estimates"]["epoch"] == {}
    first, *later = site.requests("audit")
    for request in later:
        site.answer(request)
    before = site.run(4)["estimates"]["epoch"]["novel_mass"]
    assert before["gaps"] == first["rows"]

    monkeypatch.delattr(StoredPool, "rows_above")
    site.answer(first)
    epoch = site.run(4)["estimates"]["epoch"]
    novel = epoch["novel_mass"]
    assert (novel["labels"], novel["gaps"]) == (before["labels"] + first["rows"], 0)
    assert novel["lower"] < 0.01 < novel["upper"] < 0.05 < before["upper"]
    assert (novel["guarantee"], "1 to 4 March" in novel["about"]) == ("time-uniform", True)
    assert 0.9 < epoch["accuracy"]["lower"] < 0.985 < epoch["accuracy"]["upper"]
