"""What a Delta table's log says about the files in its folder."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from cppol.errors import InputError, MissingInputError
from cppol.store.folders import Folder

_LOG_FILE = re.compile(r"_delta_log/(\d+)(?:\.json|(\.checkpoint)(?:\.[\w.-]+)?\.(?:parquet|json))")
_FIELDS = ["add.path", "add.deletionVector", "remove.path", "sidecar.path", "metaData.configuration"]
EXPORT = "Export a snapshot of the table as plain Parquet into another folder, and point the pattern there."


class NotPlain(InputError):
    """The table's rows are not simply those of the files in its folder, so only deltalake can read it."""

    def __init__(self, message: str, table: str = "") -> None:
        super().__init__(message)
        self.table = table


class NotCommitted(NotPlain, MissingInputError):
    """Its folder has a file that its log does not list, or not yet."""


def committed_files(table: Folder, log: Sequence[str]) -> set[str]:
    """The files that the log has added. A table whose rows are not simply those files' rows is refused.

    Only the newest checkpoint and the commits after it are read. A file whose removal they have
    forgotten is left out of the result.
    """
    found = [match for path in log if (match := _LOG_FILE.fullmatch(path))]
    start = max((int(match[1]) for match in found if match[2]), default=-1)
    current = [match[0] for match in found if (int(match[1]) == start if match[2] else int(match[1]) > start)]
    added = set()
    try:
        for action in (action for path in current for action in _actions(table, path)):
            add = action.get("add") or {}
            settings = dict((action.get("metaData") or {}).get("configuration") or ())
            renamed = settings.get("delta.columnMapping.mode", "none") != "none"
            if renamed or action.get("remove") or add.get("deletionVector") or "://" in add.get("path", ""):
                raise NotPlain(
                    f"{table.location()} is a Delta table whose log has removed a file or rows, renames "
                    "columns or takes files from elsewhere, so its folder holds other rows than the table. "
                    "Install cppol[delta], and give the table a pattern of its own.",
                    table.location(),
                )
            if add:
                added.add(unquote(add["path"]))
    except (ValueError, LookupError, AttributeError, OSError) as error:  # Arrow's errors are among these
        raise InputError(f"The Delta log of {table.location()} is cut off or damaged. {EXPORT}") from error
    return added


def _actions(table: Folder, path: str) -> Iterator[dict[str, Any]]:
    data = table.read(path)
    if path.endswith(".json"):
        actions = [json.loads(line) for line in data.splitlines() if line.strip()]
    else:
        actions = pq.ParquetFile(pa.BufferReader(data)).read(_FIELDS).to_pylist()
    for action in actions:
        if sidecar := action.get("sidecar"):  # a part of a checkpoint, in a file of its own
            yield from _actions(table, "_delta_log/_sidecars/" + unquote(sidecar["path"]).rpartition("/")[2])
        yield action
