"""The judge's names for new topics, in `topics`, `gather` and the report."""

import numpy as np
import pytest

from tests.judge.test_nights import add_day, site_with
from tests.monitors import CLASSES, traffic
from tests.topics.simulated import NEW, messages, topics_of


@pytest.mark.parametrize("report", [True], indirect=True)
def test_the_report_has_its_figures_and_shows_its_names_as_text(tmp_path, report):
    site = site_with(tmp_path)
    add_day(site, 1, 0.03, llm=lambda frame: frame["label"].replace("crypto", "x<script>\x1b[2j</b>y"))
    site.run(1)
    site.answer_all()
    judge, page = site.run(1)["judge"], site.folder.read("report.html").decode()
    assert (judge["recall"], judge["false_flags"]) == (1, 0)
    assert judge["labels_saved"] > 0
    assert "100.0% of novel rows" in page
    assert "x&lt;script&gt;" in page
    assert "\x1b" not in site.command("topics").out
    site.configure(report={"text": False})
    site.run(1)
    assert "x&lt;script" not in site.folder.read("report.html").decode()


def with_topics(tmp_path, rows=3000, share=0.025):
    """The judge has names of its own for the new topics, in two spellings."""
    site, new = site_with(tmp_path), dict.fromkeys(NEW, share)
    frame = messages(np.random.default_rng(0), rows, new)
    spelt = np.where(frame.index % 4 == 0, "About_" + frame["label"] + "s", "about " + frame["label"])
    site.write_pool(1, frame.assign(llm=frame["label"].mask(frame["label"].isin(new), spelt)))
    site.run(1)
    return site


def test_it_names_topics_before_anyone_labels_and_the_teams_names_take_over(tmp_path):
    site = with_topics(tmp_path)
    named = {topic["judge_name"]: topic for topic in topics_of(site) if topic["judge_name"]}
    assert named.keys() == {f"about_{name}" for name in NEW}
    for name, topic in named.items():
        assert (topic["name"], topic["status"], topic["share"]) == (None, "hint", None)
        assert {f"about_{site.truth[1][row]}" for row in topic["examples"]} == {name}
    assert "(the judge's name)" in site.command("topics").out
    site.answer_all()
    site.command("labels")
    assert {(topic["name"], topic["judge_name"]) for topic in topics_of(site)[: len(NEW)]} == {
        (name, None) for name in NEW
    }


def test_a_name_of_its_own_is_no_topic_once_the_model_has_that_class(tmp_path):
    site = site_with(tmp_path)
    add_day(site, 1, 0.03, model="v1")
    site.run(1)
    assert "crypto" in [topic["judge_name"] for topic in topics_of(site)]
    frame = traffic(np.random.default_rng(0), 2000, classes=[*CLASSES, "crypto"])
    site.write_pool(2, frame.assign(model="v2", llm=frame["label"]))
    site.run(2)
    assert not any(topic["judge_name"] for topic in topics_of(site))


def test_gather_takes_the_rows_that_it_names_where_the_text_says_nothing(tmp_path):
    site = site_with(tmp_path)
    frame = traffic(np.random.default_rng(0), 40_000, 0.04, visible=False)
    site.write_pool(1, frame.assign(llm=frame["label"].replace("crypto", "bitcoin")))
    site.run(1)
    site.answer_all()
    site.command("gather", "--examples", 60, "--topic", "crypto")
    sheet = site.filled(site.requests("gather")[0])
    assert len(sheet) > 10
    assert set(sheet["label"]) == {"crypto"}
