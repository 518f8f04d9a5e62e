"""The report, drawn from the store alone."""

import datetime as dt

from cppol.config import Config
from cppol.labels.intake import filled_in_place
from cppol.records.base import digest
from cppol.requests import budget
from cppol.store.store import Store
from cppol.views.contents import REPORT_FILE, Budget, Overview
from cppol.views.fleet import link_to
from cppol.views.night import shown_record, views
from cppol.views.standing import expiry, failures_of, last_scheduled


def overview(store: Store, config: Config, folder: str) -> Overview:
    """For a page that is saved in this folder."""
    manifest, now = store.manifest, dt.datetime.now(config.zone)
    newest = max(manifest.nights, default=config.night_before(now))
    record = shown_record(store, config) if manifest.nights else None
    return Overview(
        name=config.name,
        timezone=config.timezone,
        drawn=now,
        expires=expiry(manifest, config, now),
        due=last_scheduled(config, now),
        nights=tuple(views(store, config)),
        newest=record,
        failures=failures_of(manifest, config, now),
        requests=manifest.requests,
        sheet_problems=(*filled_in_place(store), *manifest.sheet_problems()),
        budget=Budget(
            month=f"{newest:%Y-%m}",
            limit=config.labeling.monthly_budget,
            spent=budget.spent(manifest.requests, newest),
        ),
        breach_since=manifest.breaches_since(newest) if record and record.verdict == "breach" else None,
        home=link_to(store.folder.location(), config.report.url, folder),
    )


def report_page(store: Store, config: Config, folder: str | None = None) -> bytes:
    """To be saved in this folder; by default the monitor's."""
    from cppol.views.insights import insights  # a run with nothing new draws nothing
    from cppol.views.page import render

    mark = _mark(store, config)  # first, so that a change during the drawing brings another
    shown = overview(store, config, folder or store.folder.location())
    return render(shown, insights(store, config)).encode() + mark


def draw_report(store: Store, config: Config) -> None:
    """Refresh the monitor's report, unless it already shows this commit, these settings and what is due."""
    try:
        current = store.folder.read(REPORT_FILE).endswith(_mark(store, config))
    except FileNotFoundError:
        current = False
    if not current:
        store.folder.write(REPORT_FILE, report_page(store, config))


def _mark(store: Store, config: Config) -> bytes:
    manifest, due = store.manifest, last_scheduled(config, dt.datetime.now(dt.UTC))
    state = digest(manifest.stamp, manifest.failures, config.without_secrets(), due, filled_in_place(store))
    return f"\n<!-- {state} -->\n".encode()
