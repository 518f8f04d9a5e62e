"""What the charts draw, measured in a browser against their own axes."""

import datetime as dt
import json

import numpy as np
import pytest

from cppol.records.history import Figure
from cppol.records.night import ModelLine, Window
from cppol.views.timeline import Timeline
from tests import monitors
from tests.clock import LAST
from tests.monitors import CLASSES, Site, traffic
from tests.views import overviews
from tests.views.overviews import day
from tests.views.records import record

# For each chart: its smallest text in pixels, and any label that overlaps another or leaves its card.
CHART_TEXT = """[...document.querySelectorAll('[id^=chart-]')].map(chart => {
    const texts = [...chart.querySelectorAll('span, dt, dd')].filter(text => text.checkVisibility());
    const box = text => text.getBoundingClientRect(), card = box(chart.closest('figure'));
    // A date's box begins with its tick.
    const meet = (a, b) => a.left < b.right + 2 && b.left < a.right + 2
        && a.top + 6 < b.bottom && b.top + 6 < a.bottom;
    const lost = text => box(text).left < card.left || box(text).right > card.right
        || texts.some(other => other !== text && meet(box(text), box(other)));
    return {
        size: Math.min(...texts.map(text => parseFloat(getComputedStyle(text).fontSize))),
        lost: texts.filter(lost).map(text => text.textContent),
    };
})"""
BOXES = "found => found.map(one => one.getBoundingClientRect().toJSON())"
END = """path => {
    const end = path.getPointAtLength(path.getTotalLength()).matrixTransform(path.getScreenCTM());
    return [end.x, end.y];
}"""
# The height on the screen at which a line crosses each of these places, or null.
HEIGHTS = """(path, places) => {
    const points = [], length = path.getTotalLength();
    for (let at = 0; length && at <= length; at += 0.05)
        points.push(path.getPointAtLength(at).matrixTransform(path.getScreenCTM()));
    return places.map(x => points.find(point => Math.abs(point.x - x) < 0.4)?.y ?? null);
}"""


class Drawn:
    """A chart of this many nights, which are numbered from 0. Shares are read off its labeled lines."""

    def __init__(self, page, nights, name="novel_mass"):
        page.set_viewport_size({"width": 1280, "height": 640})
        self.chart, self.count = page.locator(f"#chart-{name}"), nights
        (plot,), lines = self.boxes(".plot"), self.boxes(".grid")
        self.left, self.step = plot["left"], plot["width"] / max(7, nights)
        shares = [float(text[:-1]) / 100 for text in self.chart.locator(".grid").all_text_contents()]
        self.share = np.poly1d(np.polyfit([line["top"] for line in lines], shares, 1))

    def boxes(self, selector):
        return self.chart.locator(selector).evaluate_all(BOXES)

    def span(self, box):
        return round((box["left"] - self.left) / self.step), round((box["right"] - self.left) / self.step) - 1

    def nights(self, selector):
        return [night for a, b in map(self.span, self.boxes(selector)) for night in range(a, b + 1)]

    def bands(self, selector=".band"):
        """Each one's first and last night, and its ends in whole percent."""
        return sorted(
            (*self.span(box), round(100 * self.share(box["bottom"])), round(100 * self.share(box["top"])))
            for box in self.boxes(selector)
        )

    def line(self, name):
        """Its height on each night, in percent."""
        places = [self.left + (night + 0.5) * self.step for night in range(self.count)]
        heights = self.chart.locator(f"path.{name}").evaluate(HEIGHTS, places)
        return [y and round(100 * self.share(y), 1) for y in heights]


def judged(*nights, rule="novel_mass"):
    """Each night's verdict, and its window's first and last night and ends. Its own interval is wide."""
    overview = overviews.overview([record(day(n), 0.02, 0.01, 30, one[0]) for n, one in enumerate(nights)])
    views = []
    for view, (verdict, first, last, lower, upper) in zip(overview.nights, nights, strict=True):
        ends = {"lower": lower, "estimate": (lower + upper) / 2, "upper": upper}
        window = {rule: Window(first=day(first), last=day(last), rows=9000, labels=200, **ends)}
        basis, field = ("none", "nearest") if verdict == "undecided" else ("carried", "windows")
        views.append(view.but(verdicts={rule: verdict}, bases={rule: basis}, **{field: window}))
    return overview.but(nights=tuple(views))


