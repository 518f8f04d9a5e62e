"""The labeling page, in real Chromium."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cppol.labels.returned import read_answers
from tests.monitors import CLASSES, Site, traffic
from tests.real_data import real_table
from tests.views.browser import watched_page

HOSTILE = '</script><img src=x onerror="alert(1)"> {{ 7*7 }} =cmd|x \u202e<!--'


@pytest.fixture
def open_page(browser):
    """`page.problems` lists errors, dialogs and requests for anything but the page."""
    contexts = []

    def opened(site, name="Ada", width=1100, **options):
        file = Path(site.folder.location(site.requests("audit")[-1]["sheet"])).with_suffix(".html")
        contexts.append(browser.new_context(viewport={"width": width, "height": 720}, **options))
        page = watched_page(contexts[-1], file)
        page.goto(file.as_uri())
        page.keyboard.type(f"{name}\n")
        return page

    yield opened
    for context in contexts:
        context.close()


def save(page, site, keys="Control+s"):
    with page.expect_download() as saved:
        page.keyboard.press(keys)
    shutil.copy(
        saved.value.path(), target := site.folder.location(f"labels/{saved.value.suggested_filename}")
    )
    return Path(target)


def listed(page):
    return page.locator("#options li b").all_inner_texts()


def data_of(site):
    html = site.folder.read(site.requests("audit")[-1]["sheet"].replace(".csv", ".html")).decode()
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])


def small(folder, texts=None, **sections):
    site, rng = Site(folder, data={"show": ["text"]}, **sections), np.random.default_rng(0)
    anchors = traffic(rng, 300, prefix="anchor")
    anchors.loc[anchors.index[anchors["label"] == "refund"][:9], "label"] = "billing"
    site.write_anchors(1, anchors.assign(text="about " + anchors["label"] + " " + anchors["id"]))
    pool = traffic(rng, 6)
    site.write_pool(1, pool.assign(text=texts or pool["text"]))
    site.run(1)
    return site


@pytest.fixture(scope="module")
def guided(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guided")
    (folder / "guide.csv").write_text("class,description,examples\nlogin,Locked out,forgot my password\n")
    return small(folder, labeling={"guide": "guide.csv"})


def test_it_searches_names_descriptions_and_examples_and_shows_confused_classes_together(guided, open_page):
    page = open_page(guided)
    assert listed(page) == CLASSES
    for typed, first in (("WARR", "warranty"), ("lock", "login"), ("passw", "login"), ("ivery", "delivery")):
        page.fill("#query", typed)
        assert listed(page)[0] == first
    page.fill("#query", "ref")
    assert listed(page) == ["refund", "billing", "ref"]
    assert page.locator("#options li").first.inner_text().count("about refund anchor") == 4
    assert page.problems == []


def test_it_holds_nothing_of_the_models_answers_and_chooses_nothing_by_itself(guided, open_page):
    sheet = guided.filled(guided.requests()[0])
    assert data_of(guided)["rows"] == sheet[["item", "id", "text"]].to_numpy().tolist()
    page = open_page(guided)
    page.keyboard.press("Enter")
    assert (page.inner_text("#count"), page.locator("[aria-selected=true]").count()) == ("0 of 6", 0)


def test_it_keeps_progress_goes_back_and_saves_a_sheet_that_counts(tmp_path, open_page):
    site = small(tmp_path)
    page = open_page(site, "Ada L.")
    page.keyboard.type("bi\n+crypto coins\n?\n")
    page.reload()
    assert (page.inner_text("#count"), page.input_value("#place"), page.is_hidden("#hello")) == (
        "3 of 6",
        "4",
        True,
    )
    page.keyboard.type("cr\n+\n")
    for _ in range(5):
        page.keyboard.press("ArrowLeft")
    assert page.inner_text("#given") == "Your answer: billing"
    page.keyboard.type("lo\n")
    file = save(page, site)
    answers, problems = read_answers(file.name, file.read_bytes())
    assert [one.label for one in answers] == ["login", "crypto coins", "?", "crypto coins", "NOVEL"]
    assert ({one.labeler for one in answers}, problems, page.problems) == ({"Ada L."}, [], [])
    assert site.command("labels").err == ""
    site.add_day(2, anchors=0, pool=50)
    site.run(2)
    assert data_of(site)["names"] == ["crypto_coins"]


def test_two_monitors_of_one_name_save_under_different_names(tmp_path, open_page):
    names = set()
    for site in (small(tmp_path / "a"), small(tmp_path / "b", texts=list("abcdef"))):
        page = open_page(site)
        page.keyboard.type("bi\n")
        names.add(save(page, site).name)
    assert [name.startswith("test-2026-03-01-audit-") for name in names] == [True, True]


def test_users_text_stays_text_and_fits_a_phone(tmp_path, open_page):
    pd.DataFrame({"class": ["login"], "description": [HOSTILE]}).to_csv(tmp_path / "guide.csv", index=False)
    texts = [f"{HOSTILE} {'w' * 300}"] * 6
    site = small(tmp_path, texts, name=HOSTILE, labeling={"guide": "guide.csv"})
    page = open_page(site, "=1+1", width=340, has_touch=True)
    assert (page.text_content("#cells dd"), page.locator("img").count()) == (texts[0], 0)
    assert HOSTILE in page.text_content("#options")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.tap("#options li >> nth=1")
    page.tap("#unsure")
    page.tap("#new")
    page.keyboard.type("@sum(1)\n")
    saved = pd.read_csv(save(page, site))[:3]
    assert (saved["label"].tolist(), set(saved["labeler"])) == (["delivery", "?", "'@sum(1)"], {"'=1+1"})
    assert page.problems == []


def test_right_to_left_text_runs_that_way(tmp_path, open_page):
    page = open_page(small(tmp_path, ["أين بطاقتي؟"] * 6))
    assert page.eval_on_selector("#cells dd", "cell => getComputedStyle(cell).direction") == "rtl"


def test_cannot_tell_is_never_written_as_a_class(tmp_path):
    site = Site(tmp_path)
    site.write_pool(1, traffic(np.random.default_rng(0), 20, classes=["?", "novel", "a"]))
    site.run(1)
    assert (data_of(site)["gap"], data_of(site)["unnamed"]) == ("unsure", "something new")


def keys_for(page, name):
    """What a labeler would press: the name's start or its initials, and then down to it."""
    starts = [name.lower().replace("_", " "), "".join(word[0] for word in name.lower().split("_"))]
    ways = []
    for typed in (start[:length] for start in starts for length in range(1, min(len(start), 5) + 1)):
        page.fill("#query", typed)
        if name in (shown := listed(page)[:4]):
            ways.append([*typed, *["ArrowDown"] * shown.index(name), "Enter"])
    page.fill("#query", "")
    return min(ways, key=len, default=[*starts[0], "Enter"])


