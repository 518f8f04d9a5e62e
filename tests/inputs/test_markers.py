"""Folders that Spark is still writing, and Delta tables."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cppol.errors import InputError, MissingInputError
from tests.inputs.support import DAY, config_of, night, read_night

POOL = night(np.random.default_rng(0))[1].to_parquet()
TODAY, OTHER = f"t/dt={DAY}", "t/dt=2026-02-28"
STAGING = "_temporary/0/_temporary/attempt_1"


def rows(folder, pattern, *paths):
    for path in (f"{TODAY}/a.parquet", *paths):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if path.endswith("/"):
            (folder / path).mkdir()
        else:
            (folder / path).write_bytes(POOL)
    return len(read_night(folder / "monitor", config_of({"pools": f"../{pattern}"})).ids)


PATTERNS = ["t/dt={date}", "t/dt={date}/**/*.parquet", "*/dt={date}/*"]


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    "staged",
    [
        f"{TODAY}/{STAGING}/b.parquet",
        f"{TODAY}/_temporary/",
        f"{TODAY}/hour=2/{STAGING}/b.parquet",
        f"t/{STAGING}/dt={DAY}/b.parquet",
        "t/_temporary/",
    ],
)
def test_a_folder_is_incomplete_until_its_job_succeeds(tmp_path, pattern, staged):
    (tmp_path / "monitor").mkdir()
    with pytest.raises(MissingInputError, match="not complete yet"):
        rows(tmp_path, pattern, staged)
    assert rows(tmp_path, pattern, staged.partition("_temporary")[0] + "_SUCCESS") == 60


@pytest.mark.parametrize("pattern", PATTERNS)
def test_other_days_and_other_tables_stop_nothing(tmp_path, pattern):
    staged = [
        f"{OTHER}/{STAGING}/b.parquet",
        f"t/{STAGING}/dt=2026-03-02/b.parquet",
        f"u/{STAGING}/b.parquet",
    ]
    assert rows(tmp_path, pattern, f"{OTHER}/a.parquet", *staged) == 60


def log(folder, name, *actions):
    path = folder / "t/_delta_log" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".json"):
        path.write_text("".join(json.dumps(action) + "\n" for action in actions))
    else:
        pq.write_table(pa.Table.from_struct_array(pa.array(actions)), path)


def add(name, **more):
    return {"add": {"path": f"dt%3D{DAY}/{name}.parquet", "size": 1, **more}}


REMOVE = {"remove": {"path": f"dt={DAY}/old.parquet"}}
FIRST, SECOND = f"{0:020}", f"{1:020}"


@pytest.mark.parametrize("pattern", [*PATTERNS, "t", f"{TODAY}/a.parquet"])
@pytest.mark.parametrize(
    "name", [".json", ".checkpoint.parquet", ".checkpoint.0000000001.0000000001.parquet"]
)
def test_a_delta_table_is_read_until_its_log_removes_a_file(tmp_path, pattern, name):
    log(tmp_path, FIRST + name, {"commitInfo": {"operation": "remove"}}, add("a"))
    assert rows(tmp_path, pattern) == 60
    log(tmp_path, SECOND + name, add("a"), REMOVE)
    with pytest.raises(
        InputError, match=r"Delta table whose log has removed a file.*Install cppol.delta"
    ) as error:
        rows(tmp_path, pattern)
    assert not issubclass(error.type, MissingInputError)  # waiting would not help


def test_deleted_rows_and_removals_in_a_sidecar_count(tmp_path):
    log(tmp_path, f"{FIRST}.checkpoint.parquet", add("a", deletionVector={"cardinality": 3}))
    with pytest.raises(InputError, match="removed"):
        rows(tmp_path, "t")
    log(tmp_path, f"{SECOND}.checkpoint.80a083e8-7026.json", {"sidecar": {"path": "s.parquet"}})
    log(tmp_path, "_sidecars/s.parquet", add("a"))
    assert rows(tmp_path, "t") == 60
    log(tmp_path, "_sidecars/s.parquet", add("a"), REMOVE)
    with pytest.raises(InputError, match="removed"):
        rows(tmp_path, "t")


def test_a_file_counts_once_it_is_committed(tmp_path):
    log(tmp_path, f"{FIRST}.json", add("a"))
    assert rows(tmp_path, "t/dt={date}", f"{OTHER}/b.parquet") == 60
    with pytest.raises(MissingInputError, match=f"does not list dt={DAY}/b.parquet"):
        rows(tmp_path, "t/dt={date}", f"{TODAY}/b.parquet")
    log(tmp_path, f"{SECOND}.json", add("b"))
    assert rows(tmp_path, "t/dt={date}") == 120


@pytest.mark.parametrize("name", [".json", ".checkpoint.parquet"])
def test_a_damaged_log_is_refused(tmp_path, name):
    log(tmp_path, FIRST + name, add("a"))
    path = tmp_path / "t/_delta_log" / (FIRST + name)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"Delta log .* damaged"):
        rows(tmp_path, "t")
