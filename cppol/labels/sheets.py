"""The sheet that goes to the labeling team, and the page of instructions beside it."""

import csv
import io
import re
import textwrap
from collections.abc import Sequence
from pathlib import PurePosixPath

import pandas as pd

from cppol.names import ClassIndex, canonical
from cppol.phrases import plural, xml_safe
from cppol.records.ledger import Item, Request

# annotation_id marks a returned file as Label Studio's export.
_RESERVED = ("item", "id", "label", "annotation_id")
_LONGEST_CELL = 16_000  # Excel spills a cell of over 32,767 UTF-16 units into the next row
# A spreadsheet that expects semicolons or tabs also starts a cell after one, or after a line break.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=(?:[^\S\t\r\n]|")*[-=+@－＝＋＠])|^(?=[\t\r\n])')
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")

_ORDER = {
    "audit": "The rows are in a random order, and a row counts only when all those above it are filled in.",
    "discovery": "Many of these rows look unlike the classes below. Name what is new.",
    "gather": "Some of these rows are of new classes, whose names are in the list, and some are not.",
    "compare": "The rows are in a random order. Some may be of new classes, whose names are in the list.",
    "follow-up": "These rows need another look. If you can, give them to someone who has not seen them.",
}


def _inert(cell: object) -> object:
    if not isinstance(cell, str) or _NEGATIVE_NUMBER.fullmatch(cell):
        return cell
    return _FORMULA.sub("'", xml_safe(cell))


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy in which an apostrophe comes before any text that a spreadsheet would run as a formula."""
    safe = frame.rename(columns=_inert)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_inert).array)
    return safe


def _headers(show: Sequence[str]) -> list[str]:
    taken = set(_RESERVED)
    headers = []
    for name in map(xml_safe, show):
        while canonical(name) in taken:
            name = f"shown_{name.strip()}"
        taken.add(canonical(name))
        headers.append(name)
    return headers


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"


def sheet_bytes(items: Sequence[Item], show: Sequence[str]) -> bytes:
    """The sheet as CSV, with the byte order mark that makes Excel read it as UTF-8."""
    rows = [[it.item, it.id, *(_clipped(it.show.get(name, "")) for name in show), ""] for it in items]
    header = ["item", "id", *_headers(show), "label"]
    csv.writer(text := io.StringIO()).writerows(map(_inert, row) for row in [header, *rows])
    return text.getvalue().encode("utf-8-sig")


def _one_line(text: str) -> str:
    return " ".join(xml_safe(text).split())


def instructions(
    monitor_name: str, request: Request, classes: Sequence[str], catch_all: Sequence[str] = ()
) -> bytes:
    """How to fill the sheet, and the class list. It leaves out why we ask, which could sway the team."""
    index = ClassIndex(classes, {})
    marks = [mark for mark in ("?", "unsure", "skip") if index.is_gap(mark)]
    gap = f'write "{marks[0]}"' if marks else "leave it blank"
    avoided = " or ".join(f'"{_one_line(name)}"' for name in catch_all)
    steps = [
        f"Work from the top. {_ORDER[request.purpose]}",
        'In the "label" column, write the class from the list below. Letter case does not matter.',
        "If no class fits, write a short name for a new class, and use it again for rows of the same kind."
        + f" Do not write {avoided}: name the topic." * bool(catch_all),
        f"If you cannot tell, {gap}. Do not guess, and do not delete the row.",
        'Leave the "item" column as it is. Save the sheet in the labels/ folder, as CSV (UTF-8) or .xlsx, '
        "under any name. A half-finished sheet counts too.",
    ]
    lines = [
        f"{_one_line(monitor_name)}: {plural(request.rows, 'row')} to label",
        f"Sheet: {PurePosixPath(request.sheet).name}",
        "",
        *(textwrap.fill(f"{n}. {step}", 90, subsequent_indent="   ") for n, step in enumerate(steps, 1)),
        "",
        f"The {plural(len(classes), 'class', 'classes')}:",
        "",
        *sorted(map(_one_line, classes), key=str.casefold),
    ]
    return "".join(f"{line}\n" for line in lines).encode()
