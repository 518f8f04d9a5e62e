"""The history and the labels as tables."""

import datetime as dt
import io

import pandas as pd

from cppol import inputs
from cppol.errors import InputError
from cppol.estimates.stored_night import StoredNight
from cppol.labeling.sheets import spreadsheet_safe
from cppol.phrases import RULE_TITLES
from cppol.pipeline.monitor import Monitor
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.history import Brief, Figure
from cppol.records.night import LabelFree
from cppol.records.request_body import RowKey
from cppol.store.folders import split_location

_HISTORY = [
    *("date", "revision", "verdict", "carried_from", "model", "pool", "rejected", "mean_set_size"),
    *LabelFree.model_fields,
    *(f"{rule}_{field}" for rule in RULE_TITLES for field in (*Figure.model_fields, "limit")),
]
_LABELS = ["night", "id", "label", "novel", "request", "purpose"]


def calendar(monitor: Monitor) -> dict[dt.date, Brief | None]:
    """Every date from the first stored night to the newest; None for a missing night."""
    nights = monitor.store.manifest.nights
    if not nights:
        return {}
    first, last = min(nights), max(nights)
    dates = (first + dt.timedelta(days) for days in range((last - first).days + 1))
    return {date: nights[date].brief if date in nights else None for date in dates}


def history(monitor: Monitor) -> pd.DataFrame:
    rows = []
    for brief in monitor.store.manifest.briefs():
        row = vars(brief) | {"model": brief.model.name} | vars(brief.label_free)
        row |= {f"{rule}_limit": limit for rule, limit in brief.limits.items()}
        row |= {f"{rule}_{field}": value for rule, figure in brief.labeled.items() for field, value in figure}
        rows.append(row)
    return pd.DataFrame(rows, columns=_HISTORY)


def labels(monitor: Monitor) -> pd.DataFrame:
    """Each row that has a usable answer, once, with the columns that the team saw."""
    rows: dict[tuple[dt.date, RowKey], dict[str, object]] = {}
    for date in sorted(monitor.store.manifest.answers):
        night = StoredNight(monitor, date)
        for one in reversed(night.asked):
            for row, item in one.body.lines().items():
                if (found := night.labels.get(row)) and found.label != GAP:
                    own: tuple[object, ...] = (
                        date,
                        item.id,
                        found.name,
                        found.label == NOVEL_LABEL,
                        one.request.id,
                        one.request.purpose,
                    )
                    shown = {
                        f"pool_{name}" if name in _LABELS else name: text for name, text in item.show.items()
                    }
                    rows[date, row] = dict(zip(_LABELS, own, strict=True)) | shown
    return pd.DataFrame(list(rows.values())) if rows else pd.DataFrame(columns=_LABELS)


def csv_text(table: pd.DataFrame) -> str:
    return spreadsheet_safe(table).to_csv(index=False, lineterminator="\n")


def save_table(monitor: Monitor, table: pd.DataFrame, location: str) -> None:
    if location.lower().endswith(".csv"):
        save(monitor, csv_text(table).encode(), location)
    elif location.lower().endswith(".parquet"):
        table.to_parquet(buffer := io.BytesIO(), index=False)
        save(monitor, buffer.getvalue(), location)
    else:
        raise InputError(f"{location}: give a file name that ends in .csv or .parquet.")


def save(monitor: Monitor, data: bytes, location: str) -> None:
    folder, name = split_location(location)
    patterns = monitor.config.data.anchors, monitor.config.data.pools
    if folder.list(name) and any(inputs.is_input(monitor.folder, p, folder.location(name)) for p in patterns):
        raise InputError(f"{location} is one of the monitor's input files. Give another name.")
    folder.write(name, data)
