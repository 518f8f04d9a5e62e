"""Which project a request goes to, and how often a project is read."""

import pytest

from cppol.config import Config
from cppol.config.data import Data
from cppol.labeling_tools import label_studio
from cppol.labels.intake import take_answers
from cppol.labels.projects import push_requests
from cppol.records.ledger import Item
from cppol.records.request_body import RequestBody
from cppol.store.folders import open_folder
from cppol.store.store import Store
from tests.labels.support import request
from tests.monitors import Site, day
from tests.services.studio_stand_in import studio_stand_in


@pytest.fixture
def studio():
    with studio_stand_in() as studio:
        yield studio


@pytest.fixture
def config(studio):
    return Config(name="pets", data=Data(anchor_sampling="random"), label_studio=studio.settings)


@pytest.fixture
def store(tmp_path):
    return Store.open(open_folder(str(tmp_path)))


def ask(store, number, name="a", show=(), **fields):
    """With a request for the night's rows 1 and 2."""
    items = [Item(item=f"r{day(number):%y%m%d}-{name}{row}", id=row) for row in "12"]
    body = RequestBody(scan="", classes=["cat", "dog"], show=show, rows=(), items=items)
    store, path = store.put(day(number), f"{name}.json", body)
    asked = request(f"{day(number)}-{name}").but(night=day(number), body=path, **{"sample": True} | fields)
    return store.but(requests=(*store.manifest.requests, asked))


def pushed(store, config):
    store, problems = push_requests(store, config)
    assert problems == []
    return store, [request.project for request in store.manifest.requests]


def test_the_sample_of_one_model_and_form_shares_a_project(studio, config, store):
    store, _ = pushed(ask(store, 1), config)
    store = ask(ask(ask(store, 2), 2, "b", purpose="follow-up"), 2, "c", sample=False)
    store = ask(ask(ask(store, 3, model="new"), 4, show=["text"]), 5, show=["text"])
    for _ in range(2):  # as after a crash that lost the receipts
        assert pushed(store, config)[1] == [1, 1, 1, 2, 3, 4, 4]
        assert studio.items(1) == [f"r26030{key}{row}" for key in ("1-a", "2-a", "2-b") for row in "12"]


def test_a_deleted_shared_project_is_replaced(studio, config, store):
    store, _ = pushed(ask(store, 1), config)
    del studio.tasks[1]
    assert pushed(ask(ask(store, 2), 3), config)[1] == [1, 2, 2]


def test_a_shared_project_is_pulled_once_and_an_answer_touches_only_its_night(studio, config, store):
    store, _ = pushed(ask(ask(ask(store, 1), 2), 3), config)
    assert studio.exports == [1]
    first, _, second, *_ = studio.tasks[1]
    studio.annotate(first, "cat")
    store, _ = take_answers(store, config, day(3))
    before = store.answers(day(1))
    for label in ("cat", "dog"):
        studio.annotate(second, label)
        studio.exports.clear()
        store, problems = take_answers(store, config, day(3))
        assert (studio.exports, problems, store.answers(day(1))) == ([1], [], before)
        assert [t.answer.label for t in store.answers(day(2)).taken if not t.withdrawn] == [label]
    assert [taken.answer.label for taken in before.taken] == ["cat"]


@pytest.mark.parametrize(("outcome", "projects"), [("failed", [None, 2]), ("in_progress", [None, None])])
def test_only_a_slow_server_holds_back_other_requests(studio, config, store, monkeypatch, outcome, projects):
    monkeypatch.setattr(label_studio, "_IMPORT_PAUSES", (0, 0))
    studio.outcomes = [outcome]
    store, problems = push_requests(ask(ask(store, 1, sample=False), 2), config)
    assert ([request.project for request in store.manifest.requests], len(problems)) == (projects, 1)
    assert pushed(store, config)[1] == [1, 2]


def test_an_import_that_fails_in_the_background_is_pushed_again(studio, tmp_path):
    site = Site(tmp_path, label_studio=studio.settings)
    site.add_day(1, anchors=150, pool=400)
    studio.outcomes = ["failed"]
    assert "not in Label Studio yet" in site.try_run(1).err
    assert site.try_run(1).err == ""
    (audit,) = site.requests()
    assert studio.items(audit["project"]) == list(site.filled(audit)["item"])
