"""Users' files: finding them, checking their headers, and streaming their rows."""

from cppol.inputs.batches import Batch, read_batches
from cppol.inputs.checked import CheckedFile, inspect
from cppol.inputs.files import InputFile, find_files, is_input
from cppol.inputs.formats.table import LeftOut
from cppol.inputs.newest import newest_day
from cppol.inputs.rejects import BadRow
from cppol.inputs.shards import Shard, look_up, rows_in, split, survey
from cppol.inputs.versions import Version, glanced

__all__ = [
    "BadRow",
    "Batch",
    "CheckedFile",
    "InputFile",
    "LeftOut",
    "Shard",
    "Version",
    "find_files",
    "glanced",
    "inspect",
    "is_input",
    "look_up",
    "newest_day",
    "read_batches",
    "rows_in",
    "split",
    "survey",
]