def changed(overview, number, **changes):
    nights = [night.but(**changes) if night.date == day(number) else night for night in overview.nights]
    return overview.but(nights=tuple(nights))


@pytest.mark.parametrize(("rule", "ends"), [("novel_mass", (1, 4)), ("accuracy", (85, 95))])
def test_windows_are_drawn_over_their_nights_and_cover_each_night_once(visit, rule, ends):
    nights = [("ok", max(0, n - 6), n, ends[0] / 100, ends[1] / 100) for n in range(17)]
    drawn = Drawn(visit(judged(*nights, rule=rule)), 17, rule)
    assert drawn.bands() == drawn.bands(".for-ok") == [(0, 2, *ends), (3, 9, *ends), (10, 16, *ends)]


def test_a_breach_is_not_hidden_by_a_later_window_and_no_verdict_looks_like_none(visit):
    nights = (
        ("undecided", 0, 0, 0.01, 0.08),
        ("breach", 1, 1, 0.06, 0.09),
        ("undecided", 1, 2, 0.02, 0.07),
        ("ok", 1, 3, 0.02, 0.04),
    )
    drawn = Drawn(visit(judged(*nights)), 4)
    assert drawn.bands() == [(0, 0, 1, 8), (1, 1, 6, 9), (1, 3, 2, 4)]
    assert drawn.bands(".for-nearest") == [(0, 0, 1, 8)]


def test_one_versions_breach_is_not_drawn_as_all_traffics(visit):
    overview = judged(("undecided", 0, 0, 0.01, 0.04))
    its = overview.nights[0].nearest["novel_mass"].but(model="v2", lower=0.2, upper=0.4)
    breach = {"verdicts": {"novel_mass": "breach"}, "bases": {"novel_mass": "labels"}}
    drawn = Drawn(visit(changed(overview, 0, windows={"novel_mass": its}, **breach)), 1)
    assert drawn.bands() == drawn.bands(".for-nearest") == [(0, 0, 1, 4)]


def test_lanes_tell_verdicts_apart_by_place_and_carried_ones_by_shape(visit):
    drawn = Drawn(visit(overviews.story(late=2)), 32)
    assert drawn.nights(".lane-ok .full") == [0, 6, 12, 18]
    assert drawn.nights(".lane-undecided i") == [11, 24, 25]
    assert drawn.nights(".lane-breach .full") == [26, 29]
    assert drawn.nights(".lane-breach .thin") == [27, 28]
    assert drawn.nights(".lane-missing i") == drawn.nights(".plot .missing") == [30, 31]
    assert drawn.nights(".lane-audit i") == [0, 6, 12, 18, 26, 29]
    assert set(drawn.nights(".unlabeled")) == set(range(30)) - {0, 6, 12, 18, 26, 29}
    assert drawn.boxes(".thin")[0]["height"] < drawn.boxes(".full")[0]["height"] / 2
    dates = zip(drawn.chart.locator(".dates span").all_inner_texts(), drawn.boxes(".dates span"), strict=True)
    for text, box in dates:
        under = day(int((box["left"] + box["width"] / 2 - drawn.left) / drawn.step))
        assert text == f"{under:%b} {under.day}"


def test_a_night_that_failed_is_only_failed_with_a_record_or_without(visit):
    overview = overviews.overview([record(day(n), 0.02, 0.01, 400, "breach") for n in (1, 2, 5)], late=3)
    failures = dict.fromkeys(map(day, (0, 2, 3, 7)), "cut off")
    drawn = Drawn(visit(changed(overview, 2, failure="cut off").but(failures=failures)), 9)
    assert drawn.nights(".lane-failed i") == drawn.nights(".plot .failed") == [0, 2, 3, 7]
    assert drawn.nights(".lane-missing i") == [4, 6, 8]
    assert drawn.nights(".lane-breach i") == sorted(drawn.nights(".band")) == [1, 5]
    assert drawn.line("bound") == [None, 1, None, None, None, 1, None, None, None]
    timeline = Timeline.of(overview.nights, day(5), day(8), failures)
    assert [str(gap) for gap in timeline.gaps] == [str(day(4))]


