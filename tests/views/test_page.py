"""What the page says."""

import datetime as dt
import html
import re

import pytest

from cppol import phrases
from cppol.views import wording
from cppol.views.night import NightView
from cppol.views.page import render
from tests.views import overviews
from tests.views.insights import crowded_insights
from tests.views.records import record


def words(page, section):
    inside = re.search(rf'<(section|ul) id="{section}".*?</\1>', page, re.DOTALL)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", inside)).split())


def alone(night):
    return render(overviews.overview([night]))


@pytest.mark.parametrize(
    ("nights", "sure"),
    [
        (1, "Settled by this night's own labels (95%"),
        (3, "Proved for 1 March"),
        (12, "Not settled"),
        (28, "Proved for 27 March"),
    ],
)
def test_the_verdict_comes_first_in_the_records_own_words(nights, sure):
    overview = overviews.story(nights)
    night, page = overview.newest, render(overview)
    verdict = phrases.verdict(night.verdict, night.carried_from)
    assert words(page, "verdict").startswith(
        f"Night of {night.date} {verdict} {night.reason} What to do now {night.next_action} How sure {sure}"
    )
    assert f"<title>{verdict} ·" in page
    assert re.search(r'<section id="(\w+)"', page)[1] == "verdict"
    assert all(rule.reason in words(page, "verdict") + words(page, "rules") for rule in night.rules.values())


def test_a_carried_rule_shows_the_labels_that_it_rests_on():
    overview = overviews.story(9)
    rules = words(page := render(overview), "rules")
    assert "(0.5% to 2.4%) for 7 March" in rules
    assert page.count("Labels say nothing yet about the nights since") == 1


def test_a_breach_from_scores_alone_is_not_called_settled():
    night = record(overviews.START, 0.2, bound=0.1239, labels=0, verdict="breach")
    page = alone(night.but(rules={"novel_mass": night.rules["novel_mass"].but(basis="label-free")}))
    assert "Not confirmed by labels" in words(page, "verdict")
    assert re.search(r"At least 6\.1%.*exact 12\.3%, mix-robust 6\.1%", words(page, "rules"))


def test_a_bound_of_zero_is_called_unknown():
    page = render(overviews.first_night())
    assert "Unknown (at least 0.0%)" in words(page, "rules")
    assert "does not mean that nothing is novel" in words(page, "history")


def test_a_monitor_that_stopped_does_not_open_with_its_last_ok():
    page = render(overviews.story(1, late=3))
    top = words(page, "verdict")
    assert "no verdict 3 nights are missing: 2026-03-02 to 2026-03-04" in top
    assert "cppol backfill DIR --from 2026-03-02 --to 2026-03-04" in top
    assert not re.search(r"\bok\b", top)
    assert "<title>no verdict" in page
    assert "Last verdict, for 2026-03-01: ok" in words(page, "last-verdict")
    assert "Nothing to do" not in page


def test_no_night_says_how_to_get_one():
    assert re.search("no verdict.*cppol run DIR", words(render(overviews.overview([])), "verdict"))


def test_gaps_and_troubles_are_flagged_under_the_verdict():
    overview = overviews.story(9)
    night = overview.newest
    page = render(
        overview.but(
            nights=overview.nights[:2] + overview.nights[5:],
            newest=night.but(
                checks=(night.checks[0].but(passed=False),),
                warnings=("one", "two", "Data check failed: ids are unique."),
            ),
            requests=(overviews.request(1, "open", overdue=True),),
            budget=overview.budget.but(spent=5000),
        )
    )
    assert words(page, "flags") == (
        "3 earlier nights missing 1 request overdue label budget spent "
        "1 data check failed 3 rows rejected 2 warnings"
    )
    assert "Missing, with no verdict: 2026-03-03 to 2026-03-05" in words(page, "nights")


def test_the_details_are_there_with_their_guarantees():
    overview = overviews.story()
    night, page = overview.newest, render(overview)
    estimates, found = words(page, "estimates"), night.estimates
    for estimate in (
        *night.labeled().values(),
        *found.class_shares.values(),
        *found.epoch.values(),
        found.segments["web"].novel_mass,
    ):
        assert phrases.span(estimate.lower, estimate.upper) in estimates
        assert phrases.span(estimate.labels_only.lower, estimate.labels_only.upper) in estimates
    assert "41.24 (38.01 to 44.51)" in estimates
    assert "95% confidence, time-uniform" in estimates
    assert re.search("At most 480.*at least 77.6%.*known rows do not drift", words(page, "bounds"))
    assert re.search("card_arrival.*app", words(page, "novelty"))
    assert "2,000 of 5,000 rows spent in 2026-03; 3,000 left" in words(page, "requests")
    assert "r17, r90" in words(page, "checks")


def test_a_night_with_no_anchors_and_no_optional_figures_draws():
    night = record(overviews.START, 0.02, bound=0, labels=0, verdict="undecided", limit=0)
    mass, scores = night.novel_mass, night.scores
    page = alone(
        night.but(
            novel_mass=mass.but(label_free=mass.label_free.but(dkw=None, sequential=None), methods={}),
            label_free_method="dkw",
            conformal=night.conformal.but(quantile=None, novelty_threshold=None, set_sizes={6: 20_000}),
            scores=scores.but(edges=(0.5, 0.5), calibration=(0,), pool=(20_000,)),
            gathering={},
            checks=(),
        )
    )
    assert "no anchors yet" in words(page, "tonight")
    assert "none with the score in use" in words(page, "bounds")


@pytest.mark.parametrize("letter", ['"', "🐈"])
def test_the_fullest_year_stays_under_a_megabyte(letter):
    full, text = overviews.crowded(366, lambda kind, number: f"{letter * 1000}{kind}{number}"), letter * 1000
    insights = crowded_insights(text, full.newest.novel_mass.labeled)
    page = render(full.but(nights=[night.but(reason="word " * 300) for night in full.nights]), insights)
    assert len(page.encode()) < 1_000_000
    assert "30 of 1,000 classes are shown" in words(page, "estimates")
    assert "30 of 100 segments are shown" in words(page, "estimates")
    assert "class29" in words(page, "estimates")


def test_only_the_newest_year_is_drawn_and_the_page_says_so():
    night = record(overviews.START, 0.01, bound=0, labels=600)
    nights = tuple(
        NightView.of_record(night).but(date=night.date - dt.timedelta(days=n)) for n in range(999, -1, -1)
    )
    page = render(overviews.overview([night]).but(nights=nights))
    assert "634 older nights" in words(page, "history")
    assert "The figures of 366 nights" in words(page, "nights")


def test_ids_are_unique_and_nothing_points_outside():
    page = render(overviews.story())
    ids = re.findall(r'\bid="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', page)) <= set(ids)
    assert not re.search(r"://|<!DOCTYPE svg|\bsrc=|@import", page)


def test_rounding_never_claims_more():
    assert wording.confidence(0.05) == "95%"
    assert wording.confidence(0.05 / 6) == "99.16%"
    assert wording.number_span(-0.123449, 1234501) == "-0.1235 to 1,235,000"
    assert wording.number_span(0.1, 0.3) == "0.1 to 0.3"
