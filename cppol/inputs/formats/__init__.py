"""Each file format, as a table that yields chunks of Arrow columns."""

from cppol.config.data import Csv
from cppol.errors import InputError
from cppol.inputs.files import InputFile
from cppol.inputs.formats.delimited import DelimitedTable
from cppol.inputs.formats.header import Fit
from cppol.inputs.formats.json_lines import JsonLinesTable
from cppol.inputs.formats.parquet import ParquetTable
from cppol.inputs.formats.table import Table, open_text
from cppol.inputs.formats.worksheet import EXCEL_MAGIC, WorksheetTable
from cppol.limits import MAX_COLUMNS

_START = 2**22  # characters; a header of the most columns fits


def open_table(file: InputFile, fit: Fit, dialect: Csv) -> Table:
    """Reads the header. The content tells the format, since Hive's files have no extension."""
    table = _open(file, fit, dialect)
    if len(table.columns) > MAX_COLUMNS:
        raise InputError(
            f"{file.name} has {len(table.columns):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Export only those that cppol reads."
        )
    return table


def _open(file: InputFile, fit: Fit, dialect: Csv) -> Table:
    with file.open() as stream:
        magic = stream.read(4)
    if magic in EXCEL_MAGIC:
        return WorksheetTable.open(file, fit).alone()
    if magic == b"PAR1" or (magic and file.name.lower().endswith(".parquet")):
        return ParquetTable.open(file)
    with open_text(file) as text:
        start = text.readline(_START)
        if len(start) == _START and not start.startswith(("{", "[")):
            raise InputError(f"{file.name} is one endless line. Export it as CSV, JSON Lines or Parquet.")
        start = (start + text.read(1000)).lstrip()
    if not start:
        raise InputError(f"{file.name} is empty, as after a failed export. Export it again, or remove it.")
    named_json = file.name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))
    if named_json or start.lstrip("[ \n").startswith("{"):
        return JsonLinesTable.open(file, start)
    return DelimitedTable.open(file, fit, dialect)
