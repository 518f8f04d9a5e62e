"""The versions of the model that a file's rows name, and each one's classes."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs.checked import MODEL, CheckedFile
from cppol.inputs.columns import nested
from cppol.inputs.columns.classes import ClassLayout, sorted_classes, with_classes
from cppol.inputs.columns.partial import logged_in
from cppol.inputs.columns.values import Mask, categories, numbers, taken
from cppol.inputs.formats.table import Chunk, Selection
from cppol.inputs.shards import Shard, night_chunks
from cppol.limits import MAX_VERSIONS
from cppol.names import trimmed
from cppol.records.base import digest
from cppol.records.night import Model
from cppol.stats.results import Ints

VERSION = "(version)"  # a column of a part's chunk, with each row's place in the part's versions
_ROWS = 2000


@dataclass(frozen=True)
class Version:
    name: str  # "" for rows that name none
    class_key: tuple[str, ...]  # empty for anchors with no probabilities
    classes: tuple[str, ...] = field(compare=False)
    listed: tuple[str, ...] = field(compare=False)  # as the config gave them, if it did
    file: str = field(compare=False)  # where it was first met
    order: tuple[int, ...] = field(default=(), compare=False)  # of the classes, in the config or that file

    @cached_property
    def key(self) -> str:
        return digest(self.name or None, self.class_key)

    @property
    def model(self) -> Model:
        return Model(name=self.name or None, classes=len(self.classes), key=self.key)


class Part(NamedTuple):
    """A chunk's rows of the versions that share a list of classes."""

    chunk: Chunk
    undated: Mask
    layout: ClassLayout
    versions: tuple[Version, ...]


class Versions:
    """Splits a file's chunks by their rows' classes. A version's first rows show what those are."""

    def __init__(self, checked: CheckedFile, config: Config) -> None:
        self._checked, self._config = checked, config
        self._met: dict[str, tuple[Version, ClassLayout]] = {}

    def parts(self, chunk: Chunk, undated: Mask) -> Iterator[Part]:
        """At least one, so that the rows which were left out are counted."""
        checked, names, codes = self._checked, [""], np.zeros(len(undated), np.int32)
        if checked.has_model:
            found = categories(chunk.columns[checked.columns[MODEL]])
            names, codes = found.dictionary.to_pylist(), found.indices.to_numpy()
        present = np.flatnonzero(np.bincount(codes[~undated])).tolist()
        refuse_many_versions(len({*self._met, *(names[code] for code in present)}), self._config)
        groups: dict[ClassLayout, list[int]] = {}
        for code in present:
            if names[code] not in self._met:
                first = np.flatnonzero((codes == code) & ~undated)[:_ROWS]
                self._met[names[code]] = _meet(checked, self._config, names[code], chunk.columns, first)
            groups.setdefault(self._met[names[code]][1], []).append(code)
        for number, (layout, own) in enumerate(groups.items() or [(checked.layout, [])]):
            places = np.zeros(max(len(names), 1), np.int32)
            places[own] = range(len(own))
            part = replace(chunk, columns=chunk.columns | {VERSION: pa.array(places[codes])})
            if len(groups) > 1:  # the first part takes the rows that will be rejected, and all the counts
                rows = np.where(undated, not number, np.isin(codes, own))
                part = Chunk(part.columns, part.rows, unfinished=part.unfinished) if number else part
                part, blank = part.keep(rows), undated[rows]
            else:
                blank = undated
            yield Part(part, blank, layout, tuple(self._met[names[code]][0] for code in own))


