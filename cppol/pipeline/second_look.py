"""Before a run rests a verdict on stored nights, it looks at whether their input is still what they read."""

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from cppol import inputs
from cppol.anchors.days import of_any_day
from cppol.config import Config
from cppol.config.patterns import has_date
from cppol.errors import CppolError, NoRowsError
from cppol.inputs import InputFile, LeftOut, Shard
from cppol.inputs.night_files import files_key
from cppol.inputs.pool import as_stored, inspect_pool
from cppol.inputs.sources import day_files
from cppol.inputs.suites import read_suites, suites_key
from cppol.records.keys import outputs_key, scan_settings_key, source_key
from cppol.records.row_keys import id_keys, row_keys
from cppol.records.rows import MAY_BE_OURS
from cppol.records.scan import Scan
from cppol.scan.stored_pool import StoredPool
from cppol.store.store import Store


def nights_to_read_again(
    store: Store, config: Config, judged: Collection[dt.date], read: Collection[dt.date]
) -> frozenset[dt.date]:
    """The nights that share a window with one in `judged`, and have failed or changed.

    Those in `read` are left to the run, which reads them anyway.
    """
    manifest, data = store.manifest, config.data
    if not (has_date(data.pools) or data.columns.timestamp):
        return frozenset()  # undated files are tonight's by now
    near: set[dt.date] = set()
    for date in judged:
        span = date - config.policy.first_night(date)
        near.update(brief.date for brief in manifest.briefs(date - span, date + span))
        near.update(failed for failed in manifest.failures if date - span <= failed < date)
    if not (days := sorted(near.difference(read))):
        return frozenset()
    last = None if read else max(manifest.nights)  # its verdict is the one that this run leaves current
    try:
        return frozenset(_changed(store, config, days, last))
    except CppolError:
        return frozenset(days)  # each then reports its own failure, if it has one


def _changed(
    store: Store, config: Config, days: Sequence[dt.date], last: dt.date | None
) -> Iterator[dt.date]:
    """Files that have only disappeared are no change: the night stands."""
    data, source = config.data, source_key(config)
    suites = suites_key(read_suites(store.folder, config.expectations))
    pools = day_files(store.folder, config, "pools", days)
    dated = has_date(data.anchors) or data.columns.timestamp
    anchors = day_files(store.folder, config, "anchors", days) if dated else {}
    for day in days:
        if (night := store.manifest.nights.get(day)) is None:
            yield from [day] if pools[day] else []  # it failed, and its pool may have come since
            continue
        then = night.fingerprint
        misread = then.settings != scan_settings_key(config, night.reach) and (
            day == last or data.anchor_sampling == "random" or night.reach.outputs != outputs_key(config)
        )
        if misread or day in store.manifest.failures:
            yield day
        elif pools[day]:
            try:
                same = (
                    then.is_of(source)
                    and then.suites == suites
                    and _same_pool(store, config, day, pools[day])
                    and _same_anchors(store, config, day, anchors.get(day, ()))
                )
            except NoRowsError:
                continue
            except CppolError:
                same = False
            if not same:
                yield day


def _unread(files: Sequence[InputFile], scan: Scan, group: str) -> list[InputFile]:
    return [file for file in files if scan.files.get(group, {}).get(file.name) != file.version]


def _same_pool(store: Store, config: Config, day: dt.date, files: Sequence[InputFile]) -> bool:
    """A file also changes when it is copied, or gains another day. So then the night's rows are compared."""
    night = store.manifest.nights[day]
    if files_key(files) == night.fingerprint.pool:
        return True
    scan = StoredPool(store, night.scan).scan
    if not any(_has_rows_of(day, file, config) for file in _unread(files, scan, "pool")):
        return True
    config = as_stored(store, config, day)
    pool = inspect_pool(files, day, config)
    key, rejected, left_out = 0, sum(group.rows for group in pool.rejected), pool.left_out.copy()
    served = Counter[str]()
    for shard in pool.shards():
        for batch in inputs.read_batches(shard, config, day, logged=scan.logged):
            key += int(row_keys(id_keys(batch.ids), batch.top, batch.predicted).sum())
            rejected += len(batch.rejected)
            left_out += batch.left_out
            served += Counter(
                {v.name: int((batch.version == at).sum()) for at, v in enumerate(batch.versions)}
            )
    same_rest = served == {one.name: one.rows for one in scan.models} and all(
        left_out[cause] == scan.rows.left_out.get(cause, 0) for cause in map(LeftOut, MAY_BE_OURS)
    )
    return same_rest and (f"{key % 2**64:016x}", rejected) == (scan.rows_key, scan.rows.rejected)


def _has_rows_of(day: dt.date, file: InputFile, config: Config) -> bool:
    counts = inputs.survey(inputs.inspect(file, config, "pool"), config, day, glance=True)
    return bool(
        counts.models or counts.unplaced or any(counts.left_out[cause] for cause in map(LeftOut, MAY_BE_OURS))
    )


def _same_anchors(store: Store, config: Config, day: dt.date, files: Sequence[InputFile]) -> bool:
    night = store.manifest.nights[day]
    if not files or files_key(files) == night.fingerprint.own_anchors:
        return True
    pool = StoredPool(store, night.scan)
    stored = store.frame(f"{night.scan}/anchors.parquet").query("age == 0")
    known = set(zip(stored["id"], stored["name"], strict=True))
    served, as_read = {"", *(one.name for one in pool.scan.models)}, as_stored(store, config, day)
    for file in _unread(files, pool.scan, str(day)):
        checked = inputs.inspect(file, as_read, "anchors")
        for batch in inputs.read_batches(Shard(checked, checked.rows), config, day):
            assert batch.labels is not None
            rows = zip(batch.ids.to_pylist(), batch.labels.to_pylist(), batch.names(slice(None)), strict=True)
            new = {(row, label) for row, label, model in rows if model in served or not any(served)} - known
            if new and (not of_any_day(checked, config) or pool.by_id([name for name, _ in new])):
                return False
    return True
