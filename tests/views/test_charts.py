"""What the charts draw, read back from their figures."""

import numpy as np
import pytest

from cppol.records.history import Figure
from cppol.records.night import ModelLine
from cppol.views import night_charts, time_charts
from cppol.views.svg import NARROW, WIDE
from cppol.views.timeline import Timeline
from tests.views import overviews

# For each chart on show: its smallest text in pixels, and any label that overlaps another or leaves its card.
CHART_TEXT = """[...document.querySelectorAll('figure svg')].filter(svg => svg.checkVisibility()).map(svg => {
    const texts = [...svg.querySelectorAll('text')], box = text => text.getBoundingClientRect();
    const card = box(svg.closest('figure'));
    const meet = (a, b) => a.left < b.right && b.left < a.right
        && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    const lost = text => box(text).left < card.left || box(text).right > card.right
        || texts.some(other => other !== text && meet(box(text), box(other)));
    const sizes = texts.map(text => parseFloat(getComputedStyle(text).fontSize));
    return {
        size: Math.min(...sizes) * svg.getScreenCTM().a,
        lost: texts.filter(lost).map(text => text.textContent),
    };
})"""


def timeline_of(overview):
    return Timeline.of(overview.nights, overview.newest.date, overview.due)


def drawn(figure, name):
    return figure.findobj(lambda artist: artist.get_gid() == name)[0]


def lane(figure, name):
    """The nights that a lane marks."""
    spans = [path.get_extents() for path in drawn(figure, name).get_paths()]
    return [night for span in spans for night in range(round(span.x0 + 0.5), round(span.x1 + 0.5))]


def test_each_night_has_its_own_limit_bound_and_interval_and_a_gap_has_none():
    overview = overviews.year()
    figure = time_charts.novel_mass(timeline_of(overview), set(), WIDE)
    expected = np.full((365, 4), np.nan)
    for night in overview.nights:
        own, place = night.labeled["novel_mass"], (night.date - overviews.START).days
        expected[place] = night.limits["novel_mass"], night.label_free.exact, own.lower, own.upper
    assert set(expected[[0, -1], 0]) == {0.06, 0.05}
    np.testing.assert_equal(drawn(figure, "limit").get_ydata()[::2], expected[:, 0])
    np.testing.assert_equal(drawn(figure, "bound").get_ydata()[::2], expected[:, 1])
    np.testing.assert_equal(drawn(figure, "intervals").get_ydata().reshape(-1, 3)[:, :2], expected[:, 2:])
    assert lane(figure, "missing-full") == np.flatnonzero(np.isnan(expected[:, 0])).tolist()
    assert set(drawn(figure, "models").get_xdata()) == {139.5, 279.5}


def test_the_bound_is_the_one_that_the_policy_read():
    overview = overviews.story()
    overview = overview.but(nights=tuple(night.but(label_free_method="dkw") for night in overview.nights))
    figure = time_charts.novel_mass(timeline_of(overview), set(), NARROW)
    assert drawn(figure, "bound").get_ydata()[-1] == overview.newest.novel_mass.label_free.dkw


def test_lanes_tell_verdicts_apart_by_place_and_carried_ones_by_shape():
    figure = time_charts.novel_mass(timeline_of(overviews.story(late=2)), {overviews.day(12)}, NARROW)
    assert lane(figure, "ok-full") == [0, 6, 12, 18]
    assert lane(figure, "undecided-full") == [11, 24, 25]
    assert lane(figure, "breach-full") == [26, 29]
    assert lane(figure, "breach-thin") == [27, 28]
    assert lane(figure, "missing-full") == [30, 31]
    assert lane(figure, "audit-full") == [12]


def test_a_night_without_labels_is_shaded_to_the_top():
    figure = time_charts.novel_mass(timeline_of(overviews.first_night()), set(), NARROW)
    shade = drawn(figure, "open").get_paths()[0].get_extents()
    assert (shade.y0, shade.y1) == (0, figure.axes[0].get_ylim()[1])


def test_an_interval_that_leaves_the_chart_is_marked():
    overview = overviews.story(7)
    vague = Figure(estimate=0.01, lower=0, upper=0.9, labels=3)
    first = overview.nights[0].but(labeled={"novel_mass": vague})
    figure = time_charts.novel_mass(
        timeline_of(overview.but(nights=(first, *overview.nights[1:]))), set(), WIDE
    )
    assert figure.axes[0].get_ylim()[1] < 0.2
    assert drawn(figure, "^").get_xdata().tolist() == [0]


def test_scores_are_drawn_as_tail_shares():
    counts = overviews.story(1).newest.scores.but(
        edges=(0, 0.2, 0.6, 1), calibration=(9, 1, 0), pool=(90, 9, 1)
    )
    figure = night_charts.scores(counts, 0.4)
    np.testing.assert_allclose(10 ** drawn(figure, "pool").get_ydata(), [1, 0.1, 0.01])
    np.testing.assert_allclose(10 ** drawn(figure, "anchors").get_ydata(), [1, 0.1, np.nan])


def test_every_row_is_in_one_bar_of_the_set_sizes():
    bars = night_charts.set_sizes({0: 10, 1: 50, 4: 10, 5: 10, 50: 5, 1000: 15}).axes[0].patches
    assert [bar.get_width() for bar in bars] == pytest.approx([0.1, 0.5, 0, 0, 0.2, 0, 0.05, 0.15])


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
        changes = Timeline.of(nights, nights[-1].date, nights[-1].date).model_changes
        return [model.name for model in changes.values()]

    assert marks([{"a": 5}, {"a": 5, "b": 5}, {"b": 5, "a": 5}, {"b": 5}, {"a": 5}]) == ["b", "a"]
    assert marks([{f"v{number}": 5 + (number >= 20)} for number in range(30)]) == ["v20"]


@pytest.mark.parametrize("history", [overviews.story, overviews.first_night, overviews.year])
def test_labels_can_be_read_on_each_screen_without_scripts(visit, history):
    page = visit(history(), java_script_enabled=False)
    for width in 360, 720, 1280:
        page.set_viewport_size({"width": width, "height": 640})
        charts = page.evaluate(CHART_TEXT)
        assert charts
        assert all(chart["size"] >= 10.5 and not chart["lost"] for chart in charts), charts


def test_charts_follow_dark_mode_and_print_stays_light(visit):
    page = visit(overviews.story(), color_scheme="dark")
    red = "Number(getComputedStyle(document.querySelector('#novel-wide-limit path')).stroke.match(/\\d+/))"
    assert page.evaluate(red) > 200
    page.emulate_media(media="print")
    assert page.evaluate(red) < 50
    assert page.locator("figure svg:visible").count() == 5
