"""The round trip through a real Label Studio. `make test-services` runs these."""

from contextlib import closing

import pytest

from cppol.config import LabelStudio
from cppol.errors import CppolError, InputError
from cppol.labeling_tools import label_studio as module
from cppol.labeling_tools.protocol import SKIPPED
from cppol.labels import projects
from cppol.labels.returned import read_answers
from cppol.records.ledger import Item
from cppol.records.request_body import RequestBody
from tests.labels.support import items, request
from tests.monitors import CLASSES as SITE_CLASSES
from tests.monitors import Site
from tests.services.label_studio import label_studio as label_studio

pytestmark = pytest.mark.services

CLASSES = ["cat", "dog", "skip"]


def connect(server, token=None):
    return closing(LabelStudio(url=server.url + "/", token=token or server.token).connect())


def push(studio, monitor, asked, sheet, classes, show, guide=None):
    body = RequestBody(scan="", classes=classes, show=show, rows=(), items=sheet)
    return projects.push(studio, monitor, asked, body, guide=guide)


@pytest.fixture
def studio(label_studio):
    with connect(label_studio) as studio:
        yield studio


def test_answers_come_back_alike_by_pull_and_by_either_export(label_studio, studio):
    sheet = items(['a "quoted", été', "b", "c", "d", "e", ""])
    project = push(studio, "pets", request("round-trip"), sheet, CLASSES, ["text"])
    assert studio.pull(project) == []
    tasks = label_studio.tasks(project)
    assert [task["data"]["shown_1"] for task in tasks] == [it.show["text"] for it in sheet]
    assert not any(task["predictions"] for task in tasks)

    label_studio.annotate(tasks[0], new_class="Red Fox")
    only_new = label_studio.export(project, "CSV").content
    assert [answer.label for answer in read_answers("export.csv", only_new)[0]] == ["Red Fox"]

    label_studio.annotate(tasks[1], "cat")
    label_studio.annotate(tasks[1], "dog")
    label_studio.annotate(tasks[2], "skip")
    label_studio.annotate(tasks[3])
    label_studio.annotate(tasks[4], skip=True)
    given = [(0, "Red Fox"), (1, "cat"), (1, "dog"), (2, "skip"), (3, SKIPPED), (4, SKIPPED)]
    expected = sorted((sheet[n].item, label) for n, label in given)

    pulled = studio.pull(project)
    assert sorted((answer.item, answer.label) for answer in pulled) == expected
    assert pulled[0].task == tasks[0]["id"]
    for kind, found in [("JSON", expected), ("CSV", expected[1:])]:  # its CSV leaves out skipped tasks
        answers, problems = read_answers(f"export.{kind}", label_studio.export(project, kind).content)
        assert (sorted((answer.item, answer.label) for answer in answers), problems) == (found, [])
        assert {answer.labeler for answer in (*answers, *pulled)} == {"1"}


@pytest.mark.parametrize("posts", [1, 2, 3])
def test_a_crash_and_a_retry_duplicate_nothing(label_studio, studio, monkeypatch, posts):
    monkeypatch.setattr(module, "_BATCH", 2)
    sheet, asked = items("abcde"), request(f"crash-{posts}")
    with connect(label_studio) as doomed:
        call, done = doomed._api.call, []

        def call_then_crash(method, path, **options):
            answer = call(method, path, **options)
            done.append(method)
            if done.count("POST") == posts:
                raise KeyboardInterrupt
            return answer

        monkeypatch.setattr(doomed._api, "call", call_then_crash)
        with pytest.raises(KeyboardInterrupt):
            push(doomed, "pets", asked, sheet, CLASSES, ["text"])

    (project,) = {push(studio, "pets", asked, sheet, CLASSES, ["text"]) for _ in range(2)}
    assert label_studio.call("GET", "/api/projects/", params={"title": asked.id}).json()["count"] == 1
    assert [task["data"]["item"] for task in label_studio.tasks(project)] == [it.item for it in sheet]


def test_monitors_whose_titles_are_cut_alike_get_a_project_each(studio):
    names = ["m" * 99 + "a", "m" * 99 + "b"]
    assert len({push(studio, name, request("alike"), items("a"), CLASSES, []) for name in names}) == 2


def test_users_text_stays_text_among_a_thousand_classes(label_studio, studio):
    hostile = ['"/><HyperText name="x" value="$item"/>', "$item", "a & b", "<!-- x", "{{idx}}", "$5 <'off'>"]
    classes = [*hostile, *(f"class_{n}" for n in range(994))]
    sheet = [Item(item="r1-a", id="$item", show=dict.fromkeys([*hostile, "item", "label"], "<b>$item\x00"))]
    guide = dict(zip(classes, hostile, strict=False))
    project = push(studio, hostile[0], request("hostile"), sheet, classes, list(sheet[0].show), guide)

    stored = label_studio.call("GET", f"/api/projects/{project}/").json()
    assert set(stored["parsed_label_config"]) == {"label", "new_class"}
    assert sorted(stored["parsed_label_config"]["label"]["labels"]) == sorted(classes)
    assert stored["label_config"].count('value="$') == len(sheet[0].show)
    assert stored["label_config"].count("small&gt;") == 2 * len(guide)
    label_studio.annotate(label_studio.tasks(project)[0], "$item")
    assert [(answer.item, answer.label) for answer in studio.pull(project)] == [("r1-a", "$item")]