def banking(folder):
    rows, rng = real_table("banking77"), np.random.default_rng(0)
    site, known = Site(folder, name="Banking", data={"show": ["text"]}), rows[~rows["is_novel"]]
    pool = pd.concat([known[:2970], rows[rows["is_novel"]].sample(15, random_state=rng)])
    site.write_anchors(1, known[2970:].drop(columns="is_novel"))
    site.write_pool(1, pool.drop(columns="is_novel").astype({"id": str}))
    assert site.run(1)["verdict"] == "undecided"
    return site, set(known["label"])


def test_a_sheet_of_banking77_is_labeled_by_keyboard_and_settles_the_night(tmp_path, open_page):
    site, classes = banking(tmp_path)
    page, labels, learnt, pressed = open_page(site), site.filled(site.requests()[0])["label"], {}, 0
    for label in labels:
        if label in classes:
            keys = learnt[label] = learnt.get(label) or keys_for(page, label)
        else:
            keys = ["+", *label, "Enter"]
        for key in keys:
            page.keyboard.press(key)
        pressed += len(keys)
    print(f"{pressed / len(labels):.2f} keys a row, on {len(labels)} rows")
    assert pd.read_csv(save(page, site, "Enter"))["label"].tolist() == labels.tolist()
    site.command("labels")
    assert (site.show(1)["verdict"], pressed / len(labels) <= 5, page.problems) == ("ok", True, [])
