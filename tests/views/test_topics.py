"""Topics, periods, versions, labelers and the judge on the page of a real monitor, in a browser."""

import datetime as dt
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tests.monitors import Site, day, traffic
from tests.pipeline.test_versions import MORE, rows_of
from tests.pipeline.test_versions import night as served
from tests.topics.simulated import WORDS, messages

pytestmark = pytest.mark.parametrize("report", [True], indirect=True)
LAST = (dt.datetime.now(dt.UTC).date() - day(1)).days  # yesterday's number


def test_a_breach_from_scores_shows_rows_and_then_topics_and_text_can_be_kept_out(tmp_path, look):
    site, rng = Site(tmp_path / "monitor", data={"show": ["text"]}), np.random.default_rng(0)
    site.write_anchors(LAST - 1, messages(rng, 600, {}, prefix="anchor"))
    for number in (LAST - 1, LAST):
        site.write_pool(number, messages(rng, 1500, {"crypto": 0.25}))
        assert site.run(number)["rules"]["novel_mass"]["basis"] == "label-free"
    page = look(site)
    ids = page.locator("#suspects tbody code").all_inner_texts()
    assert Counter(site.truth[LAST][name] for name in ids)["crypto"] >= 6
    assert len(pd.read_parquet(page.locator("#suspects > p code").last.inner_text())) == 1500
    assert f"first found on {day(LAST - 1)}, so this is its night 2" in page.inner_text("#verdict")
    site.answer_all()
    site.command("labels")
    shown = (page := look(site)).inner_text("#topics")
    lower, upper = map(float, re.findall(r"\(([\d.]+)% to ([\d.]+)%\)", shown)[-1])
    assert (lower < 25 < upper, "bitcoin" in shown or "wallet" in shown) == (True, True)
    site.configure(report={"text": False})
    site.command("labels")
    everything = look(site).content()
    assert "crypto" in everything
    assert [word for word in WORDS["crypto"].split() if word in everything] == []


def test_periods_weak_classes_cost_and_the_old_model_beside_the_new(tmp_path, look):
    site = Site(tmp_path / "monitor", "random", labeling={"price": 0.5})
    for number, model in ((LAST - 1, "<b>v1"), (LAST, "v2")):
        rng = np.random.default_rng(number)
        rows = traffic(rng, 3000).assign(model=model)
        if model != "v2":
            rows.loc[rows["label"] == "refund", "label"] = "login"
        site.write_pool(number, rows)
        site.write_anchors(number, rows[:1500][["id", "label"]])
        site.run(number)
    page = look(site)
    new, old = page.locator("#models tbody tr").all_inner_texts()
    assert ("<b>v1" in old, "Weak: login" in old, "v2" in new, "Weak" in new) == (
        True,
        True,
        True,
        False,
    )
    assert page.inner_text("#periods").count("costing 0.00") == 2


def test_a_canary_with_more_classes_has_its_line(tmp_path, look):
    site = Site(tmp_path / "monitor")
    for number in (LAST - 2, LAST - 1, LAST):
        canary = [rows_of("<b>v2", 60, number=number, classes=MORE)] if number > LAST - 2 else []
        served(site, number, rows_of("v1", 300, number=number), *canary)
    page = look(site)
    assert [row.split()[0] for row in page.locator("#models tbody tr").all_inner_texts()] == ["v1", "<b>v2"]
    assert "60 rows" in page.inner_text("#checks").partition("<b>v2")[2]
    assert f"New model on {day(LAST - 1)}: <b>v2" in page.inner_text("#nights")
