"""Writes one night in a random one of the forms that teams have."""

import csv
import datetime as dt
import gzip
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

LAYOUTS = {
    "folder": "{role}/{{date}}/*",
    "file": "logs/{role}-{{date:%Y%m%d}}.*",
    "hive": "{role}/dt={{date}}",
    "nested": "{role}/{{date:%Y/%m/%d}}/*",
    "table": "{role}.*",
}
FORMATS = ("parquet", "csv", "tsv", "csv.gz", "tsv.gz", "jsonl", "jsonl.gz")
SHAPES = ("columns", "list", "map", "struct")


def write_night(folder, day, anchors_df, pool_df, rng, *, layout=None, shape=None, form=None):
    """Returns the nested settings that read the files back, for a monitor in UTC.

    The frames have id, label (anchors only), float32 p_<class> columns, and text. Rows keep their
    order. Class names keep their case, and labels may not. Unless `form` names the format, one file at
    least is float32 Parquet, so a night is read at the precision of the clean one.
    """
    layout, shape = layout or _pick(rng, list(LAYOUTS)), shape or _pick(rng, SHAPES)
    classes = [str(name) for name in rng.permutation([name[2:] for name in pool_df if name[:2] == "p_"])]
    columns = {"id": _pick(rng, ["id", "request_id"]), "label": _pick(rng, ["label", "y_true"])}
    columns |= {"prefix": _pick(rng, ["p_", "prob.", "score "])} if shape == "columns" else {}
    columns |= {"probabilities": "probs"} if shape != "columns" else {}
    columns |= {"classes": classes} if shape == "list" else {}
    columns |= {"timestamp": "created_at"} if layout == "table" else {}
    data = {"columns": columns}
    binary = _pick(rng, ["anchors", "pools"])
    for role, frame in (("anchors", anchors_df), ("pools", pool_df)):
        data[role] = LAYOUTS[layout].format(role=role)
        frame = _with_other_days(frame, day, rng) if layout == "table" else frame
        paths = _paths(Path(folder), role, layout, day, min(int(rng.integers(1, 4)), len(frame)))
        for path, rows in zip(paths, np.array_split(np.arange(len(frame)), len(paths)), strict=False):
            kind = form or (
                "parquet" if role == binary else _pick(rng, FORMATS + ("xlsx",) * (role == "anchors"))
            )
            binary = None if role == binary else binary
            table = _table(frame.iloc[rows], columns, shape, classes, rng)
            _save(path.with_name(f"{path.name}.{kind}"), table, kind, rng)
    return {"data": data}


def _pick(rng, options):
    return options[rng.integers(len(options))]


def _paths(folder, role, layout, day, parts):
    single = {"file": folder / "logs" / f"{role}-{day:%Y%m%d}", "table": folder / role}
    days = {"folder": str(day), "hive": f"dt={day}", "nested": f"{day:%Y/%m/%d}"}
    if layout in single:
        single[layout].parent.mkdir(parents=True, exist_ok=True)
        return [single[layout]]
    home = folder / role / days[layout]
    (home / "_temporary").mkdir(parents=True, exist_ok=True)
    for litter in ("_SUCCESS", ".DS_Store", ".part-0.crc", "_temporary/part-9.csv", "~$labels.xlsx"):
        (home / litter).write_bytes(b"\x00junk")
    return [home / f"part-{part}" for part in range(max(parts, 1))]


def _with_other_days(frame, day, rng):
    start = dt.datetime.combine(day, dt.time(), dt.UTC)
    seconds = [-1, 0, *sorted(rng.integers(0, 86_400, len(frame) - 1).tolist()), 86_400]
    times = [start + dt.timedelta(seconds=second) for second in seconds]
    zone = _pick(rng, [None, dt.UTC, dt.timezone(dt.timedelta(hours=-8))])
    times = [time.astimezone(zone) if zone else time.replace(tzinfo=None) for time in times]
    return pd.concat([frame[:1], frame, frame[:1]]).assign(created_at=times)


def _table(frame, columns, shape, classes, rng):
    values = frame[[f"p_{name}" for name in classes]].to_numpy(np.float32)
    found = {name: pa.array(frame[name]) for name in frame if not name.startswith("p_")}
    found[columns["id"]] = found.pop("id")
    if "label" in found:
        distinct = len({name.lower() for name in classes}) == len(classes)
        retype = _pick(rng, [str, "{} ".format, str.upper if distinct else str])
        labels = found.pop("label").to_pylist()
        found[columns["label"]] = pa.array([retype(it) if it in classes else it or None for it in labels])
    found = {_pick(rng, [name, name.upper(), f" {name} "]): column for name, column in found.items()}
    offsets = np.arange(len(frame) + 1, dtype=np.int32) * len(classes)
    order = rng.permutation(len(classes))
    if shape == "columns":
        prefix = _pick(rng, [columns["prefix"], columns["prefix"].upper()])
        found |= {prefix + classes[place]: pa.array(values[:, place]) for place in order}
    elif shape == "list":
        found["probs"] = pa.ListArray.from_arrays(offsets, values.ravel())
    elif shape == "map":
        keys = pa.array([classes[place] for place in order] * len(frame), pa.string())
        found["probs"] = pa.MapArray.from_arrays(offsets, keys, values[:, order].ravel())
    else:
        found["probs"] = pa.StructArray.from_arrays(
            [values[:, at] for at in order], [classes[at] for at in order]
        )
    return pa.table({str(name): found[name] for name in rng.permutation(list(found))})


def _save(path, table, kind, rng):
    if kind == "parquet":
        pq.write_table(table, path, row_group_size=_pick(rng, [None, len(table) // 3 + 1]))
        return
    rows = table.to_pylist(maps_as_pydicts="strict")
    if kind.startswith("jsonl"):
        text = "".join(json.dumps(row, default=dt.datetime.isoformat) + "\n" for row in rows)
    else:
        grid = _as_people_save([table.column_names, *(list(row.values()) for row in rows)], rng)
        if kind == "xlsx":
            _save_workbook(path, grid)
            return
        text = _delimited(grid, "\t" if kind.startswith("tsv") else _pick(rng, ",;"), rng)
    data = text.replace("\n", _pick(rng, ["\n", "\r\n"])).encode(_pick(rng, ["utf-8", "utf-8-sig"]))
    path.write_bytes(gzip.compress(data) if kind.endswith(".gz") else data)


def _as_people_save(grid, rng):
    if rng.random() < 0.3:
        grid = [[number - 1 if number else "", *row] for number, row in enumerate(grid)]
    if rng.random() < 0.3:
        grid.insert(rng.integers(1, len(grid) + 1), _pick(rng, [[], [None] * len(grid[0])]))
    return [["Export, March; by id"], []] * (rng.random() < 0.3) + grid


def _delimited(grid, delimiter, rng):
    def written(cell):
        return str(cell).replace(".", ",") if isinstance(cell, float) and delimiter == ";" else cell

    out = io.StringIO()
    quoting = _pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(out, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows(map(written, row) for row in grid)
    return f"sep={delimiter}\n" * (rng.random() < 0.2) + out.getvalue()


def _save_workbook(path, grid):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Rows")
    for number, row in enumerate(grid, 1):
        for place, value in enumerate(row, 1):
            as_text = isinstance(value, list | dict | str) or getattr(value, "tzinfo", None)
            cell = sheet.cell(number, place, str(value) if as_text else value)
            cell.data_type = "s" if as_text else cell.data_type
    book.save(path)
