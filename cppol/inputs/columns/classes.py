"""Where a file keeps its probabilities, and for which classes."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from cppol.config.data import Columns
from cppol.errors import InputError
from cppol.inputs.columns import nested
from cppol.inputs.columns.headers import Headers
from cppol.inputs.columns.values import Reals, numbers
from cppol.inputs.formats.requests import BATCHED
from cppol.inputs.formats.table import Table
from cppol.limits import MAX_CLASSES
from cppol.names import canonical, trimmed
from cppol.phrases import listed

CLASS_LISTS = ("classes", "class_names", "labels", "class_labels", "label_names")
_NAMES = "data.columns.class_names"


@dataclass(frozen=True)
class ClassLayout:
    names: tuple[str, ...] = ()  # in the canonical order
    keys: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # one for each class, or one for all
    places: tuple[int, ...] | None = None  # where each class is in a list column
    float32: bool = False
    class_names: str | None = None  # the column that names the numbers in each row's list
    ignored: tuple[str, ...] = ()
    binary: bool = False  # one number a row: the probability of the config's second class
    decimal_comma: bool = False
    logged: int | None = None  # classes with a probability in each row of a partial log; 0: only a name

    @property
    def sources(self) -> tuple[str, ...]:
        """All the columns to read."""
        return (*self.columns, self.class_names) if self.class_names else self.columns

    def unwrapped(self, columns: Mapping[str, pa.Array]) -> pa.Array:
        """The one column of all classes, in the forms of `nested.unwrapped`."""
        column = columns[self.columns[0]]
        if self.binary:
            second = _one_number(column, self.decimal_comma)
            return pa.FixedSizeListArray.from_arrays(np.stack([1 - second, second], 1).ravel(), 2)
        column = nested.unwrapped(column)
        return nested.paired(columns[self.class_names], column) if self.class_names else column


def _one_number(column: pa.Array, decimal_comma: bool) -> Reals:
    """Each cell's number, bare or in a list of one."""
    bare = numbers(column, decimal_comma)
    return bare if np.isfinite(bare).any() else nested.vectors(nested.unwrapped(column), 1)[0][:, 0]


def find_classes(
    table: Table, headers: Headers, settings: Columns, others: Collection[Sequence[str]], taken: set[str]
) -> ClassLayout:
    """An empty layout if the file has no probabilities. `others` are the class lists of named versions."""
    if settings.probabilities:
        column = headers.find(settings.probabilities)
        return _in_one_column(table, headers, column, settings, others) if column else ClassLayout()
    prefix, suffix = settings.prefix, settings.suffix
    found = [it for it in headers.between(prefix, suffix, taken) if it[0] not in settings.ignore]
    if settings.classes:
        listed = dict.fromkeys(map(trimmed, chain(settings.classes, *others)))
        found = [(name, column) for name in listed if (column := headers.find(prefix + name + suffix))]
    if not found:
        return ClassLayout()
    names, keys, order = sorted_classes(table, [name for name, _ in found])
    columns = tuple(found[place][1] for place in order)
    return ClassLayout(names, keys, columns, None, any(map(table.is_float32, columns)))


def with_classes(layout: ClassLayout, table: Table, settings: Columns) -> ClassLayout:
    """A file's layout, for a version with the classes that these settings list."""
    if not settings.partial and settings.probabilities and layout.places is None:
        return layout  # each row names its classes
    listed = settings.all_classes if settings.partial else list(map(trimmed, settings.classes))
    names, keys, order = sorted_classes(table, listed)
    layout, headers = replace(layout, names=names, keys=keys), Headers(table)
    if settings.outputs:
        return layout if settings.partial else replace(layout, places=order)
    wanted = [settings.prefix + name + settings.suffix for name in names]
    if not settings.partial:
        return replace(layout, columns=tuple(headers.require(it, "data.columns.classes") for it in wanted))
    # An export may have no column for a class that was never among the best.
    found = {at: column for at, name in enumerate(wanted) if (column := headers.find(name))}
    return replace(layout, columns=tuple(found.values()), places=tuple(found)) if found else layout


