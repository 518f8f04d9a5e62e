"""The verdict table, row by row, and the rules for asking."""

import datetime as dt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cppol.config import Config
from cppol.records.estimates import Estimate
from cppol.records.history import Brief
from cppol.records.ledger import Request
from cppol.records.night import Drift, LabelFree, Record
from cppol.requests import budget
from cppol.verdict.judge import judge
from tests.monitors import Site, day, traffic

CONFIG = Config(name="test", data={"anchor_sampling": "random"})
CLEAR, OVER, WIDE = (0.005, 0.01, 0.03), (0.08, 0.1, 0.12), (0.02, 0.04, 0.08)


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Makes records from a real one, with the evidence replaced."""
    site = Site(tmp_path_factory.mktemp("template"), labeling={"monthly_budget": 0})
    site.add_day(1, anchors=100, pool=100)
    template = Record.model_validate(site.run(1))

    def make(
        number,
        labeled=None,
        exact=0.0,
        mix=0.0,
        *,
        drifted=False,
        model="m",
        anchors=100,
        earlier=(),
        config=CONFIG,
    ):
        if labeled:
            figures = dict(zip(("lower", "estimate", "upper"), labeled, strict=True))
            labeled = Estimate(
                **figures, labels=100, guarantee="finite-sample", method="", delta=0.05, about=""
            )
        novel_mass = template.novel_mass.but(
            labeled=labeled,
            label_free=LabelFree(exact=exact, dkw=0, mix_robust=mix, sequential=0),
            drift=Drift(p_value=0.5, drifted=drifted),
        )
        measures = template.but(
            date=day(number),
            novel_mass=novel_mass,
            model=template.model.but(key=model),
            rows=template.rows.but(calibration=anchors),
        )
        return judge(measures, [Brief.of(record) for record in earlier], config)

    return make


@pytest.mark.parametrize(
    ("then", "number", "tonight", "expected"),
    [
        (None, 2, {}, "undecided"),
        (None, 2, {"labeled": CLEAR}, "ok"),
        (None, 2, {"labeled": (0, 0.01, 0.05)}, "ok"),
        (None, 2, {"labeled": (0.05, 0.1, 0.2)}, "undecided"),
        (None, 2, {"labeled": OVER}, "breach"),
        (None, 2, {"exact": 0.1, "mix": 0.08}, "breach"),
        (None, 2, {"exact": 0.1, "mix": 0.03}, "undecided"),
        (None, 2, {"exact": 0.1, "mix": 0.08, "drifted": True}, "undecided"),
        ({"labeled": CLEAR}, 8, {}, "ok carried"),
        ({"labeled": CLEAR}, 9, {}, "undecided"),
        ({"labeled": CLEAR}, 2, {"model": "other"}, "undecided"),
        ({"labeled": CLEAR}, 2, {"anchors": 0}, "undecided"),
        ({"labeled": CLEAR}, 2, {"anchors": 19}, "undecided"),
        ({"labeled": CLEAR}, 2, {"labeled": WIDE}, "ok carried"),
        ({"labeled": CLEAR}, 2, {"labeled": (0.02, 0.06, 0.1)}, "undecided"),
        ({"labeled": CLEAR}, 2, {"labeled": OVER}, "breach"),
        ({"labeled": CLEAR}, 2, {"exact": 0.029}, "ok carried"),
        ({"labeled": CLEAR}, 2, {"exact": 0.031}, "undecided"),
        ({"labeled": CLEAR}, 2, {"mix": 0.031}, "undecided"),
        ({"labeled": CLEAR, "exact": 0.07, "mix": 0.06}, 2, {"exact": 0.085, "mix": 0.06}, "ok carried"),
        ({"labeled": CLEAR, "exact": 0.07, "mix": 0.06}, 2, {"exact": 0.095, "mix": 0.06}, "breach"),
        ({"labeled": WIDE}, 2, {}, "undecided"),
        ({"labeled": OVER}, 2, {}, "breach carried"),
        ({"labeled": OVER}, 2, {"labeled": WIDE}, "undecided"),
        ({"labeled": OVER}, 2, {"labeled": CLEAR}, "ok"),
        ({"labeled": OVER}, 2, {"exact": 0.1, "mix": 0.08}, "breach"),
    ],
)
def test_the_first_row_that_fits(night, then, number, tonight, expected):
    record = night(number, **tonight, earlier=[night(1, **then)] if then else [])
    assert record.verdict + " carried" * (record.carried_from == day(1)) == expected
    assert ("Carried from 2026-03-01" in record.reason) == ("carried" in expected)


def test_the_newest_settled_night_is_the_current_one(night):
    earlier = [night(1, CLEAR), night(2, OVER), night(3, WIDE)]
    assert (night(4, earlier=earlier).verdict, night(4, earlier=earlier).carried_from) == ("breach", day(2))


def test_labels_that_disagree_with_the_scores_call_the_anchors_stale(night):
    assert "anchors look stale" in night(1, CLEAR, exact=0.1).reason


def test_old_labels_are_held_to_todays_limit(night):
    stricter = CONFIG.model_copy(update={"policy": CONFIG.policy.model_copy(update={"max_novel_mass": 0.02})})
    assert night(2, earlier=[night(1, CLEAR)], config=stricter).verdict == "undecided"


INTERVALS = st.none() | st.lists(st.floats(0, 0.15), min_size=3, max_size=3).map(sorted)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(INTERVALS, INTERVALS, st.integers(2, 12), st.floats(0, 0.2), st.floats(0, 0.2))
def test_no_ok_without_labels_that_clear_the_limit(night, then, tonight, number, exact, mix):
    record = night(number, tonight, exact, mix, earlier=[night(1, then)])
    own = tonight is not None and tonight[2] <= 0.05
    current = then is not None and then[2] <= 0.05 and number <= 8 and max(exact, mix) <= 0.05
    assert record.verdict != "ok" or own or current


@pytest.mark.parametrize("method", ["exact", "dkw", "sequential"])
def test_thirty_percent_after_clean_nights_is_not_ok(tmp_path, method):
    site = Site(tmp_path, "random", novel_mass={"method": method})
    site.add_day(1, anchors=1000, pool=60_000)
    site.add_day(2, novel=0.3, anchors=0, pool=1000)
    first, second = site.run(1), site.run(2)
    assert first["verdict"] == "ok"
    assert second["verdict"] == ("undecided" if method == "sequential" else "breach")
    assert second["requests"][0]["purpose"] == "audit"


def test_the_sequential_bound_grows_over_an_epoch_and_restarts_with_the_next(tmp_path):
    site = Site(tmp_path, novel_mass={"epoch_days": 7}, labeling={"monthly_budget": 0})
    for number in (2, 3, 4, 9):  # 2026-03-02 is a Monday
        site.add_day(number, novel=0.15, anchors=3000 if number == 2 else 0, pool=300)
    found = [site.run(number)["novel_mass"] for number in (2, 3, 4, 9)]
    bounds = [night["label_free"]["sequential"] for night in found]
    assert max(bounds[0], bounds[3]) < bounds[2] < 0.15
    assert [night["epoch_start"] for night in found] == [str(day(n)) for n in (2, 2, 2, 9)]
    assert site.show(2)["novel_mass"] == found[0]


def test_drifting_anchors_hold_back_a_label_free_breach(tmp_path):
    site, rng = Site(tmp_path), np.random.default_rng(0)
    site.add_day(1, anchors=3000)
    for write, rows in ((site.write_anchors, 300), (site.write_pool, 3000)):
        frame = traffic(rng, rows)
        softer = frame.filter(like="p_") ** 0.7
        write(2, frame.assign(**softer.div(softer.sum(axis=1), axis=0)))
    record = site.run(2)
    assert record["novel_mass"]["label_free"]["mix_robust"] > 0.05
    assert record["verdict"] == "undecided"
    assert "drifted" in record["reason"]


def audit(number, status, rows=300, **fields):
    fields = {"purpose": "audit", "closed": day(number + 1), "charged": rows} | fields
    return Request(
        id="a",
        night=day(number),
        opened=day(number),
        model="m",
        rows=rows,
        sheet="",
        why="",
        body="",
        status=status,
        **fields,
    )


def need(record, earlier=(), requests=(), config=CONFIG):
    return budget.audit_need(record, [Brief.of(one) for one in earlier], requests, config)


def test_when_a_night_asks(night):
    assert need(night(1)) == budget.Need(500, renewal=False)
    assert need(night(1, exact=0.1, mix=0.1)).cap == 500
    assert need(night(1, CLEAR)) is need(night(1, OVER)) is None
    assert need(night(2), requests=[audit(1, "open")]) is None
    assert need(night(2), requests=[audit(1, "cancelled")]).held == ""
    proved = [night(1, OVER)]
    assert need(night(2, exact=0.1, mix=0.1, earlier=proved), proved) is None
    assert need(night(9, earlier=proved), proved) is not None


def test_after_an_audit_that_settled_nothing_the_next_waits_for_time_or_a_rise(night):
    earlier, requests = [night(1, WIDE)], [audit(1, "answered")]
    assert "waits until 2026-03-08" in need(night(7), earlier, requests).held
    assert need(night(8), earlier, requests).held == need(night(3, exact=0.09), earlier, requests).held == ""


@pytest.mark.parametrize(("turnaround", "first"), [(1, 6), (4, 4)])
def test_a_carried_ok_is_renewed_in_time_for_the_teams_pace(night, turnaround, first):
    earlier, requests = [night(1, CLEAR)], [audit(1, "settled", closed=day(1) + dt.timedelta(turnaround))]
    asks = [number for number in range(2, 9) if need(night(number, earlier=earlier), earlier, requests)]
    assert asks[0] == first


def test_routine_audits_leave_enough_for_a_late_rise(night):
    earlier, requests = [night(20, CLEAR)], [audit(20, "settled", rows=4450)]
    routine = need(night(26, earlier=earlier), earlier, requests)
    assert (routine.cap, routine.paced) == (50, True)
    assert need(night(26, exact=0.04, earlier=earlier), earlier, requests).cap == 500
    assert need(night(26), requests=[audit(20, "settled", rows=4990)]).budget_spent
    assert need(night(32), requests=[audit(20, "settled", rows=4990)]).cap == 500


def test_a_request_that_was_called_off_pays_only_for_its_answers():
    requests = [audit(1, "expired", answered=40, gaps=2), audit(2, "settled", answered=10), audit(32, "open")]
    assert budget.spent(requests, day(15)) == 342


def test_anchors_that_turn_out_to_be_known_only_are_no_longer_carried(tmp_path):
    site = Site(tmp_path, "random", labeling={"monthly_budget": 0})
    site.add_day(1)
    site.add_day(2, anchors=0)
    assert site.run(1)["verdict"] == "ok"
    site.configure(data={"anchor_sampling": "known-only"})
    assert site.run(2)["verdict"] == site.show(1)["verdict"] == "undecided"


def test_coverage_is_not_carried_over_to_other_sets(tmp_path):
    site = Site(tmp_path, "random", policy={"min_coverage": 0.8})
    site.add_day(1, anchors=2000)
    site.add_day(2, anchors=0)
    assert site.run(1)["verdict"] == site.run(2)["verdict"] == "ok"
    site.configure(conformal={"alpha": 0.6, "false_positive_rate": 0.5})
    assert site.run(2)["rules"]["coverage"]["verdict"] == "undecided"
