"""The history and the labels as tables."""

import datetime as dt
import io

import pandas as pd

from cppol import inputs
from cppol.compare.calibration import uniform_rows
from cppol.config import Config
from cppol.config.data import Data
from cppol.errors import DamagedStoreError, InputError
from cppol.evidence.night import StoredNight
from cppol.labels.sheets import spreadsheet_safe
from cppol.labels.table import Label, labels_of
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.history import Figure
from cppol.records.night import LabelFree
from cppol.records.rules import RULES
from cppol.records.split import held_out
from cppol.store.folders import Folder, split_location
from cppol.store.store import Store
from cppol.topics.figures import Topics
from cppol.views.night import views
from cppol.views.standing import failures_of

_WINDOW = ("first", "last", "rows", "labels", "estimate", "lower", "upper")
_HISTORY = [
    *("date", "revision", "verdict", "carried_from", "model", "pool", "rejected", "mean_set_size"),
    *LabelFree.model_fields,
    *(f"{rule}_{field}" for rule in RULES for field in (*Figure.model_fields, "limit")),
    *(f"{rule}_window_{field}" for rule in RULES for field in _WINDOW),
    "scores_refuted_on",
    "failure",
    "state",
]
_ENDS = ("estimate", "lower", "upper")
_TOPICS = ["name", "status", *(f"share_{end}" for end in _ENDS), "labels", "rows", "first_seen"]
_TOPICS += ["keywords", "examples", "judge_name", "merge_into", "stray"]
_LABELS = ["night", "id", "label", "novel", "request", "purpose"]
_TRAINING = ["predicted", "split"]  # after the shown columns, which keep their released places


def history(store: Store, config: Config) -> pd.DataFrame:
    """A row for each night. One whose last run failed has no figures."""
    failures = failures_of(store.manifest, config, dt.datetime.now(dt.UTC))
    rows: dict[dt.date, dict[str, object]] = {
        date: {"date": date, "verdict": "undecided", "state": "failed", "failure": cause}
        for date, cause in failures.items()
    }
    for brief in views(store, config):
        if brief.failure:
            rows[brief.date] |= {"verdict": brief.verdict, "revision": brief.revision}
            continue
        row = vars(brief) | {"model": brief.model.name, "state": brief.state} | vars(brief.label_free)
        row |= {f"{rule}_limit": limit for rule, limit in brief.limits.items()}
        row |= {f"{rule}_{field}": value for rule, figure in brief.labeled.items() for field, value in figure}
        row |= {
            f"{rule}_window_{field}": value
            for rule, window in brief.of_traffic.items()
            for field, value in window
        }
        rows[brief.date] = row
    table = pd.DataFrame([rows[date] for date in sorted(rows)], columns=_HISTORY)
    return table.astype(dict.fromkeys(("revision", "pool", "rejected"), "Int64")) if failures else table


def topics(found: Topics) -> pd.DataFrame:
    rows = [
        vars(topic) | {f"share_{end}": topic.share and getattr(topic.share, end) for end in _ENDS}
        for topic in found.topics
    ]
    return pd.DataFrame(rows, columns=_TOPICS)


def labels(store: Store, config: Config) -> pd.DataFrame:
    """Each row that has a usable answer, once, with the columns that the team saw, and its split.

    Sampled rows with no answer come last, since a candidate's calibration needs its outputs for them too.
    """
    dates = sorted({night for request in store.manifest.requests for night in request.nights})
    answered, unanswered = list[Label](), list[Label]()
    for date in dates:  # in one pass, since the store remembers only so many nights
        answered += labels_of(store, config, date).usable()
        unanswered += _unanswered(StoredNight.of(store, config, date))
    rows, lines = answered + unanswered, []
    for row in rows:
        own = (
            row.night,
            row.id,
            row.name or None,
            row.label == NOVEL_LABEL,
            row.request.id,
            row.request.purpose,
        )
        shown = {
            f"pool_{name}" if name in _LABELS + _TRAINING else name: text for name, text in row.show.items()
        }
        lines.append(dict(zip(_LABELS, own, strict=True)) | shown)
    table = pd.DataFrame(lines) if lines else pd.DataFrame(columns=_LABELS)
    split = [
        "unanswered" if row.label == GAP else "holdout" if held else "train"
        for row, held in zip(rows, held_out(table["id"]), strict=True)
    ]
    return table.assign(predicted=[row.predicted for row in rows], split=split)


def _unanswered(night: StoredNight) -> list[Label]:
    try:
        keys = uniform_rows(night)
    except DamagedStoreError:
        return []
    answered = {row.id for row in night.labels.usable()}
    return [row for key in keys if (row := night.labels.rows.get(key)) and row.id not in answered]


def csv_text(table: pd.DataFrame) -> str:
    return spreadsheet_safe(table).to_csv(index=False, lineterminator="\n")


def save_table(monitor: Folder, data: Data, table: pd.DataFrame, location: str) -> None:
    if location.lower().endswith(".csv"):
        save(monitor, data, csv_text(table).encode(), location)
    elif location.lower().endswith(".parquet"):
        table.to_parquet(buffer := io.BytesIO(), index=False)
        save(monitor, data, buffer.getvalue(), location)
    else:
        raise InputError(f"{location}: give a file name that ends in .csv or .parquet.")


def save(monitor: Folder, data: Data, content: bytes, location: str) -> None:
    folder, name = split_location(location)
    patterns = data.anchors, data.pools
    if folder.list(name) and any(inputs.is_input(monitor, p, folder.location(name)) for p in patterns):
        raise InputError(f"{location} is one of the monitor's input files. Give another name.")
    folder.write(name, content)
