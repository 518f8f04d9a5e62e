"""The report, drawn from the store alone."""

import datetime as dt

from cppol.config import Config
from cppol.records.base import digest
from cppol.requests import budget
from cppol.store.store import Store
from cppol.views.contents import REPORT_FILE, Budget, Overview
from cppol.views.expiry import next_night_due
from cppol.views.night import current_views, shown_record


def overview(store: Store, config: Config) -> Overview:
    manifest = store.manifest
    now = dt.datetime.now(config.zone)
    newest = max(manifest.nights, default=config.night_before(now))
    record = shown_record(store, config) if manifest.nights else None
    return Overview(
        name=config.name,
        timezone=config.timezone,
        drawn=now,
        expires=next_night_due(config, now),
        due=config.night_before(now),
        nights=tuple(current_views(store, config)),
        newest=record,
        failures={date: failure.cause for date, failure in sorted(manifest.failures.items())},
        requests=manifest.requests,
        sheet_problems=manifest.sheet_problems(),
        budget=Budget(
            month=f"{newest:%Y-%m}",
            limit=config.labeling.monthly_budget,
            spent=budget.spent(manifest.requests, newest),
        ),
        breach_since=manifest.breaches_since(newest) if record and record.verdict == "breach" else None,
    )


def report_page(store: Store, config: Config) -> bytes:
    from cppol.views.insights import insights  # a run with nothing new draws nothing
    from cppol.views.page import render

    return render(overview(store, config), insights(store, config)).encode() + _mark(store, config)


def draw_report(store: Store, config: Config) -> None:
    """Refresh the monitor's report, unless it already shows this commit, these settings and what is due."""
    try:
        current = store.folder.read(REPORT_FILE).endswith(_mark(store, config))
    except FileNotFoundError:
        current = False
    if not current:
        store.folder.write(REPORT_FILE, report_page(store, config))


def _mark(store: Store, config: Config) -> bytes:
    state = digest(
        store.manifest.stamp, store.manifest.failures, config.without_secrets(), config.night_before()
    )
    return f"\n<!-- {state} -->\n".encode()
