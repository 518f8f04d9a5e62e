"""The table in `labeling.guide`, which says what each class means."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from cppol.config import Config
from cppol.config.data import Csv
from cppol.errors import InputError
from cppol.inputs.columns.values import texts
from cppol.inputs.files import Search
from cppol.inputs.formats import open_table
from cppol.inputs.formats.table import Selection
from cppol.limits import MAX_CLASSES
from cppol.names import ClassIndex, folded, places_of
from cppol.phrases import listed
from cppol.records.base import digest
from cppol.store.folders import Folder

_COLUMNS = ("class", "description", "examples")
_MOST_ROWS = 10 * MAX_CLASSES


class Entry(NamedTuple):
    description: str = ""
    examples: tuple[str, ...] = ()


@dataclass(frozen=True)
class Guide:
    entries: Mapping[str, Entry] = field(default_factory=dict)  # by class or accepted label, spelt as those
    problem: str = ""  # what `cppol check` refuses; a night goes on with the entries that could be read


def read_guide(monitor: Folder, config: Config, index: ClassIndex) -> Guide:
    """Empty without the setting. A class may have several rows, which add up."""
    entries, unknown = dict[str, Entry](), list[str]()
    try:
        for typed, description, examples in _rows(monitor, config.labeling.guide):
            places = places_of(typed, index.classes) or places_of(index.meant(typed), index.classes)
            if not (name := index.classes[places[0]] if len(places) == 1 else index.accepted(typed)):
                unknown.append(typed)
                continue
            old = entries.get(name, Entry())
            described = (
                old.description if description in old.description else f"{old.description} {description}"
            )
            entries[name] = Entry(described.strip(), tuple(dict.fromkeys([*old.examples, *examples])))
    except InputError as error:
        return Guide(problem=f"labeling.guide cannot be read: {error}")
    if not unknown:
        return Guide(entries)
    return Guide(
        entries,
        f"{config.labeling.guide} (labeling.guide) has rows for {listed(dict.fromkeys(unknown))}, and the "
        "model has no such class. Correct the name, or remove the row.",
    )


def guide_key(monitor: Folder, config: Config) -> str:
    """It changes with what the guide says."""
    try:
        return digest(*_rows(monitor, config.labeling.guide))
    except InputError:
        return ""


def _rows(monitor: Folder, location: str | None) -> Iterator[tuple[str, str, list[str]]]:
    if location is None:
        return
    if len(files := Search(monitor, location).files(None)) != 1:
        raise InputError(f"{location} names {len(files) or 'no'} files in {monitor.location()}. Name one.")
    table = open_table(files[0], lambda row: len(row.intersection(_COLUMNS)), Csv())
    keys = [folded(name) for name in table.columns]
    if any(keys.count(key) != 1 for key in _COLUMNS[:2]) or keys.count("examples") > 1:
        raise InputError(f"{location} needs one column each of class, description and, if wanted, examples.")
    names, rows = tuple(table.columns[keys.index(key)] for key in _COLUMNS if key in keys), 0
    for chunk in table.read(Selection(names)):
        if chunk.broken:
            raise InputError(f"{location}, row {chunk.broken[0][0]}: {chunk.broken[0][1]}.")
        if (rows := rows + len(chunk.rows)) > _MOST_ROWS:
            raise InputError(f"{location} has more than the limit of {_MOST_ROWS:,} rows.")
        classes, descriptions = (texts(chunk.columns[name]).to_pylist() for name in names[:2])
        examples = _examples(chunk.columns[names[2]]) if names[2:] else [[]] * len(classes)
        yield from (row for row in zip(classes, descriptions, examples, strict=True) if any(row))


def _examples(column: pa.Array) -> list[list[str]]:
    """A cell is a list, or has an example on each line or between bars."""
    is_list = pa.types.is_list(column.type) or pa.types.is_large_list(column.type)
    cells = column.to_pylist() if is_list else [re.split(r"[\n|]", t) for t in texts(column).to_pylist()]
    return [[text for one in cell or () if (text := str(one or "").strip())] for cell in cells]
