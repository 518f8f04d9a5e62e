"""The verdict table, row by row."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cppol import phrases
from cppol.config import Config
from cppol.evidence.windows import Answers, RuleEvidence
from cppol.records.history import Brief
from cppol.records.night import Drift, LabelFree, Record, Window
from cppol.verdict.alarms import contrary
from cppol.verdict.judge import judge
from tests.monitors import Site, day, traffic

CONFIG = Config(name="test", data={"anchor_sampling": "random"})
CLEAR, OVER, WIDE, HIGH = (0.005, 0.01, 0.03), (0.08, 0.1, 0.12), (0.02, 0.04, 0.08), (0.049, 0.07, 0.095)
TONIGHT = 9


def answers(number, flagged, rows, favoured=0):
    flags = 1.0 * (np.arange(rows) < flagged)
    return Answers(day(number), 100, np.full(rows, favoured), np.ones(rows), flags, flags)


def window(first, last, figures, labels=200, rows=None):
    ends = dict(zip(("lower", "estimate", "upper"), figures, strict=True))
    return Window(
        first=day(first), last=day(last), rows=rows or 100 * (last - first + 1), labels=labels, **ends
    )


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Judges a real night's record, with the evidence replaced. `before` has the earlier nights' bounds."""
    site = Site(tmp_path_factory.mktemp("template"), labeling={"monthly_budget": 0})
    site.add_day(1, anchors=100, pool=100)
    template = Record.model_validate(site.run(1))

    def measures(number, exact, mix, drifted=False):
        bounds = LabelFree(exact=exact, dkw=0, mix_robust=mix, sequential=0)
        novel_mass = template.novel_mass.but(label_free=bounds, drift=Drift(p_value=0.5, drifted=drifted))
        return template.but(date=day(number), novel_mass=novel_mass)

    def make(
        windows=(),
        exact=0.0,
        mix=0.0,
        *,
        drifted=False,
        before=(0, 0),
        refuted=None,
        was=None,
        rose=None,
        holds=(),
        config=CONFIG,
    ):
        windows = sorted((window(*one) for one in windows), key=lambda w: (w.last, w.first), reverse=True)
        counts = [answers(w.last.day, round(w.estimate * w.labels), w.labels) for w in reversed(windows)]
        earlier = [
            Brief.of(measures(number, *before)).but(scores_refuted_on=refuted) for number in range(1, TONIGHT)
        ]
        if rose:
            earlier[-1] = Brief.of(measures(TONIGHT - 1, rose, 0))
        evidence = {"novel_mass": RuleEvidence(windows, counts, stood=[window(*was)] if was else [])}
        return judge(measures(TONIGHT, exact, mix, drifted), evidence, earlier, holds, config)

    return make


WEEK = (2, 8, CLEAR)


