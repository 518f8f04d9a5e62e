"""The report, drawn from the store alone."""

import datetime as dt
from collections import Counter

from cppol.pipeline.monitor import REPORT_FILE, Monitor, night_before
from cppol.records.history import Budget, Overview
from cppol.report import render
from cppol.requests import budget


def overview(monitor: Monitor) -> Overview:
    config, manifest = monitor.config, monitor.store.manifest
    now = dt.datetime.now(config.zone)
    newest = max(manifest.nights, default=night_before(now, config))
    new_classes = sum((Counter(night.new_classes) for night in manifest.nights.values()), Counter[str]())
    return Overview(
        name=config.name,
        timezone=config.timezone,
        drawn=now,
        due=night_before(now, config),
        nights=tuple(manifest.briefs()),
        newest=monitor.store.record() if manifest.nights else None,
        requests=manifest.requests,
        sheet_problems=manifest.sheet_problems(),
        budget=Budget(
            month=f"{newest:%Y-%m}",
            limit=config.labeling.monthly_budget,
            spent=budget.spent(manifest.requests, newest),
        ),
        new_classes=dict(new_classes.most_common()),
    )


def report_page(monitor: Monitor) -> bytes:
    return render(overview(monitor)).encode() + _mark(monitor)


def draw_report(monitor: Monitor) -> None:
    """Refresh the monitor's report, unless it already shows this commit and what is due."""
    try:
        current = monitor.folder.read(REPORT_FILE).endswith(_mark(monitor))
    except FileNotFoundError:
        current = False
    if not current:
        monitor.folder.write(REPORT_FILE, report_page(monitor))


def _mark(monitor: Monitor) -> bytes:
    due = night_before(dt.datetime.now(dt.UTC), monitor.config)
    return f"\n<!-- commit {monitor.store.manifest.stamp}, due {due} -->\n".encode()
