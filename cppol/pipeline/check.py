"""`cppol check`: read the newest input as a night would, and store nothing."""

import datetime as dt
import shlex
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from cppol import inputs, phrases
from cppol.cell_text import with_cells
from cppol.config import Config
from cppol.config.queries import query_of
from cppol.errors import CppolError, InputError, MissingInputError
from cppol.inputs.guide import read_guide
from cppol.inputs.night_files import list_files
from cppol.judge.check import try_judge
from cppol.labels.intake import take_answers
from cppol.phrases import some
from cppol.pipeline.monitor import OpenMonitor
from cppol.records.cells import ACCEPTED, GAP, NOVEL_LABEL
from cppol.records.ledger import Notice
from cppol.requests.forecast import forecast
from cppol.scan.jobs import scan_in_threads
from cppol.scan.merge import validate_night
from cppol.scan.prepare import calibrate_night
from cppol.scan.repeated_nights import refuse_cumulative, refuse_stale
from cppol.scan.whole import holds
from cppol.store.folders import Folder
from cppol.store.folders.local import LocalFolder
from cppol.store.folders.scratch import Scratch
from cppol.views.notices.heartbeat import heartbeat_url
from cppol.views.notices.send import check_urls, send


def check_monitor(
    monitor: OpenMonitor, night: dt.date | None, send_notice: bool = False, docs: Path | None = None
) -> Iterator[str]:
    config = monitor.config
    yield f"Config: {config.name}, with {config.data.anchor_sampling} anchors, in {config.timezone}."
    stored = phrases.plural(len(monitor.store.manifest.nights), "night")
    yield f"Store: {stored} in {monitor.folder.location('results')}."
    _check_storage(monitor.folder)
    yield from _check_notices(config, send_notice)
    if config.tool:
        with closing(config.tool.connect()) as tool:
            tool.check()
        yield f"{config.tool.name}: it accepts the token."
    if not config.data.show:
        yield "Warning: data.show is empty, so a sheet gives the labeling team nothing but ids."
    yield from check_night(monitor, night, docs)
    yield from (f"Warning: {problem}" for problem in take_answers(monitor.store, config)[1])


def _check_notices(config: Config, send_notice: bool) -> Iterator[str]:
    urls = config.notify.urls
    if problems := check_urls(urls):
        raise InputError(" ".join(problems))
    if config.notify.heartbeat is not None:
        heartbeat_url(config.notify.heartbeat)  # not called, since that would report a night
    if not send_notice:
        return
    if not urls:
        raise InputError("--notify has no one to send to. Add a receiver to notify.urls.")
    body = "This is a test from `cppol check --notify`. Nothing needs doing."
    test = Notice(key="test", kind="verdict", title=f"cppol {config.name}: a test notice", body=body)
    if problems := send([test], urls)[1]:
        raise CppolError(" ".join(problems))
    yield f"Notices: {phrases.plural(len(urls), 'receiver')} took a test notice."


def _check_storage(folder: Folder) -> None:
    """Commits rest on create-if-absent, which some S3 look-alikes ignore."""
    probe = f".cppol-check-{uuid.uuid4().hex}"
    try:
        if not folder.create(probe, b"first") or folder.create(probe, b"second"):
            raise CppolError(
                f"{folder.location()} cannot create a file only if it is absent, which commits need."
            )
    finally:
        folder.delete(probe)


def check_night(
    monitor: OpenMonitor, night: dt.date | None = None, docs: Path | None = None
) -> Iterator[str]:
    """Reads a night, by default the newest, and says what it found."""
    config = monitor.config
    night = night or inputs.newest_day(monitor.folder, config.data.pools, config) or config.night_before()
    files = list_files(monitor.store, config, night)
    if not files.pools[night] and query_of(config.data.pools):
        raise MissingInputError(f"The query in data.pools gives no row for {night}. Try another --date.")
    if not files.pools[night]:
        raise MissingInputError(
            f"No pool file matches {config.data.pools} (data.pools) in {monitor.folder.location()}. "
            "Add a day's files, or mend the pattern."
        )
    scratch = Scratch()
    prepared = calibrate_night(monitor.store, config, files)
    prepared = replace(prepared, setup=replace(prepared.setup, folder=LocalFolder(scratch.path)))
    scanned = scan_in_threads(prepared.jobs(), config.compute)
    if docs:  # said first, since a critical failure ends the command
        yield f"Data Docs: {docs / 'index.html'}"
    new = validate_night(prepared, scanned, docs)
    refuse_stale(monitor.store, night, new.scan)
    refuse_cumulative(monitor.store, config, night, new.scan)
    scan, tonight = new.scan, new.anchors[new.anchors["age"] == 0]
    novel = Counter(tonight["name"][tonight["label"] == NOVEL_LABEL])
    model = f" of the model {scan.model.name}" if scan.model.name and not scan.models[1:] else ""
    rows, parts = phrases.plural(scan.rows.pool, "row"), phrases.plural(len(files.pools[night]), "file")
    yield f"Pool of {night}: {rows}{model} in {parts}."
    if scan.models[1:]:
        yield f"Versions: {some([f'{one.name!r} ({one.rows:,} rows)' for one in scan.models])}."
    causes = "".join(f", {count:,} left out as {cause}" for cause, count in scan.rows.left_out.items())
    fates = f"{scan.rows.pool:,} measured, {scan.rows.rejected:,} rejected{causes}"
    yield f"Rows read: {scan.rows.read:,} ({fates})."
    yield f"Classes: {len(scan.classes):,} ({some(list(scan.classes))})."
    if declared := [scan.classes[place] for place in config.class_index(scan.classes).catch_all]:
        yield f"Catch-all: rows of {some(declared)} count as novel."
    if config.labeling.guide:
        if (guide := read_guide(monitor.folder, config, config.class_index(scan.classes))).problem:
            raise InputError(guide.problem)
        yield f"Guide: it describes {len(guide.entries.keys() & scan.classes):,} of the classes."
    yield (
        f"Anchors: {scan.rows.anchors:,} that day, {(tonight['label'] == GAP).sum():,} with no usable label; "
        f"{scan.rows.calibration:,} calibrate."
    )
    yield f"Novel labels: {novel.total():,}" + (
        f" ({some([f'{n}: {c}' for n, c in novel.most_common()])})." if novel else "."
    )
    if config.policy.accepted:
        yield f"Accepted labels: {(tonight['label'] == ACCEPTED).sum():,}."
    sources = [
        *prepared.pool.checked_files,
        *(inputs.inspect(file, config, "anchors") for file in files.anchors[night]),
    ]
    yield from (f"Read {source.file.name}: {note}" for source in sources for note in source.notes)
    for group in scan.rejected:
        such_as = f" (such as {group.examples[0]})" if group.examples else ""
        yield with_cells(f"Set aside: {group.rows:,} in {group.file}: {group.reason}{such_as}")
    doubts = [f"{check.detail}." for check in scan.checks if not check.passed]
    yield from (with_cells(f"Warning: {warning}") for warning in (*doubts, *scan.warnings))
    nights = {date: stored for date, stored in monitor.store.manifest.nights.items() if date != night}
    yield from (
        f"Warning: no ok yet. {why}" for why in holds(monitor.store.but(nights=nights), config, night, scan)
    )
    if not scan.rows.calibration:
        yield f"Warning: {config.data.anchors} (data.anchors) has no known anchor of this model."
    yield from try_judge(monitor.folder, config, prepared, new)
    yield from forecast(monitor.store, config, new.anchors)
    yield f"Ready: cppol run {shlex.quote(monitor.folder.location())} --date {night}"