def test_an_outdated_verdict_is_not_drawn_as_one(visit):
    overview = judged(("breach", 0, 0, 0.06, 0.09), ("breach", 1, 1, 0.06, 0.08))
    drawn = Drawn(visit(changed(overview, 1, outdated=True)), 2)
    assert drawn.nights(".lane-breach i") == drawn.nights(".for-breach") == [0]
    assert drawn.nights(".lane-outdated i") == drawn.nights(".for-nearest") == [1]


def test_each_night_has_its_own_limit_and_the_bound_that_its_policy_read(visit):
    nights = {0: (0.04, 0.06, "v1"), 1: (0.04, 0.06, "v1"), 3: (0.02, 0.05, "v2")}
    records = [record(day(n), 0.02, b, 400, limit=x, model=name) for n, (b, x, name) in nights.items()]
    drawn = Drawn(visit(changed(overviews.overview(records), 1, label_free_method="dkw")), 4)
    assert (drawn.line("limit"), drawn.line("bound")) == ([6, 6, None, 5], [4, 2, None, 2])
    assert drawn.line("robust") == [1, 1, None, 1]
    assert [drawn.span(box)[0] for box in drawn.boxes(".release")] == [3]


def test_scores_that_labels_refuted_are_left_out_back_to_the_start_of_those_labels(visit):
    overview = judged(*[("undecided", n, n, 0, 0.08) for n in range(2)], *[("ok", 1, 2, 0, 0.02)] * 4)
    for number in 2, 3:
        overview = changed(overview, number, scores_refuted_on=day(2))
    drawn = Drawn(visit(changed(overview, 5, accepts=True)), 6)
    assert drawn.line("bound") == [1, None, None, None, 1, None]
    assert drawn.line("robust") == [0.5, None, None, None, 0.5, None]


def test_an_interval_that_leaves_the_chart_is_marked_and_flattens_nothing(visit):
    vague = Figure(estimate=0.01, lower=0, upper=0.9, labels=3)
    page = visit(changed(overviews.story(7), 0, labeled={"novel_mass": vague}))
    ((first, last, _, top),) = Drawn(page, 7).bands(".cut-above")
    assert (first, last, top <= 20, "arrowhead" in page.inner_text("#history")) == (0, 0, True, True)


def test_scores_are_drawn_as_tail_shares_and_every_row_is_in_one_bar_of_the_set_sizes(visit):
    night = overviews.story(1).newest
    scores = night.scores.but(edges=(0, 0.2, 0.6, 1), calibration=(9, 1, 0), pool=(90, 9, 1))
    conformal = night.conformal.but(set_sizes={0: 10, 1: 50, 4: 10, 5: 10, 50: 5, 1000: 15})
    page = visit(overviews.overview([night.but(scores=scores, conformal=conformal)]))
    drawn = Drawn(page, 0, "scores")
    lines = [line["top"] for line in drawn.boxes(".grid")]  # 100%, 10%, 1% and 0.1%
    ticks = dict(
        zip(
            page.locator("#chart-scores .axis span").all_inner_texts(), drawn.boxes(".axis span"), strict=True
        )
    )
    zero, half = (ticks[text]["left"] + ticks[text]["width"] / 2 for text in ("0", "0.5"))
    for name, score, line in ("pool", 0.6, 2), ("anchors", 0.2, 1), ("threshold", 0.4312, 3):
        x, y = drawn.chart.locator(f".{name}").evaluate(END)
        assert (x, y) == pytest.approx((zero + 2 * score * (half - zero), lines[line]), abs=1)
    shares = [10, 50, 0, 0, 20, 0, 5, 15]
    assert page.locator("#chart-sizes dd").all_inner_texts() == [f"{share}.0%" for share in shares]
    widths = [box["width"] for box in page.locator("#chart-sizes i").evaluate_all(BOXES)]
    assert [100 * width / sum(widths) for width in widths] == pytest.approx(shares, abs=0.2)


