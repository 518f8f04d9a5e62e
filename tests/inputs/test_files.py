import datetime as dt
import pickle
from dataclasses import dataclass, field

import pytest

from cppol.errors import InputError
from cppol.inputs import find_files, newest_day
from cppol.store.folders import open_folder
from cppol.store.folders.local import LocalFolder
from tests.inputs.support import DAY, config_of


def make(folder, *paths, content="x"):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)
    return open_folder(str(folder))


def names(monitor, pattern):
    return [file.name for file in find_files(monitor, pattern, [DAY])[DAY]]


@pytest.mark.parametrize(
    ("pattern", "wanted", "other"),
    [
        ("pools/{date}/*", "pools/2026-03-01/hour=1/000000_0", "pools/2026-02-28/a.csv"),
        ("./pools/dt={date}/", "pools/dt=2026-03-01/_rows.csv", "pools/dt=2026-02-28/a.csv"),
        ("pools\\{date}.csv", "pools/2026-03-01.csv", "pools/2026-03-01.csv.bak"),
        ("{date:%Y/%m/%d}/*.csv", "2026/03/01/A.CSV", "2026/03/01/notes.txt"),
        ("y={date:%Y}/m={date:%-m}/d={date:%-d}*", "y=2026/m=3/d=1/a", "y=2026/m=2/d=12/a"),
        ("**/{date}/*", "eu/x/2026-03-01/a", "results/2026-03-01/a"),
        ("100% [1]/{date}-[ab].csv", "100% [1]/2026-03-01-a.csv", "100% [1]/2026-03-01-c.csv"),
        (".cache/{date}/*", ".cache/2026-03-01/a", ".cache/2026-03-01/.a"),
    ],
)
def test_patterns(tmp_path, pattern, wanted, other):
    monitor = make(tmp_path / "my [monitor]", wanted, other)
    assert names(monitor, pattern) == [wanted]
    assert newest_day(monitor, pattern, config_of()) == DAY


def test_only_litter_is_skipped(tmp_path):
    litter = ["_SUCCESS", ".a.crc", "a.crc", "_temporary/0/a.csv", "~$a.xlsx", "_committed_12", "Thumbs.db"]
    monitor = make(tmp_path / "p", *litter, "README", "a.csv.tmp")
    make(tmp_path / "p", "part-0.csv", "failed.csv", content="")
    assert names(monitor, "*") == ["README", "a.csv.tmp", "failed.csv"]


def test_names_are_relative_only_inside_the_monitor(tmp_path):
    make(tmp_path, "logs/a.csv", "monitor/b.csv")
    monitor = open_folder(f"{tmp_path}/logs/../monitor")
    for pattern in ("../logs/*", f"{tmp_path}/logs", f"file://{tmp_path}/logs/a.csv"):
        assert names(monitor, pattern) == [f"{tmp_path}/logs/a.csv"]
    assert names(monitor, f"{tmp_path}/monitor/*") == names(monitor, "b.csv") == ["b.csv"]


def test_a_file_pickles_and_its_version_follows_its_content(tmp_path):
    monitor = make(tmp_path, "a.csv")
    found = find_files(monitor, "a.csv", [DAY, dt.date.max])
    assert pickle.loads(pickle.dumps(found[DAY])) == found[dt.date.max]
    assert find_files(make(tmp_path, "a.csv", content="xy"), "a.csv", [DAY])[DAY] != found[DAY]
    assert newest_day(monitor, "a.csv", config_of()) is None


@dataclass(frozen=True)
class CountingFolder(LocalFolder):
    listed: list = field(default_factory=list)

    def list(self, prefix=""):
        self.listed.extend(found := super().list(prefix))
        return found


def test_other_days_are_not_listed(tmp_path):
    make(tmp_path, *(f"pools/{DAY - dt.timedelta(age)}/a.csv" for age in range(50)))
    monitor = CountingFolder(tmp_path)
    find_files(monitor, "pools/{date}/*", [DAY, DAY - dt.timedelta(1)])
    assert len(monitor.listed) == 2


@pytest.mark.parametrize("pattern", ["pools/{day}/*", "pools/{date:%H}/*", "ftp://bucket/{date}"])
def test_a_bad_pattern_is_refused(tmp_path, pattern):
    with pytest.raises(InputError, match=r"\{date\}|%Y|s3://"):
        names(make(tmp_path), pattern)
