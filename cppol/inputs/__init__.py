"""Users' files: finding them, checking their headers, and streaming their rows."""

from cppol.inputs.batches import Batch, read_batches
from cppol.inputs.checked import CheckedFile, inspect
from cppol.inputs.files import InputFile, find_files, is_input
from cppol.inputs.formats.table import LeftOut
from cppol.inputs.narrow import narrowed
from cppol.inputs.newest import last_day, newest_day
from cppol.inputs.rejects import BadRow, Cause
from cppol.inputs.shards import RowCounts, Shard, count_models, count_rows, look_up, rows_in, split

__all__ = [
    "BadRow",
    "Batch",
    "Cause",
    "CheckedFile",
    "InputFile",
    "LeftOut",
    "RowCounts",
    "Shard",
    "count_models",
    "count_rows",
    "find_files",
    "inspect",
    "is_input",
    "last_day",
    "look_up",
    "narrowed",
    "newest_day",
    "read_batches",
    "rows_in",
    "split",
]