def test_a_personal_token_is_exchanged_and_renewed(label_studio, caplog):
    personal = label_studio.call("POST", "/api/token/").json()["token"]
    with caplog.at_level(1), connect(label_studio, personal) as studio:
        project = push(studio, "pets", request("personal"), items("ab"), CLASSES, ["text"])
        label_studio.annotate(label_studio.tasks(project)[0], "cat")
        first = studio._api._access
        studio._api._access = first[:-8]  # refused, as it would be after five minutes
        assert [answer.label for answer in studio.pull(project)] == ["cat"]
    assert personal not in caplog.text
    assert first not in caplog.text

    label_studio.call("POST", "/api/token/blacklist/", json={"refresh": personal})
    with connect(label_studio, personal) as studio, pytest.raises(InputError, match="refused the token"):
        studio.check()


@pytest.mark.parametrize("token", ["0" * 40, "eyJa.eyJb.c"])
def test_a_wrong_token_is_named_as_the_cause(label_studio, studio, token):
    studio.check()
    with connect(label_studio, token) as wrong, pytest.raises(InputError, match="refused the token"):
        wrong.check()


def test_the_address_of_a_page_is_named_as_the_cause(label_studio):
    settings = LabelStudio(url=f"{label_studio.url}/projects/1/data", token=label_studio.token)
    with (
        closing(settings.connect()) as studio,
        pytest.raises(CppolError, match=r"Check that label_studio\.url"),
    ):
        studio.check()


def test_a_deleted_project_is_an_error_and_not_an_empty_answer(label_studio, studio):
    project = push(studio, "pets", request("deleted"), items("a"), CLASSES, [])
    label_studio.call("DELETE", f"/api/projects/{project}/")
    with pytest.raises(CppolError, match=f"{project}.*404"):
        studio.pull(project)


def test_a_request_is_answered_in_label_studio_and_settles_its_night(label_studio, tmp_path, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_TOKEN", label_studio.token)
    site = Site(
        tmp_path,
        data={"show": ["text"]},
        policy={"max_novel_mass": 0.1},
        labeling={"max_per_request": 80},
        label_studio={"url": label_studio.url, "token": "env:LABEL_STUDIO_TOKEN"},
    )
    site.add_day(1, novel=0.4, visible=False)  # the scores cannot show this breach
    assert site.run(1)["verdict"] == "undecided"
    (audit,) = site.requests("audit")
    tasks = label_studio.tasks(audit["project"])
    assert [task["data"]["item"] for task in tasks] == list(site.filled(audit)["item"])

    label_studio.annotate(tasks[0], skip=True)
    for task in tasks[1:]:
        truth = site.truth[1][task["data"]["row_id"]]
        label_studio.annotate(task, **{"choice" if truth in SITE_CLASSES else "new_class": truth})
    site.add_day(2, novel=0.4, visible=False)
    site.run(2)

    night = site.show(1)
    assert (night["verdict"], night["revision"]) == ("breach", 2)
    true = list(site.truth[1].values()).count("crypto") / len(site.truth[1])  # the interval is of this pool
    assert night["novel_mass"]["labeled"]["lower"] < true < night["novel_mass"]["labeled"]["upper"]
    settled = site.requests("audit")[0]
    assert (settled["status"], settled["answered"], settled["gaps"]) == ("settled", len(tasks) - 1, 1)
    shared = [one["rows"] for one in site.requests() if one["project"] == audit["project"]]
    assert len(label_studio.tasks(audit["project"])) == sum(shared)  # the next sample joins it, once
    assert not any(label_studio.token.encode() in site.folder.read(path) for path in site.files())


def test_the_sample_grows_in_one_project_until_that_is_deleted(label_studio, studio):
    sheet, asked = items("abcd"), request("sample").but(sample=True)
    project = push(studio, "pets", asked, sheet[:2], CLASSES, ["text"])
    assert push(studio, "pets", asked, sheet[:2], CLASSES, ["text"]) == project
    later = (
        "pets",
        request("later").but(sample=True),
        RequestBody(scan="", classes=CLASSES, show=["text"], rows=(), items=sheet[2:]),
    )
    for _ in range(2):
        with connect(label_studio) as again:
            assert projects.push(again, *later, project) == project
    assert [task["data"]["item"] for task in label_studio.tasks(project)] == [it.item for it in sheet]

    label_studio.call("DELETE", f"/api/projects/{project}/")
    with connect(label_studio) as again:
        assert len(label_studio.tasks(projects.push(again, *later, project))) == 2
