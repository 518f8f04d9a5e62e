"""`cppol.Monitor`, as a notebook or another orchestrator calls it. All data is simulated."""

import datetime as dt
import io
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cppol
from cppol.errors import InputError
from tests.monitors import Site, day, traffic

ANCHORS = traffic(np.random.default_rng(0), 400, prefix="anchor")
LABELED = traffic(np.random.default_rng(1), 1500, 0.2)
POOL, TRUTH = LABELED.drop(columns="label"), LABELED.set_index("id")["label"]


def create(folder, **settings):
    return cppol.Monitor.create(folder, name="test", anchor_sampling="known-only", show=["text"], **settings)


@pytest.fixture
def monitor(tmp_path):
    found = create(tmp_path / "monitor")
    found.run("2026-03-01", pool=POOL, anchors=ANCHORS)
    return found


@pytest.fixture(scope="module")
def by_the_command(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("command"), data={"show": ["text"]})
    site.write_anchors(1, ANCHORS)
    site.write_pool(1, LABELED)
    first = site.run(1)
    site.answer_all()
    site.command("labels")
    return site, first


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pa.table, pl.from_pandas, lambda frame: frame.set_index("id")], ids=range(4)
)
def test_frames_give_the_record_that_the_command_gives(tmp_path, by_the_command, form, capfd):
    (site, first), monitor = by_the_command, create(tmp_path)
    assert monitor.run(day(1), pool=form(POOL), anchors=form(ANCHORS)).to_dict() == first
    rows = monitor.to_label()
    assert list(rows) == ["item", "id", "text"]
    night = monitor.answer(form(rows.assign(label=rows["id"].map(TRUTH))))
    assert capfd.readouterr() == ("", "")
    assert (night.to_dict(), night.verdict) == (site.show(1), "breach")


def test_its_tables_are_the_commands_exports(by_the_command, tmp_path):
    site, _ = by_the_command
    monitor, file = cppol.Monitor(Path(site.location)), tmp_path / "out.parquet"
    for frame, words in (
        (monitor.history(), ["export", "--out"]),
        (
            monitor.summary(by="week", table="classes"),
            ["summary", "--by", "week", "--table", "classes", "--out"],
        ),
        (monitor.labels(), ["labels", "--export"]),
    ):
        site.command(*words, file)
        assert len(frame)
        pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(frame.to_parquet())), pd.read_parquet(file))
    topic = monitor.topics().iloc[0]
    assert (topic["name"], topic["share_lower"] < 0.2 < topic["share_upper"]) == ("crypto", True)


def test_answers_may_come_in_parts_and_a_later_one_corrects(monitor):
    rows = monitor.to_label()
    monitor.answer(rows[:10].assign(label="billing"))
    assert monitor.to_label().equals(rows[10:].reset_index(drop=True))
    right = rows["id"].map(TRUTH)
    night = monitor.answer(rows[:40].assign(label=right.where(rows.index >= 5)))
    assert monitor.labels().set_index("id")["label"][rows["id"][:40]].tolist() == ["billing"] * 5 + list(
        right[5:40]
    )
    assert not night.problems


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="item"), "need the columns"),
        (lambda rows: rows.assign(label=None), "blank"),
        (lambda rows: rows.assign(item=["x", *rows["item"][1:]]), "No request of this monitor has the item"),
        (lambda rows: 7, "must be a pandas, Arrow or Polars frame"),
    ],
)
def test_bad_answers_are_refused_whole(monitor, change, message):
    with pytest.raises(InputError, match=message):
        monitor.answer(change(monitor.to_label().assign(label="billing")))
    assert not list(Path(monitor.location).glob("labels/*.csv"))


def test_a_refused_frame_costs_no_stored_input(monitor):
    before = monitor.night().to_dict()
    with pytest.raises(InputError, match="duplicate ids"):
        monitor.run(day(1), pool=POOL.assign(id="same"))
    with pytest.raises(InputError, match="has not come yet"):
        monitor.run("2199-01-01", pool=POOL)
    assert [path.parent.name for path in Path(monitor.location).glob("pools/*/*")] == [str(day(1))]
    assert monitor.run(pd.Timestamp("2026-03-01")).to_dict() == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda folder: cppol.Monitor(folder), "has no cppol.toml"),
        (lambda folder: cppol.Monitor.create(folder, anchor_sampling="some"), "anchor_sampling"),
        (lambda folder: create(folder, policy={"max_novel": 0.1}), "max_novel"),
        (lambda folder: [create(folder), create(folder, timezone="Asia/Tokyo")], "with other settings"),
        (lambda folder: create(folder).run("1 March", pool=POOL), "is no date"),
        (
            lambda folder: create(folder).run(day(1), pool=POOL.assign(id=[1, "a"] * 750)),
            "one type in each column",
        ),
        (
            lambda folder: create(folder, data={"pools": "log/{date}.csv"}).run(day(1), pool=POOL),
            "data.pools",
        ),
        (lambda folder: create(folder).summary(by="year"), "`by` must be one of"),
        (lambda folder: create(folder).predictor(), "no night yet"),
    ],
    ids=range(9),
)
def test_mistakes_are_cppols_own_errors(tmp_path, call, message):
    with pytest.raises(InputError, match=message):
        call(tmp_path)


def test_a_frame_does_not_join_other_files_of_its_night(tmp_path):
    site = Site(tmp_path)
    site.write_pool(1, LABELED)
    with pytest.raises(InputError, match=r"pool\.parquet is input"):
        cppol.Monitor(tmp_path).run(dt.date(2026, 3, 1), pool=POOL)


def test_a_night_draws_itself_and_users_text_stays_text(monitor):
    rows = monitor.to_label()
    night = monitor.answer(rows.assign(label=rows["id"].map(TRUTH).replace("crypto", "<b onload=x>")))
    page = night._repr_html_()
    assert "&lt;b_onload=x&gt;" in page.replace("&lt;b onload", "&lt;b_onload")
    assert "<b onload" not in page
    assert "breach" in page
    assert repr(night).startswith("test, night 2026-03-01")


def test_it_imports_no_prefect(tmp_path):
    POOL.to_parquet(tmp_path / "pool.parquet")
    program = (
        "import sys, cppol, pandas\n"
        "monitor = cppol.Monitor.create('monitor', anchor_sampling='known-only')\n"
        "night = monitor.run('2026-03-01', pool=pandas.read_parquet('pool.parquet'))\n"
        "print(night.verdict, 'prefect' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("undecided False\n", "")


def test_the_notebook_runs_to_its_verdicts(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "docs" / "notebook.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    shown = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in shown if output.get("name") == "stderr"]
    heads = [
        one["data"]["text/plain"].partition("\n")[0] for one in shown if "text/html" in one.get("data", {})
    ]
    verdicts = [head.rpartition(": ")[2].split()[0] for head in heads if head.startswith("digits, night")]
    assert verdicts == ["undecided", "ok", "breach"]