@pytest.mark.parametrize(
    ("windows", "scores", "expected"),
    [
        ([], {}, "undecided none"),
        ([(9, 9, CLEAR)], {}, "ok labels"),
        ([(9, 9, (0, 0.01, 0.05))], {}, "ok labels"),
        ([(9, 9, (0.05, 0.1, 0.2))], {}, "undecided none alarm"),
        ([(9, 9, OVER)], {}, "breach labels"),
        ([], {"exact": 0.1, "mix": 0.08}, "breach label-free alarm"),
        ([], {"exact": 0.1, "mix": 0.03}, "undecided none alarm"),
        ([], {"exact": 0.1, "mix": 0.08, "drifted": True}, "undecided none alarm"),
        ([WEEK], {}, "ok carried"),
        ([(3, 9, CLEAR)], {}, "ok carried"),
        ([WEEK, (9, 9, WIDE)], {}, "ok carried"),
        ([WEEK, (9, 9, (0.02, 0.06, 0.1))], {}, "undecided none alarm"),
        ([(2, 6, CLEAR), (7, 7, HIGH, 500)], {}, "undecided none alarm"),
        ([WEEK, (9, 9, OVER)], {}, "breach labels"),
        ([WEEK], {"exact": 0.029}, "ok carried"),
        ([WEEK], {"exact": 0.031}, "undecided none alarm"),
        ([(2, 8, (0, 0.005, 0.049))], {"exact": 0.03}, "undecided none alarm"),
        ([WEEK, (1, 7, (0.01, 0.025, 0.049))], {"exact": 0.04}, "undecided none alarm"),
        ([WEEK], {"mix": 0.031}, "undecided none alarm"),
        ([WEEK], {"exact": 0.1, "mix": 0.08}, "breach label-free alarm"),
        # The scores claimed 7% on nights that labels have cleared, so they show drift.
        ([WEEK], {"exact": 0.085, "mix": 0.06, "before": (0.07, 0.06)}, "ok carried"),
        ([WEEK], {"exact": 0.095, "mix": 0.06, "before": (0.07, 0.06)}, "undecided none alarm"),
        ([], {"exact": 0.6, "mix": 0.3, "refuted": day(TONIGHT - 28)}, "undecided none"),
        ([], {"exact": 0.6, "mix": 0.3, "refuted": day(TONIGHT - 29)}, "breach label-free alarm"),
        ([(2, 8, WIDE)], {}, "undecided none"),
        # A breach never lapses, and only a large enough ok that starts no earlier clears it.
        ([(2, 8, WIDE)], {"was": (3, 3, OVER)}, "breach carried"),
        ([(2, 8, CLEAR)], {"was": (3, 3, OVER)}, "breach carried"),
        ([(3, 9, CLEAR)], {"was": (3, 3, OVER)}, "ok carried"),
        ([(9, 9, CLEAR, 200, 100)], {"was": (3, 3, OVER, 200, 201)}, "breach carried"),
        ([(9, 9, CLEAR, 200, 100)], {"was": (3, 3, OVER, 200, 200)}, "ok labels"),
        # A few rows do not speak for a later, larger night.
        ([(8, 8, CLEAR, 49, 49)], {}, "undecided none"),
        ([(8, 8, CLEAR, 50, 50)], {}, "ok carried"),
        ([(8, 8, OVER, 5, 5)], {}, "undecided none alarm"),
        # A rise above the limit outlasts its night. One within it passes.
        ([(1, 7, CLEAR)], {"rose": 0.08}, "undecided none alarm"),
        ([(1, 7, CLEAR), (8, 8, CLEAR)], {"rose": 0.08}, "ok carried"),
        ([(1, 7, CLEAR)], {"rose": 0.04}, "ok carried"),
        ([WEEK], {"holds": ["It may be incomplete."]}, "undecided none"),
        ([(9, 9, OVER)], {"holds": ["It may be incomplete."]}, "breach labels"),
        ([(8, 8, OVER)], {}, "breach carried"),
        ([(8, 8, OVER), (9, 9, WIDE)], {}, "breach carried"),
        ([(8, 8, OVER), (9, 9, CLEAR)], {}, "ok labels"),
        ([(8, 8, OVER)], {"exact": 0.1, "mix": 0.08}, "breach carried"),
        ([(1, 5, OVER), (2, 8, CLEAR)], {}, "ok carried"),
        ([(1, 5, CLEAR), (2, 8, OVER)], {}, "breach carried"),
        # A week's average does not clear its last night's breach.
        ([(8, 8, OVER), WEEK], {}, "breach carried"),
    ],
)
def test_the_first_row_that_fits(night, windows, scores, expected):
    record = night(windows, **scores)
    rule = record.rules["novel_mass"]
    assert f"{rule.verdict} {rule.basis}{' alarm' * rule.alarm}" == expected
    assert (rule.window is not None) == (rule.basis in ("labels", "carried"))
    assert record.carried_from == rule.carried_from == (rule.window.last if rule.basis == "carried" else None)


def test_a_verdict_names_its_window(night):
    assert night([(2, 8, (0.001, 0.009, 0.031), 230)]).reason.startswith(
        "From 2 to 8 March, 0.1% to 3.1% of traffic was novel (230 labels)."
    )
    assert phrases.dates(day(0), day(2)) == "28 February to 2 March"


def test_labels_that_disagree_with_the_scores_call_them_drift(night):
    record = night([(9, 9, CLEAR)], exact=0.1)
    assert (record.scores_refuted_on, "drift" in record.reason) == (day(9), True)


def test_old_labels_are_held_to_todays_limit(night):
    stricter = CONFIG.model_copy(update={"policy": CONFIG.policy.model_copy(update={"max_novel_mass": 0.02})})
    assert night([WEEK], config=stricter).verdict == "undecided"


INTERVALS = st.lists(st.floats(0, 0.15), min_size=3, max_size=3).map(sorted)
WINDOWS = st.lists(st.tuples(st.integers(0, 3), st.integers(4, 9), INTERVALS), max_size=3)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(WINDOWS, st.floats(0, 0.2), st.floats(0, 0.2))
def test_no_ok_without_a_window_that_clears_the_limit(night, spans, exact, mix):
    windows = [(last - length, last, figures) for length, last, figures in spans]
    rule = night(windows, exact, mix).rules["novel_mass"]
    if rule.verdict == "ok":
        assert rule.window in [window(*one) for one in windows]
        assert rule.window.upper <= 0.05
        assert rule.basis == "labels" or max(exact, mix) <= 0.05


@pytest.mark.parametrize(("share", "least", "most"), [(0.01, 0, 0.01), (0.12, 0.85, 1)])
def test_how_often_three_nights_of_answers_withdraw_an_ok(share, least, most):
    rng, week = np.random.default_rng(0), window(1, 7, CLEAR)
    runs = (
        [answers(n, rng.binomial(28, 0.01 if n < 8 else share), 28) for n in range(1, 11)]
        for _ in range(1000)
    )
    assert least <= np.mean([bool(contrary(nights, week, 0.05)) for nights in runs]) <= most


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
    site.folder.delete(f"pools/{day(1)}/pool.parquet")  # or night 1 would be scanned with the new sets
    assert site.run(2)["rules"]["coverage"]["verdict"] == "undecided"
