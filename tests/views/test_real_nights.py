"""The page of a real monitor, in a browser, on nights that went wrong and on earlier nights."""

import datetime as dt
import re
from collections import Counter

import numpy as np
import pytest

from tests.clock import LAST
from tests.monitors import CLASSES, Site, cppol, day, traffic

pytestmark = pytest.mark.parametrize("report", [True], indirect=True)
LEAVES_ITS_CARD = """[...document.querySelectorAll('#nights :is(summary, li, p)')]
    .filter(one => one.checkVisibility())
    .filter(one => one.scrollWidth > one.clientWidth + 1 || one.getBoundingClientRect().right > innerWidth)
    .length"""


@pytest.fixture
def ok(tmp_path):
    site = Site(tmp_path / "monitor", "random")
    site.add_day(LAST, pool=1000)
    assert site.run(LAST)["verdict"] == "ok"
    return site


def test_a_page_drawn_in_the_evening_is_out_of_date_once_the_next_night_is_due(ok, look):
    due = dt.datetime.combine(day(LAST + 2), dt.time(2), dt.UTC)
    assert not look(ok, due - dt.timedelta(minutes=1)).is_visible("#stale")
    assert f"was due on {due:%Y-%m-%d} at 02:00" in look(ok, due).inner_text("#stale")
    ok.configure(schedule={"cron": "30 6 * * *"})
    ok.run(LAST)
    assert not look(ok, due + dt.timedelta(hours=4)).is_visible("#stale")


@pytest.mark.parametrize("first", [True, False])
def test_a_missing_pool_gives_its_cause_and_a_command_that_finds_it(tmp_path, look, first):
    site = Site(tmp_path / "monitor")
    site.add_day(LAST - 1, pool=400)
    assert first or site.run(LAST - 1)
    assert site.try_run(LAST).status == 2
    page = look(site)
    assert f"There is no pool for {day(LAST)}" in page.inner_text("#verdict")
    _, command, _, *flags = page.locator("#verdict code").first.inner_text().split()
    assert cppol(command, site.location, *flags).status == 2


def test_each_night_opens_to_its_reason_and_reads_on_any_screen_and_in_print(tmp_path, look):
    site = Site(tmp_path / "monitor", "random", policy={"min_accuracy": 0.8, "evidence_days": 0})
    frames = [traffic(np.random.default_rng(n), 600, prefix=f"{n}-") for n in range(2)]
    frames[0].loc[:200, "label"] = "login"
    for number, anchors in zip((LAST - 2, LAST), frames, strict=True):
        site.add_day(number, anchors=0, pool=1000)
        site.write_anchors(number, anchors)
        site.run(number)
    page, early = look(site), f"#n{day(LAST - 2)}"
    assert re.search(r"breach\s+accuracy \d", page.inner_text(f"{early} summary"))
    assert site.show(LAST - 2)["reason"] not in page.inner_text("#nights")
    page.click(f"{early} summary")
    assert site.show(LAST - 2)["reason"] in page.inner_text(early)
    assert re.search(r"Accuracy: .* from 600 labels; minimum 80%", page.inner_text(early))
    for width, media in (390, "screen"), (1280, "screen"), (720, "print"):
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(media=media)
        assert page.evaluate(LEAVES_ITS_CARD) == 0
        assert all(str(day(LAST - back)) in page.inner_text("#nights") for back in range(3))


def test_a_new_budget_shows_after_a_rerun(ok, look):
    ok.configure(labeling={"monthly_budget": 1234})
    ok.run(LAST)
    assert "of 1,234 rows" in look(ok).inner_text("#requests")


def test_a_refused_sheet_is_flagged_at_the_top_and_rules_that_share_labels_say_so_once(tmp_path, look):
    site = Site(tmp_path / "monitor", policy={"min_accuracy": 0.8, "min_coverage": 0.7})
    site.add_day(LAST - 1, pool=1000)
    site.run(LAST - 1)
    site.answer_all()
    site.add_day(LAST, pool=1000)
    site.run(LAST)
    site.hand_in(site.filled(site.requests()[0]).assign(item=lambda sheet: sheet["item"] + "x"), "other.csv")
    site.command("labels")
    page = look(site)
    assert "other.csv" in page.locator("#verdict dd").first.inner_text()
    top = " ".join(page.inner_text(part) for part in ("#verdict", "#rules", "#shared"))
    sentences = Counter(re.findall(r"From [^.]*? labels[^.]*\.", top))
    assert set(sentences.values()) == {1}


def test_drift_is_called_drift(tmp_path, look):
    site = Site(tmp_path / "monitor", data={"vouch": ["some answer names a new class"]})
    rng = np.random.default_rng(0)
    site.write_anchors(LAST, traffic(rng, 600, prefix="anchor"))
    site.write_pool(LAST, traffic(rng, 1500, 0.3).replace({"crypto": CLASSES[0]}))
    site.run(LAST)
    site.answer_all()
    site.command("labels")
    page = look(site)
    assert (page.inner_text("#verdict h2"), "Drift: at least" in page.inner_text("#rules")) == ("ok", True)
    assert "which includes drift" in page.text_content(f"#n{day(LAST)}")