@pytest.mark.parametrize("nights", [1, 9, 63, 127, 365])
def test_labels_can_be_read_on_each_screen_and_in_print_without_scripts(visit, nights):
    page = visit(overviews.year(nights), java_script_enabled=False)
    for width, media in (360, "screen"), (600, "screen"), (720, "screen"), (1280, "screen"), (700, "print"):
        page.set_viewport_size({"width": width, "height": 640})
        page.emulate_media(media=media)
        charts = page.evaluate(CHART_TEXT)
        assert len(charts) == 4
        assert all(chart["size"] >= 11 and not chart["lost"] for chart in charts), (width, charts)
    assert page.problems == []


def test_charts_follow_dark_mode_and_print_stays_light(visit):
    page = visit(overviews.story(), color_scheme="dark")
    red = "Number(getComputedStyle(document.querySelector('path.limit')).stroke.match(/\\d+/))"
    assert page.evaluate(red) > 200
    page.emulate_media(media="print")
    assert page.evaluate(red) < 50


@pytest.mark.parametrize("report", [True], indirect=True)
def test_with_no_rule_a_real_monitors_weeks_are_drawn_and_not_its_nights(tmp_path, visit):
    site, monday = Site(tmp_path / "monitor", "random"), LAST - monitors.day(LAST).weekday()
    for number in range(monday - 3, monday + 1):
        site.add_day(number, anchors=60, pool=400)
        site.run(number)
    page = visit(None, site.folder.read("report.html").decode(), dt.datetime.now(dt.UTC))
    week = json.loads(site.command("summary", "--by", "week", "--json").out)["periods"][0]["accuracy"]
    drawn = Drawn(page, LAST - monday + 4, "accuracy")
    assert [band[:2] for band in drawn.bands()] == [(0, 2), (3, 3)]
    assert drawn.bands()[0][2:] == pytest.approx((100 * week["lower"], 100 * week["upper"]), abs=0.7)


@pytest.mark.parametrize("report", [True], indirect=True)
def test_a_real_breach_from_scores_gives_way_to_the_window_that_refutes_it(tmp_path, visit):
    def look():
        return Drawn(visit(None, site.folder.read("report.html").decode(), dt.datetime.now(dt.UTC)), 1)

    site = Site(tmp_path / "monitor", data={"vouch": ["some answer names a new class"]})
    rng = np.random.default_rng(0)
    site.write_anchors(LAST, traffic(rng, 600, prefix="anchor"))
    site.write_pool(LAST, traffic(rng, 1500, 0.3).replace({"crypto": CLASSES[0]}))
    site.run(LAST)
    before = look()
    assert (before.line("bound")[0] > 5, before.nights(".unlabeled"), before.bands()) == (True, [0], [])
    site.answer_all()
    site.command("labels")
    after = look()
    assert (after.line("bound"), after.nights(".for-ok"), after.nights(".lane-ok i")) == ([None], [0], [0])


def test_a_split_that_flips_is_no_release_and_daily_ones_are_marked_only_for_new_classes():
    def marks(versions):
        """For each night, its versions' names, with their classes."""
        nights = []
        for night, served in zip(overviews.year().nights, versions, strict=False):
            lines = [
                ModelLine(
                    name=name, key=name, classes=classes, class_key=str(classes), rows=50, calibration=0
                )
                for name, classes in served.items()
            ]
            nights.append(night.but(model=lines[0], models=lines))
        changes = Timeline.of(nights, nights[-1].date, nights[-1].date, ()).model_changes
        return [model.name for model in changes.values()]

    assert marks([{"a": 5}, {"a": 5, "b": 5}, {"b": 5, "a": 5}, {"b": 5}, {"a": 5}]) == ["b", "a"]
    assert marks([{f"v{number}": 5 + (number >= 20)} for number in range(30)]) == ["v20"]
