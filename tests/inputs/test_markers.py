"""Folders that Spark is still writing, and Delta tables."""

import numpy as np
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


def test_a_hudi_table_is_refused(tmp_path):
    versions = [f"{TODAY}/5f226095-0_0-26-35_2026030{day}101500123.parquet" for day in (1, 2)]
    with pytest.raises(InputError, match="is of a Hudi table"):
        rows(tmp_path, "t/dt={date}", *versions)
