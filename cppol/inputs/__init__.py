"""Users' files: finding them, checking their headers, and streaming their rows."""

from cppol.inputs.batches import Batch, read_batches
from cppol.inputs.checked import CheckedFile, inspect
from cppol.inputs.files import InputFile, find_files, is_input
from cppol.inputs.formats.table import LeftOut
from cppol.inputs.narrow import narrowed
from cppol.inputs.newest import newest_day
from cppol.inputs.rejects import BadRow
from cppol.inputs.shards import Shard, count_rows, look_up, rows_in, split

__all__ = [
    "BadRow",
    "Batch",
    "CheckedFile",
    "InputFile",
    "LeftOut",
    "Shard",
    "count_rows",
    "find_files",
    "inspect",
    "is_input",
    "look_up",
    "narrowed",
    "newest_day",
    "read_batches",
    "rows_in",
    "split",
]
