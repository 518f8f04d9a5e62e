"""Filled sheets, and Label Studio's exports, as they come back in labels/."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath
from typing import BinaryIO

from pydantic import TypeAdapter, ValidationError

from cppol.errors import InputError
from cppol.inputs.files import InputFile
from cppol.inputs.formats.delimited import DelimitedTable
from cppol.inputs.formats.worksheet import EXCEL_MAGIC, WorksheetTable
from cppol.labeling_tools.label_studio.exports import CONTROLS, ITEM_KEYS, Task, Value
from cppol.labeling_tools.protocol import SKIPPED
from cppol.limits import MAX_COLUMNS, MAX_SHEET_BYTES, MAX_SHEET_ROWS
from cppol.missing import TOTALS
from cppol.names import canonical, folded, trimmed
from cppol.phrases import listed
from cppol.records.ledger import WORKSHEET_STEP, Answer, row_name
from cppol.store.folders import open_folder

_NOT_SHEETS = re.compile(
    r"~.*|.*~|#.*#|thumbs\.db|desktop\.ini|icon\r|_success"
    r"|.*\.(tmp|temp|part|partial|filepart|crdownload|download|swp|bak|lock|lnk)|.*:zone\.identifier"
    r"|(?=.*[a-f])[0-9a-f]{8}"  # Excel's, while it saves
)
_COLUMNS = ("item", "label")
_OTHERS = ("id", "labeler", "annotation_id", "annotator")

_Line = tuple[int, str, str, str, str]  # row, item, label, id, labeler


@dataclass(frozen=True)
class _InMemory(InputFile):
    """A file that has been read already, so its folder is never used."""

    data: bytes

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data)


def is_sheet(path: str) -> bool:
    """False for the hidden, lock and temporary files that editors and file managers leave behind."""
    file = PurePosixPath(path)
    hidden = file.name.startswith(".") or file.parent.name in ("__MACOSX", ".ipynb_checkpoints")
    return not (hidden or path.endswith("/") or _NOT_SHEETS.fullmatch(file.name.casefold()))


def read_answers(name: str, data: bytes, blanks: bool = False) -> tuple[list[Answer], list[str]]:
    """A file's answers, and what is wrong with it. Bad content never raises, and good rows still count."""
    if len(data) > MAX_SHEET_BYTES:
        return [], [f"{name} is over the limit of {MAX_SHEET_BYTES >> 20} MB; split it, or drop columns"]
    problems: list[str] = []
    try:
        exported = name.casefold().endswith(".json")
        lines = list(_export(name, data) if exported else _table(name, data, problems))
    except InputError as error:
        return [], [str(error)]
    answers = []
    for row, item, label, row_id, labeler in lines:
        key = canonical(item)
        # Sheets that are pasted one under another repeat the header.
        if not (trimmed(label) or (blanks and key)) or key.rstrip(": ") in ("item", *TOTALS):
            continue
        if key:
            answers.append(
                Answer(
                    item=key,
                    label=label,
                    source=name,
                    row=row,
                    id=row_id.strip(),
                    labeler=trimmed(labeler)[:60],
                )
            )
        else:
            problems.append(f"{name}, {row_name(row)}: the label has no item, so it does not count")
    return answers, problems


def _export(name: str, data: bytes) -> Iterator[_Line]:
    try:
        tasks = TypeAdapter(list[Task]).validate_json(data.decode("utf-8-sig", "replace"))
    except ValidationError:
        raise InputError(
            f"{name} is not a whole Label Studio export; export it again as JSON (not JSON-MIN) or CSV"
        ) from None
    return ((task.id, task.item, label, "", who) for task in tasks for label, who in task.labels())