def of_one_column(table: Table, headers: Headers, column: str, settings: Columns) -> ClassLayout:
    return ClassLayout(
        columns=(column,),
        float32=table.is_float32(column),
        class_names=headers.require(settings.class_names, _NAMES) if settings.class_names else None,
        ignored=tuple(map(trimmed, settings.ignore)),
        decimal_comma=table.decimal_comma,
    )


def _in_one_column(
    table: Table, headers: Headers, column: str, settings: Columns, others: Collection[Sequence[str]]
) -> ClassLayout:
    layout = of_one_column(table, headers, column, settings)
    where = f"{table.file.name}: the column {column!r}"
    cells = table.head(layout.sources)
    single = np.isfinite(_one_number(cells[column], table.decimal_comma))
    if not layout.class_names and 2 * single.sum() > len(single):
        _check_binary(where, settings)
        layout = replace(layout, binary=True)
    head = layout.unwrapped(cells)
    width = nested.usual_width(head)
    fitting = next((one for one in (settings.classes, *others) if len(one) == width), None)
    settings = settings.listing(fitting) if width and fitting else settings
    if width and not fitting:
        raise InputError(
            f"{where} holds lists of {width:,} numbers, and data.columns.classes names "
            f"{len(settings.classes):,} classes. Name each class of the model there, in the lists' order. "
            f"If another column lists each row's classes, name that in {_NAMES} instead"
            + (f"; {BATCHED}." if settings.classes else ".")
        )
    if width:
        _refuse_other_order(table, headers, column, settings)
    classes = (
        list(map(trimmed, settings.classes))
        if width or not len(head)
        else nested.keys_of(head, layout.ignored)
    )
    if not classes and not len(head):
        return ClassLayout(columns=(column,))
    if not classes:
        raise InputError(
            f"{where} holds no list, map or struct of numbers. Set data.columns.probabilities to one that "
            f"does, or remove that key and set data.columns.prefix; {BATCHED}."
        )
    names, keys, order = sorted_classes(table, classes)
    return replace(layout, names=names, keys=keys, places=order if width else None)


def _check_binary(where: str, settings: Columns) -> None:
    if len(settings.classes) != 2:
        raise InputError(
            f"{where} holds one number a row, and no list, map or struct. If the model is binary, name its "
            'two classes in data.columns.classes, such as ["ham", "spam"]: the number is the probability of '
            "the second."
        )
    if settings.logits:
        raise InputError(
            f"{where} holds one number a row, which could be a logit or a log-probability. "
            "Export the probability, and remove data.columns.logits."
        )


def _refuse_other_order(table: Table, headers: Headers, column: str, settings: Columns) -> None:
    """A list that is sorted anew in each row would be read with the wrong classes."""
    parent, classes = column[: column.rfind(".") + 1], list(map(trimmed, settings.classes))
    for name in filter(None, (headers.find(parent + name) for name in CLASS_LISTS)):
        rows = nested.names_in(table.head([name])[name]) if name in table.columns or parent else []
        if any(row != classes and sorted(row) == sorted(classes) != ["0", "1"] for row in rows):
            raise InputError(
                f"{table.file.name}: {name!r} lists the classes in another order than data.columns.classes. "
                f'Set data.columns.class_names = "{name}" to read each row by its own.'
            )


def sorted_classes(
    table: Table, classes: list[str]
) -> tuple[tuple[str, ...], tuple[str, ...], tuple[int, ...]]:
    name = table.file.name
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{name} has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. Group them."
        )
    if len(classes) == 1:
        raise InputError(
            f"{name} has a probability for one class only, {classes[0]!r}. Give one for every class; "
            "for a binary model, add 1 − p for the other."
        )
    # What must be equal in two files' classes: the canonical name, unless two classes share it.
    keys = [canonical(it).replace(" ", "_") for it in classes]
    counts = Counter(keys)
    keys = [key if counts[key] == 1 else trimmed(it) for key, it in zip(keys, classes, strict=True)]
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        raise InputError(f"{name} has two probabilities for the class {listed(twice)}. Delete or rename one.")
    ranks = [(0, int(key), key) if re.fullmatch(r"-?[0-9]{1,30}", key) else (1, 0, key) for key in keys]
    order = tuple(sorted(range(len(keys)), key=ranks.__getitem__))  # 2 comes before 10
    return tuple(classes[place] for place in order), tuple(keys[place] for place in order), order
