"""Filled sheets, and Label Studio's exports, as they come back in labels/."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from pydantic import TypeAdapter, ValidationError

from cppol.errors import InputError
from cppol.inputs.formats.text_table import read_text_table
from cppol.inputs.formats.workbook import ZIP_MAGIC, Workbook
from cppol.labeling.exports import CONTROLS, ITEM_KEYS, Task, Value
from cppol.limits import MAX_SHEET_BYTES
from cppol.names import canonical, trimmed
from cppol.records.ledger import SKIPPED, Answer

_NOT_SHEETS = re.compile(
    r"~.*|.*~|#.*#|thumbs\.db|desktop\.ini|icon\r|_success"
    r"|.*\.(tmp|temp|part|partial|filepart|crdownload|download|swp|bak|lock|lnk)|.*:zone\.identifier"
    r"|(?=.*[a-f])[0-9a-f]{8}"  # Excel's, while it saves
)
_COLUMNS = ("item", "label")
_MOST_PROBLEMS = 20

_Line = tuple[int, str, str, str]  # row, item, label, id


def is_sheet(path: str) -> bool:
    """False for the hidden, lock and temporary files that editors and file managers leave behind."""
    file = PurePosixPath(path)
    hidden = file.name.startswith(".") or file.parent.name in ("__MACOSX", ".ipynb_checkpoints")
    return not (hidden or path.endswith("/") or _NOT_SHEETS.fullmatch(file.name.casefold()))


def read_answers(name: str, data: bytes) -> tuple[list[Answer], list[str]]:
    """A file's answers, and what is wrong with it. Bad content never raises, and good rows still count."""
    if len(data) > MAX_SHEET_BYTES:
        return [], [f"{name} is larger than {MAX_SHEET_BYTES // 2**20} MB; split it, or drop columns"]
    problems: list[str] = []
    try:
        exported = name.casefold().endswith(".json")
        lines = list(_export(name, data) if exported else _table(name, data, problems))
        problems += _unread_tabs(name, data)
    except InputError as error:
        return [], [str(error)]
    answers = []
    for row, item, label, row_id in lines:
        key = canonical(item)
        if not trimmed(label) or key == "item":  # sheets pasted one under another repeat the header
            continue
        if key:
            answers.append(Answer(item=key, label=label, source=name, row=row, id=row_id.strip()))
        else:
            problems.append(f"{name}, row {row}: the label {label[:60]!r} has no item, so it does not count")
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"{name}: {len(problems) - _MOST_PROBLEMS:,} more rows do not count"]
    return answers, problems


def _export(name: str, data: bytes) -> Iterator[_Line]:
    try:
        tasks = TypeAdapter(list[Task]).validate_json(data.decode("utf-8-sig", "replace"))
    except ValidationError:
        raise InputError(
            f"{name} is not a whole Label Studio export; export it again as JSON (not JSON-MIN) or CSV"
        ) from None
    return ((task.id, task.item, label, "") for task in tasks for label in task.labels())


def _table(name: str, data: bytes, problems: list[str]) -> Iterator[_Line]:
    table = read_text_table(name, data, _COLUMNS, lambda error: problems.append(str(error)))
    exported = "annotation_id" in table
    item = next((key for key in ITEM_KEYS if key in table and (exported or key == "item")), None)
    if item is None or not (exported or "label" in table):
        missing = "item" if item is None else "label"
        raise InputError(f'{name} has no "{missing}" column, so none of its rows count; restore the header')
    for row, cells in zip(table.index, table.to_dict("records"), strict=True):
        if not exported:
            yield row, cells[item], cells["label"], cells.get("id", "")
        elif cells["annotation_id"]:
            labels = [label for control in CONTROLS for label in _unpacked(cells.get(control, ""))]
            yield from ((row, cells[item], label, "") for label in labels or [SKIPPED])


def _unread_tabs(name: str, data: bytes) -> list[str]:
    if not data.startswith(ZIP_MAGIC):
        return []
    _, *others = Workbook(name, data).headers(lambda row: len(row & set(_COLUMNS)))
    return [f"{name}: the tab {tab!r} was not read; save it as a file of its own" for tab in others]


def _unpacked(cell: str) -> list[str]:
    """A cell of Label Studio's CSV, where several values are written as JSON."""
    if cell.startswith("{"):
        with suppress(ValidationError):
            return Value.model_validate_json(cell).labels()
    return [cell] if cell.strip() else []
