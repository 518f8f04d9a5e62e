"""`data.where` picks a monitor's rows from a shared table."""

import numpy as np
import pandas as pd
import pytest

from cppol.inputs.formats.parquet import ParquetTable
from tests.monitors import CLASSES, Site, day, figures, traffic

OTHERS = ["car", "house", "student"]


def monitor(folder, where=None, **columns):
    site = Site(folder, data={"where": where or {}, "columns": columns}, labeling={"monthly_budget": 0})
    site.write_anchors(1, in_form(traffic(np.random.default_rng(1), 200, prefix="anchor"), columns))
    return site


def in_form(frame, columns):
    if not columns:
        return frame
    names = [name for name in frame if name.startswith("p_")]
    return frame.drop(columns=names).assign(probs=frame[names].to_numpy().tolist())


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize(
    "columns", [{}, {"probabilities": "probs", "classes": CLASSES}], ids=["columns", "list"]
)
@pytest.mark.parametrize(
    ("where", "mine", "theirs"),
    [("cards", " Cards", "loans"), (7, 7, 70), (["a", ""], None, "b"), (True, True, False), (7, "7", "70")],
)
def test_a_shared_table_gives_the_night_of_the_monitors_own_rows(
    tmp_path, form, columns, where, mine, theirs
):
    rng = np.random.default_rng(0)
    own, other = (in_form(traffic(rng, 400, 0.1, classes=names), columns) for names in (CLASSES, OTHERS))
    alone, site = (
        monitor(tmp_path / "alone", **columns),
        monitor(tmp_path / "shared", {"App": where}, **columns),
    )
    alone.write_pool(1, own)
    table = pd.concat([other.assign(app=theirs), own.assign(app=mine)]).drop(columns="label")
    data = table.to_csv(index=False).encode() if form == "csv" else table.to_parquet(row_group_size=400)
    site.folder.write(f"pools/{day(1)}/all.{form}", data)
    shared, own = figures(site.run(1)), figures(alone.run(1))
    assert shared.pop("rows")["pool"] == own.pop("rows")["pool"]
    assert shared == own


def test_row_groups_and_folders_of_other_monitors_are_not_read(tmp_path, monkeypatch):
    site, pool = monitor(tmp_path, {"app": "cards", "region": "eu"}), traffic(np.random.default_rng(0), 300)
    table = pool.assign(app=np.repeat(["bonds", "cards", "loans"], 100))
    site.folder.write(f"pools/{day(1)}/region=eu/all.parquet", table.to_parquet(row_group_size=100))
    site.folder.write(f"pools/{day(1)}/region=us/all.parquet", b"damaged")
    read, chunks = set(), ParquetTable.chunks

    def noted(table, selection):
        for chunk in chunks(table, selection):
            read.update(chunk.rows if table.where else ())
            yield chunk

    monkeypatch.setattr(ParquetTable, "chunks", noted)
    assert (site.run(1)["rows"]["pool"], read) == (100, set(range(101, 201)))


def test_no_matching_row_is_a_missing_pool(tmp_path):
    site = monitor(tmp_path, {"app": "card"})
    site.write_pool(1, traffic(np.random.default_rng(0), 100).assign(app="cards"))
    refused = site.try_run(1)
    assert (refused.status, "has app = 'card' (data.where)" in refused.err) == (2, True)


def test_an_ok_of_other_rows_does_not_carry_over_a_change_of_where(tmp_path):
    site, rng = Site(tmp_path, data={"where": {"app": "cards"}}), np.random.default_rng(0)
    for number in (1, 2):
        apps = [
            traffic(rng, 1500, novel, visible=False, prefix=app).assign(app=app)
            for app, novel in (("cards", 0), ("loans", 0.5))
        ]
        site.write_pool(number, pd.concat(apps))
    site.run(1)
    site.answer_all()
    assert site.run(1)["verdict"] == "ok"
    site.configure(data={"where": {"app": "loans"}})
    assert site.run(2)["verdict"] == "undecided"


def test_a_sample_of_the_whole_table_does_not_clear_one_monitor(tmp_path):
    site, rng = Site(tmp_path, "random", data={"where": {"app": "loans"}}), np.random.default_rng(0)
    table = pd.concat(
        traffic(rng, rows, novel, visible=False, prefix=app).assign(app=app)
        for app, rows, novel in (("cards", 30_000, 0), ("loans", 1000, 0.3))
    )
    sample = table.sample(1500, random_state=0)
    site.write_pool(1, table)
    site.write_anchors(1, sample.drop(columns="app"))
    refused = site.try_run(1)
    assert (refused.status, "has no column 'app' (data.where)" in refused.err) == (2, True)
    site.write_anchors(1, sample)
    assert site.run(1)["verdict"] == "breach"
    site.write_anchors(1, sample.query("app == 'loans'")[["id", "label"]])  # found in the monitor's own rows
    assert site.run(1)["verdict"] == "breach"