def _meet(
    checked: CheckedFile, config: Config, name: str, cells: dict[str, pa.Array], first: Ints
) -> tuple[Version, ClassLayout]:
    """`first` has the places of the version's first rows among the cells."""
    settings = config.data.columns
    layout, listed = checked.layout, checked.lists.get(name, settings.classes)
    if layout.names and listed:
        layout = with_classes(layout, checked.table, settings.listing(listed))
    mixed = checked.has_model or checked.is_shared
    if mixed and layout.names and not (layout.places or settings.partial or settings.logits):
        layout = _narrowed(layout, checked, taken({name: cells[name] for name in layout.sources}, first))
    # A class that the config or the header does not place, as a map's or an unlisted catch-all, comes last.
    given = map(trimmed, listed) if listed else checked.table.columns
    place = {one: at for at, one in enumerate(given)}
    own = layout.columns if layout.columns[1:] and not listed else layout.names
    order = sorted(range(len(own)), key=lambda at: place.get(own[at], len(place)))
    return Version(name, layout.keys, layout.names, listed, checked.file.name, tuple(order)), layout


def by_version(versions: Sequence[Version], places: NDArray[Any]) -> Iterator[tuple[Version, Ints | slice]]:
    """Each version that has rows, and those rows. `places` has each row's place among the versions."""
    for place, version in enumerate(versions):
        if len(versions) == 1:
            yield version, slice(None)
        elif len(at := np.flatnonzero(places == place)):
            yield version, at


def refuse_many_versions(found: int, config: Config) -> None:
    if found > MAX_VERSIONS:
        raise InputError(
            f"The column `{config.data.columns.model}` has more than {MAX_VERSIONS} values in a night, so it "
            "most likely holds something else than the model's version, such as a device or a time. "
            f'Name the right column in {MODEL}, or set that to "".'
        )


def _narrowed(layout: ClassLayout, checked: CheckedFile, cells: dict[str, pa.Array]) -> ClassLayout:
    """With only the classes that these rows fill in.

    A long table's other columns are of other versions' classes. They are left out only if the rest sum to 1,
    since otherwise the blanks are a fault, and the rows should be rejected.
    """
    if len(layout.columns) > 1:
        classes = list(layout.names)
        matrix = np.stack([numbers(cells[it], checked.table.decimal_comma) for it in layout.columns])
    else:
        column = layout.unwrapped(cells)
        classes = nested.keys_of(column, layout.ignored)
        matrix = nested.by_class(column, classes, np.float64, layout.ignored)[0]
    filled = np.flatnonzero(~np.isnan(matrix).all(axis=1))
    if len(filled) < 2 or {classes[place] for place in filled} == set(layout.names):
        return layout
    if np.mean(np.abs(matrix[filled].clip(-9, 9).sum(axis=0) - 1) < 0.05) < 0.9:
        return layout
    names, keys, order = sorted_classes(checked.table, [classes[place] for place in filled])
    columns = tuple(layout.columns[filled[at]] for at in order) if layout.columns[1:] else layout.columns
    return replace(layout, names=names, keys=keys, columns=columns)


def glanced(checked: CheckedFile, config: Config, day: dt.date) -> tuple[CheckedFile, tuple[Version, ...]]:
    """The versions of the day's first rows. A partial log's file also learns how many classes a row has."""
    layout, settings, versions = checked.layout, config.data.columns, Versions(checked, config)
    uncounted = settings.partial and layout.names and layout.logged is None
    if not (uncounted or checked.has_model or checked.is_shared):
        return checked, (_meet(checked, config, "", {}, np.zeros(0, np.int64))[0],)
    columns = layout.sources + ((checked.columns[MODEL],) if checked.has_model else ())
    numeric = frozenset(layout.columns if layout.columns[1:] else ())
    selection = Selection(columns, numeric, _ROWS, glance=not checked.is_shared)
    for chunk, undated in night_chunks(Shard(checked, checked.rows), config, day, selection):
        if not undated.all():
            if uncounted:
                layout = replace(layout, logged=logged_in(chunk.keep(~undated), layout, settings))
            found = (version for part in versions.parts(chunk, undated) for version in part.versions)
            return replace(checked, layout=layout), tuple(found)
    return checked, ()
