"""The sheet that goes to the labeling team, as CSV."""

import csv
import io
import re
from collections.abc import Sequence

import pandas as pd

from cppol.names import canonical
from cppol.phrases import xml_safe
from cppol.records.ledger import Item

# annotation_id marks a returned file as Label Studio's export.
_RESERVED = ("item", "id", "label", "labeler", "annotation_id")
_LONGEST_CELL = 16_000  # Excel spills a cell of over 32,767 UTF-16 units into the next row
# A spreadsheet that expects semicolons or tabs also starts a cell after one, or after a line break.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=(?:[^\S\t\r\n]|")*[-=+@－＝＋＠])|^(?=[\t\r\n])')
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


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


def headers(show: Sequence[str]) -> list[str]:
    taken = set(_RESERVED)
    found = []
    for name in map(xml_safe, show):
        while canonical(name) in taken:
            name = f"shown_{name.strip()}"
        taken.add(canonical(name))
        found.append(name)
    return found


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"


def sheet_bytes(items: Sequence[Item], show: Sequence[str]) -> bytes:
    """The sheet as CSV, with the byte order mark that makes Excel read it as UTF-8."""
    rows = [[it.item, it.id, *(_clipped(it.show.get(name, "")) for name in show), ""] for it in items]
    header = ["item", "id", *headers(show), "label"]
    csv.writer(text := io.StringIO()).writerows(map(_inert, row) for row in [header, *rows])
    return text.getvalue().encode("utf-8-sig")
