"""Frames as a monitor's files: a night's input, the rows to label, and their answers."""

import datetime as dt
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cppol.cell_text import quoted
from cppol.config.data import Data
from cppol.errors import InputError
from cppol.inputs.columns.values import texts
from cppol.labels.intake import LABELS
from cppol.labels.sheets import headers, spreadsheet_safe
from cppol.labels.table import sheet_of
from cppol.pipeline.monitor import OpenMonitor


def _table(frame: Any, name: str) -> pa.Table:
    try:
        return pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"`{name}` must be a pandas, Arrow or Polars frame, with one type in each column: {quoted(error)}"
        ) from None


@contextmanager
def as_input(monitor: OpenMonitor, night: dt.date, frames: Mapping[str, Any]) -> Iterator[None]:
    """Stores the frames, by their key in [data]. If the night refuses them, what was there comes back."""
    folder, new, old = monitor.folder, dict[str, bytes](), dict[str, bytes]()
    for key, frame in frames.items():
        path = f"{key}/{night}/frame.parquet"
        if getattr(monitor.config.data, key) != Data.model_fields[key].default:
            raise InputError(f"data.{key} says where these rows come from. Remove it, or give no frame.")
        if others := [entry.path for entry in folder.list(f"{key}/{night}/") if entry.path != path]:
            raise InputError(f"{others[0]} is input for {night} already. Remove it, or give no frame.")
        pq.write_table(
            _table(frame, key.replace("pools", "pool")), buffer := io.BytesIO(), use_dictionary=False
        )
        with suppress(FileNotFoundError):
            old[path] = folder.read(path)
        if old.get(path) != buffer.getvalue():
            new[path] = buffer.getvalue()
    for path, content in new.items():
        folder.write(path, content)
    try:
        yield
    except InputError:
        for path in new:
            if path in old:
                folder.write(path, old[path])
            else:
                folder.delete(path)
        raise


def open_rows(monitor: OpenMonitor) -> pd.DataFrame:
    """The lines that the team has not reached, in the order of their sheets. An alarm's come first."""
    store, config, rows = monitor.store, monitor.config, []
    for request in sorted(store.manifest.requests, key=lambda request: not request.is_alarm):
        if request.status == "open":
            sheet = sheet_of(store, config, request)
            names = dict(zip(sheet.body.show, headers(sheet.body.show), strict=True))
            rows += [
                {"item": one.item, "id": one.id} | {names[name]: one.show.get(name, "") for name in names}
                for one in sheet.body.items
                if one.item not in sheet.passed
            ]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["item", "id", *headers(config.data.show)])


def hand_in(monitor: OpenMonitor, frame: Any) -> None:
    """Each request has one file of such answers, so that a later answer to an item corrects the earlier."""
    store, table = monitor.store, _table(frame, "rows")
    if not {"item", "label"} <= set(table.column_names):
        raise InputError("The answers need the columns `item`, as `to_label` gave it, and `label`.")
    names = [name for name in ("item", "label", "labeler") if name in table.column_names]
    rows = pd.DataFrame({name: texts(table[name].combine_chunks()).to_pylist() for name in names})
    if not len(rows := rows[rows["label"].str.strip() != ""].drop_duplicates()):
        raise InputError("Every `label` is blank.")
    by_file = {}
    for request in reversed(store.manifest.requests):
        own = rows["item"].isin([one.item for one in store.body(request).items] if len(rows) else [])
        if own.any():
            by_file[f"{LABELS}{request.id}-frames.csv"], rows = spreadsheet_safe(rows[own]), rows[~own]
    if len(rows):
        raise InputError(f"No request of this monitor has the item {quoted(repr(rows['item'].iloc[0]))}.")
    for path, new in by_file.items():
        with suppress(FileNotFoundError):
            old = pd.read_csv(io.BytesIO(store.folder.read(path)), dtype=str, keep_default_na=False)
            new = pd.concat([old[~old["item"].isin(new["item"])], new])
        store.folder.write(path, new.to_csv(index=False).encode())
