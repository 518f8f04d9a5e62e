"""A night's input files: which there are, and whether they changed since its scan."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cppol import inputs
from cppol.config import Config
from cppol.config.patterns import has_date, with_date
from cppol.errors import MissingInputError
from cppol.inputs import InputFile
from cppol.names import canonical
from cppol.records.base import digest
from cppol.records.keys import METHOD_VERSION, settings_key
from cppol.records.manifest import Fingerprint, Reach
from cppol.store.store import Store

Files = Mapping[dt.date, tuple[InputFile, ...]]


@dataclass(frozen=True)
class NightFiles:
    night: dt.date
    anchors: Files  # for each day of the calibration window
    pools: Files  # tonight's, and those that the stored scan took anchors from

    def fingerprint(self, config: Config, reach: Reach) -> Fingerprint:
        aliases = [
            pair
            for pair in sorted(config.labeling.aliases.items())
            if reach.labels is None or canonical(pair[0]) in reach.labels
        ]
        return Fingerprint(
            method=METHOD_VERSION,
            settings=digest(settings_key(config), aliases),
            pool=files_key(self.pools[self.night]),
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
    # One undated file with no timestamps would otherwise count once for each day of the window.
    dated = has_date(data.anchors) or data.columns.timestamp
    window = [night - dt.timedelta(age) for age in range(data.calibration_days if dated else 1)]
    pool_days = sorted({night, *(stored.reach.pools if stored else ())})
    return NightFiles(
        night,
        inputs.find_files(store.folder, data.anchors, window),
        inputs.find_files(store.folder, data.pools, pool_days),
    )


def require_pool(store: Store, config: Config, files: NightFiles) -> None:
    """Raises MissingInputError unless these files hold a pool for their night."""
    night, pattern = files.night, config.data.pools
    if not files.pools[night]:
        newest = inputs.newest_day(store.folder, pattern, config)
        raise MissingInputError(
            f"There is no pool for {night}: no file matches {with_date(pattern, night)} "
            f"(data.pools) in {store.folder.location()}. Add the files"
            + (f", or give another --date: the newest pool is of {newest}." if newest else ".")
        )
    if (same := night_of_undated_pool(store, config)) not in (None, night):
        raise MissingInputError(
            f"The pool's files have no date, and are unchanged since they made night {same}. "
            f"They cannot stand for {night} too. Replace them, or put {{date}} in data.pools."
        )


def night_of_undated_pool(store: Store, config: Config) -> dt.date | None:
    """Plain files make a single night. Which one, if they have made it already?"""
    data, nights = config.data, store.manifest.nights
    if has_date(data.pools) or data.columns.timestamp:
        return None
    key = files_key(inputs.find_files(store.folder, data.pools, [dt.date.max])[dt.date.max])
    return next((date for date, night in nights.items() if night.fingerprint.pool == key), None)