def _table(name: str, data: bytes, problems: list[str]) -> Iterator[_Line]:
    for row, cells in read_sheet(name, data, problems).items():
        item = next(cells[key] for key in ITEM_KEYS if key in cells)
        if "annotation_id" not in cells:
            yield row, item, cells["label"], cells.get("id", ""), cells.get("labeler", "")
        elif cells["annotation_id"]:  # Label Studio's CSV
            labels = [label for control in CONTROLS for label in _unpacked(cells.get(control, ""))]
            yield from ((row, item, label, "", cells.get("annotator", "")) for label in labels or [SKIPPED])


def read_sheet(name: str, data: bytes, problems: list[str]) -> dict[int, dict[str, str]]:
    """The cells that matter, by row number and folded header. Rows that cannot be read go to `problems`."""
    excel = data.startswith(EXCEL_MAGIC)
    # A byte that is not UTF-8 becomes U+FFFD, so that it spoils its own cell and not the whole sheet.
    data = data if excel else data.decode(errors="replace").encode()
    file = _InMemory(name, "", len(data), open_folder("/"), name, data)
    reader = WorksheetTable if excel else DelimitedTable
    table = reader.open(file, lambda row: len(row.intersection(_COLUMNS)))
    if isinstance(table, DelimitedTable):
        return _cells(name, table, problems)
    found: dict[int, dict[str, str]] = {}
    for tab in (table, *table.others):
        step = WORKSHEET_STEP * tab.place * bool(table.others)
        found |= {step + row: cells for row, cells in _cells(name, tab, problems).items()}
        if len(found) > MAX_SHEET_ROWS:
            raise _too_long(name)
    return found


def _cells(
    name: str, table: DelimitedTable | WorksheetTable, problems: list[str]
) -> dict[int, dict[str, str]]:
    places, width = _places(name, table.columns), len(table.columns)
    found, seen = {}, 0
    try:
        for number, row in islice(table.rows(), MAX_SHEET_ROWS + 1):
            seen += 1
            if "".join(row[width:]).strip():  # the cells have moved, so other text would stand under `label`
                problems.append(
                    f"{name}: row {number} has {len(row)} cells and the header has {width}. "
                    "Put quotes around a cell that holds the delimiter, or name the extra column."
                )
            else:
                found[number] = {key: row[at] if at < len(row) else "" for key, at in places.items()}
    except InputError as error:
        if isinstance(table, WorksheetTable):
            raise
        problems.append(str(error))  # after a stray quote no row can be read, but the earlier ones count
    if seen > MAX_SHEET_ROWS:
        raise _too_long(name)
    return found


def _too_long(name: str) -> InputError:
    return InputError(f"{name} has more than the limit of {MAX_SHEET_ROWS:,} rows. Split it.")


def _places(name: str, header: tuple[str, ...]) -> dict[str, int]:
    keys = [folded(cell) for cell in header]
    if not header:
        raise InputError(f"{name} is empty. Save it again.")
    if not set(keys).intersection(_COLUMNS):
        if any("\ufffd" in cell or "\0" in cell for cell in header):
            raise InputError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8" or as .xlsx.')
        # Its first row may be anyone's text, and a problem is stored, so that row is not named.
        raise InputError(f"{name} has no header row with a column 'item' or 'label'. Put the header back.")
    if len(keys) > MAX_COLUMNS:
        raise InputError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns. Delete some.")
    if twice := [key for key in _COLUMNS if keys.count(key) > 1]:
        raise InputError(f"{name} has two columns named {listed(twice)}. Delete or rename one.")
    needed = [ITEM_KEYS] if "annotation_id" in keys else [("item",), ("label",)]
    if missing := [names[0] for names in needed if set(keys).isdisjoint(names)]:
        raise InputError(
            f'{name} has no "{missing[0]}" column, so none of its rows count; restore the header'
        )
    return {key: keys.index(key) for key in (*ITEM_KEYS, *CONTROLS, *_OTHERS) if key in keys}


def _unpacked(cell: str) -> list[str]:
    """A cell of Label Studio's CSV, where several values are written as JSON."""
    if cell.startswith("{"):
        with suppress(ValidationError):
            return Value.model_validate_json(cell).labels()
    return [cell] if cell.strip() else []
