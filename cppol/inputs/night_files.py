"""A night's input files: which there are, and whether they changed since its scan."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cppol import inputs
from cppol.config import Config
from cppol.config.patterns import has_date, with_date
from cppol.config.queries import query_of
from cppol.errors import DamagedStoreError, NoRowsError
from cppol.inputs import InputFile
from cppol.inputs.files import Search
from cppol.inputs.sources import day_files
from cppol.inputs.sources.browse import named_days
from cppol.inputs.suites import Suite, read_suites, suites_key
from cppol.records.base import digest
from cppol.records.fingerprint import Fingerprint, Reach
from cppol.records.keys import METHOD_VERSION, scan_settings_key, source_key
from cppol.store.store import Store

Files = Mapping[dt.date, tuple[InputFile, ...]]


@dataclass(frozen=True)
class NightFiles:
    night: dt.date
    anchors: Files  # for each day that calibrates
    pools: Files  # tonight's, and those that the stored scan took anchors from
    suites: Mapping[str, Suite]  # the user's, for "anchors" and "pool"
    source: str  # the key of the settings that found these files
    redo: bool = False  # take these files as they are, whatever the stored scans read

    def versions(self) -> dict[str, dict[str, str]]:
        """As `Scan.files` keeps them. A refusal has no path, and is no file that could go missing."""
        groups = {"pool": self.pools[self.night]} | {str(day): files for day, files in self.anchors.items()}
        return {
            group: {file.name: file.version for file in files if file.path}
            for group, files in groups.items()
            if files
        }

    def fingerprint(self, config: Config, reach: Reach) -> Fingerprint:
        return Fingerprint(
            method=METHOD_VERSION,
            settings=scan_settings_key(config, reach),
            pool=files_key(self.pools[self.night]),
            suites=suites_key(self.suites),
            source=self.source,
            own_anchors=files_key(self.anchors[self.night]),
            anchors=digest(
                [(day, files_key(files)) for day, files in sorted(self.anchors.items()) if files],
                [files_key(self.pools.get(day, ())) for day in reach.pools],
            ),
        )


def files_key(files: Sequence[InputFile]) -> str:
    return digest([(file.name, file.version) for file in files])


def list_files(store: Store, config: Config, night: dt.date) -> NightFiles:
    data, stored = config.data, store.manifest.nights.get(night)
    # One undated file with no timestamps would otherwise count once for each day.
    dated = has_date(data.anchors) or data.columns.timestamp
    days = [night - dt.timedelta(age) for age in range(data.calibration_days if dated else 1)]
    anchors = day_files(store.folder, config, "anchors", days)
    if not any(anchors.values()):  # the newest anchors keep serving, however old
        newest = _newest_before(store, config, night)
        anchors |= day_files(store.folder, config, "anchors", [newest]) if newest else {}
    pools = day_files(store.folder, config, "pools", sorted({night, *(stored.reach.pools if stored else ())}))
    return NightFiles(
        night, anchors, pools, read_suites(store.folder, config.expectations), source_key(config)
    )


def _newest_before(store: Store, config: Config, night: dt.date) -> dt.date | None:
    given = config.data.anchors
    if query_of(given) or not (search := Search(store.folder, given)).pattern.daily:
        return None
    return max((day for day in named_days(search, config) if day < night), default=None)


def require_input(store: Store, config: Config, files: NightFiles) -> None:
    """Raises NoRowsError if these files hold no pool for their night, or less than its scan read."""
    night, pattern = files.night, config.data.pools
    if not any(file.day in (None, night) for file in files.pools[night]):
        if query_of(pattern):
            raise NoRowsError(f"There is no pool for {night}: the query in data.pools gives no row.")
        newest = inputs.newest_day(store.folder, pattern, config)
        raise NoRowsError(
            f"There is no pool for {night}: no file matches {with_date(pattern, night)} "
            f"(data.pools{' and data.where' if config.data.where else ''}) in {store.folder.location()}. "
            "Add the files"
            + (f", or give another --date: the newest pool is of {newest}." if newest else ".")
        )
    if night in store.manifest.nights and not files.redo:
        _refuse_fewer_files(store, config, files)
    if (same := night_of_undated_pool(store, config)) not in (None, night):
        raise NoRowsError(
            f"The pool's files have no date, and are unchanged since they made night {same}. "
            f"They cannot stand for {night} too. Replace them, or put {{date}} in data.pools."
        )


def _refuse_fewer_files(store: Store, config: Config, files: NightFiles) -> None:
    """Some of the same files are some of the same rows, so that takes no scan to see."""
    stored, now = store.manifest.nights[files.night], files.versions()
    try:
        then = store.scan(stored.scan).files
    except DamagedStoreError:
        return
    own = ("pool", str(files.night))
    # Earlier days' anchors have stored copies, so another change can still be scanned without them.
    unchanged = (
        files.fingerprint(config, stored.reach).but(anchors=stored.fingerprint.anchors) == stored.fingerprint
    )
    for groups in (own, [*then, *now]) if unchanged else (own,):
        gone = [name for group in groups for name in then.get(group, {}) if name not in now.get(group, {})]
        same = all(now.get(group, {}).items() <= then.get(group, {}).items() for group in groups)
        refused = any(not file.path for file in files.pools[files.night])
        if gone and same and not refused and stored.fingerprint.is_of(files.source):
            raise NoRowsError(f"{gone[0]} is gone.")


def night_of_undated_pool(store: Store, config: Config) -> dt.date | None:
    """Plain files make a single night. Which one, if they have made it already?"""
    data, nights = config.data, store.manifest.nights
    if has_date(data.pools) or data.columns.timestamp:
        return None
    key = files_key(day_files(store.folder, config, "pools", [dt.date.max])[dt.date.max])
    return next((date for date, night in nights.items() if night.fingerprint.pool == key), None)
