"""The report, drawn from the store alone."""

import datetime as dt
from collections import Counter

from cppol.config import Config
from cppol.records.history import Budget, Overview
from cppol.report import render
from cppol.report.expiry import next_night_due
from cppol.report.failures import shown_briefs, shown_record
from cppol.requests import budget
from cppol.store.store import Store

REPORT_FILE = "report.html"


def overview(store: Store, config: Config) -> Overview:
    manifest = store.manifest
    now = dt.datetime.now(config.zone)
    newest = max(manifest.nights, default=config.night_before(now))
    new_classes = sum((Counter(night.new_classes) for night in manifest.nights.values()), Counter[str]())
    return Overview(
        name=config.name,
        timezone=config.timezone,
        drawn=now,
        expires=next_night_due(config, now),
        due=config.night_before(now),
        nights=tuple(shown_briefs(manifest)),
        newest=shown_record(store.record(), manifest) if manifest.nights else None,
        failures={date: failure.cause for date, failure in sorted(manifest.failures.items())},
        requests=manifest.requests,
        sheet_problems=manifest.sheet_problems(),
        budget=Budget(
            month=f"{newest:%Y-%m}",
            limit=config.labeling.monthly_budget,
            spent=budget.spent(manifest.requests, newest),
        ),
        new_classes=dict(new_classes.most_common()),
    )


def report_page(store: Store, config: Config) -> bytes:
    return render(overview(store, config)).encode() + _mark(store, config)


def draw_report(store: Store, config: Config) -> None:
    """Refresh the monitor's report, unless it already shows this commit and what is due."""
    try:
        current = store.folder.read(REPORT_FILE).endswith(_mark(store, config))
    except FileNotFoundError:
        current = False
    if not current:
        store.folder.write(REPORT_FILE, report_page(store, config))


def _mark(store: Store, config: Config) -> bytes:
    due = config.night_before()
    return f"\n<!-- commit {store.manifest.stamp}, due {due} -->\n".encode()
