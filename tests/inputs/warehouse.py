"""One simulated table of several monitors' days, and the same rows in each kind of source."""

import importlib
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

from cppol.config.file import parse_config
from cppol.inputs.sources import day_files, snapshot
from tests.monitors import Site, day, figures, traffic

QUERY = "sql: SELECT * FROM {} WHERE day = {{date}}"


@cache
def tables():
    """`cards` is quiet, and then 15% novel. `loans` has the same ids, and is 50% novel."""
    rng, found = np.random.default_rng(0), {"anchors": [], "pools": []}
    for app, shares in {"cards": (0, 0.15), "loans": (0.5, 0.5)}.items():
        for number, novel in enumerate(shares, 1):
            found["pools"].append(traffic(rng, 1500, novel).assign(app=app, day=day(number)))
            found["anchors"].append(traffic(rng, 300, prefix=f"a{number}-").assign(app=app, day=day(number)))
    return {name: pd.concat(frames, ignore_index=True) for name, frames in found.items()}


def shuffled(name, seed):
    rows = tables()[name].sample(frac=1, random_state=seed)
    return pa.Table.from_pandas(rows.drop(columns="label") if name == "pools" else rows, preserve_index=False)


def site_of(location, data, **sections):
    site = Site(
        location, data={"where": {"app": "cards"}, "show": ["text"], "calibration_days": 2} | data, **sections
    )
    for number in (1, 2):
        rows = tables()["pools"].query("app == 'cards' and day == @day(@number)")
        site.truth[number] = dict(zip(rows["id"], rows["label"], strict=True))
    return site


def in_parquet(location, seed=0):
    site = site_of(
        location, {name: f"{name}.parquet" for name in tables()} | {"columns": {"timestamp": "day"}}
    )
    for name in tables():
        site.folder.write(f"{name}.parquet", shuffled(name, seed).to_pandas().to_parquet(row_group_size=500))
    return site


def in_delta(location, partitions=None, **options):
    """Its folder also holds the files of rows that were overwritten or deleted."""
    for name in tables():
        rows, folder = shuffled(name, 1), f"{location}/{name}"
        write_deltalake(folder, rows[:900], partition_by=partitions, **options)
        extra = rows[:50].set_column(0, "id", pa.array([f"test-{n}" for n in range(50)], rows["id"].type))
        write_deltalake(folder, pa.concat_tables([rows, extra]), mode="overwrite", **options)
        DeltaTable(folder, **options).delete("id LIKE 'test-%'")
    if partitions:
        return site_of(location, {name: name + "/day={date}" for name in tables()})
    return site_of(location, {name: name for name in tables()} | {"columns": {"timestamp": "day"}})


def database(address):
    driver = "postgresql" if "://" in str(address) else {".duckdb": "duckdb"}.get(address.suffix, "sqlite")
    return importlib.import_module(f"adbc_driver_{driver}.dbapi").connect(str(address), autocommit=True)


def execute(address, statement):
    with database(address) as connection, connection.cursor() as cursor:
        cursor.execute(statement)


def in_database(location, address, connection):
    site = site_of(location, {name: QUERY.format(name) for name in tables()}, sql={"connection": connection})
    with database(address) as opened, opened.cursor() as cursor:
        for name in tables():
            cursor.adbc_ingest(name, shuffled(name, 2), mode="replace")
    return site


def story(site):
    """The records and sheets of a sample that proves an ok, and then an audit that proves a breach."""
    for number in (1, 2):
        site.run(number)
        site.answer_all()
    site.command("labels")
    assert [one["sample"] for one in site.requests("audit")][:2] == [True, False]
    records = [figures(site.show(number)) for number in (1, 2)]
    assert [(one["verdict"], one["rows"]["pool"]) for one in records] == [("ok", 1500), ("breach", 1500)]
    for rows in (one["rows"] for one in records):  # a file of both days has more that is left out
        assert rows.pop("read") - sum(rows["left_out"].values()) == 1500 <= rows.pop("left_out")["where"]
    return records, [site.folder.read(one["sheet"]) for one in site.requests()]


def count_copies(monkeypatch):
    """A list that grows each time that a source's rows are fetched."""
    copies, groups = [], snapshot._groups
    monkeypatch.setattr(snapshot, "_groups", lambda batches: copies.append(1) or groups(batches))
    return copies


def pool_files(site, number=1):
    config = parse_config(site.folder.read("cppol.toml"), site.location)
    return day_files(site.folder, config, "pools", [day(number)])[day(number)]


def version(site, number=1):
    (file,) = pool_files(site, number)
    return file.version


def fetched(site, number=1):
    (file,) = pool_files(site, number)
    with file.open() as stream:
        return pq.read_table(stream)


def around_the_clock(rows=1200):
    """Three UTC days with a row every 72 seconds, so that any zone's second day has 1,200."""
    times = pd.date_range(str(day(1)), periods=3 * rows, freq=pd.Timedelta(days=1) / rows, tz="UTC")
    frame = traffic(np.random.default_rng(1), len(times)).drop(columns="label")
    return frame.assign(at=times, day=times.strftime("%Y-%m-%d"))


def with_anchors(site, number=2):
    site.write_anchors(number, traffic(np.random.default_rng(2), 300, prefix="anchor"))
    return site
