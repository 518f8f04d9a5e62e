"""The report in a real headless Chromium."""

import datetime as dt

import pytest

from cppol.views.page import render
from tests.views import overviews

OPEN_ALL = "document.querySelectorAll('details').forEach(details => details.open = true)"
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
HISTORIES = {
    "story": overviews.story,
    "first night": overviews.first_night,
    "no night": lambda: overviews.overview([]),
    "stopped": lambda: overviews.story(19, late=400),
    "crowded year": overviews.crowded,
}


@pytest.mark.parametrize("history", HISTORIES)
def test_the_page_is_quiet_and_fits_each_screen(visit, history):
    overview = HISTORIES[history]()
    page = visit(overview)
    action = page.locator(".action").bounding_box()
    assert action["y"] + action["height"] < 640
    page.evaluate(OPEN_ALL)
    for width in 360, 720, 1280:
        page.set_viewport_size({"width": width, "height": 640})
        assert page.evaluate(OVERFLOW) == 0
    assert page.problems == []


@pytest.mark.parametrize(
    "text", ["<img src=x onerror=alert(1)>", """$x^2$ &amp; {{ 7*7 }} "'</title>--> 猫"""]
)
def test_users_text_stays_text_in_every_place(visit, text):
    page = visit(overviews.named(text))
    page.evaluate(OPEN_ALL)
    shown = page.inner_text("body")
    assert [place for place in overviews.PLACES.split() if f"{text} {place}" not in shown] == []
    assert f"{text} monitor" in page.title()
    assert page.locator("img").count() == 0
    assert page.problems == []


def test_markup_that_got_in_would_be_blocked_and_noticed(visit):
    overview = overviews.overview([])
    page = visit(overview, render(overview).replace("<main>", "<main><img src=x onerror=alert(1)>"))
    assert "dialog" not in page.problems
    assert any("Content Security Policy" in problem for problem in page.problems)


def test_a_page_opened_days_later_says_so_and_stops_looking_fine(visit):
    overview = overviews.story(1)
    html = render(overview)
    fresh = visit(overview, html, now=overview.drawn + dt.timedelta(hours=23))
    old = visit(overview, html, now=overview.drawn + dt.timedelta(days=3, hours=1))
    assert not fresh.is_visible("#stale")
    assert "was due on 2026-03-03 at 02:00 UTC" in old.inner_text("#stale")
    assert old.locator("#stale").bounding_box()["y"] < old.locator("#verdict").bounding_box()["y"]
    assert old.title().startswith("out of date")
    colour = "getComputedStyle(document.querySelector('#verdict h2')).color"
    assert old.evaluate(colour) != fresh.evaluate(colour)

    fresh.clock.fast_forward("01:00:00")  # left open on a wall
    assert fresh.is_visible("#stale")


def test_the_page_is_complete_without_scripts(visit):
    overview = overviews.story()
    page = visit(overview, java_script_enabled=False)
    assert overview.newest.reason in page.inner_text("#verdict")
    assert "2026-03-31 02:05 UTC" in page.inner_text("header")
    assert not page.is_visible("#stale")


def test_print_opens_the_details(visit):
    page = visit(overviews.story())
    page.emulate_media(media="print")
    assert page.locator("#estimates .segment").first.evaluate("segment => segment.checkVisibility()")
