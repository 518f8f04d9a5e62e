"""The labeling page of a sheet. It never holds the model's answer for a row, nor why the row is asked."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from cppol import inputs
from cppol.config import Config
from cppol.config.queries import query_of
from cppol.errors import CppolError
from cppol.evidence.night import StoredNight
from cppol.inputs.columns.headers import Headers
from cppol.inputs.columns.values import texts
from cppol.inputs.formats.table import Selection
from cppol.inputs.guide import Entry, read_guide
from cppol.inputs.sources import day_files
from cppol.labels.table import labels_of
from cppol.names import UNNAMED, AmbiguousLabel
from cppol.phrases import xml_safe
from cppol.records.cells import NOVEL_LABEL
from cppol.records.ledger import Request
from cppol.store.store import Store
from cppol.topics.labeled import is_class
from cppol.views.page import render_labeling

_EXAMPLES, _LONGEST_EXAMPLE, _ANCHORS_READ = 4, 200, 20_000
_NEIGHBOURS, _NAMES = 3, 200
_ANSWER_DAYS, _NAME_DAYS = dt.timedelta(11), dt.timedelta(120)


def labeling_page(store: Store, config: Config, request: Request) -> bytes:
    body = store.body(request)
    index = config.class_index(body.classes)
    guide, on_sheet = (
        read_guide(store.folder, config, index).entries,
        {cell.strip() for item in body.items for cell in item.show.values()},
    )
    examples = {name: dict.fromkeys(guide.get(name, Entry()).examples) for name in body.choices}
    confused: dict[str, Counter[str]] = {name: Counter() for name in body.classes}
    with suppress(CppolError):  # the sheet goes out even if these files are gone
        for name, text in _examples(store, config, request):
            if (
                len(examples.get(name, range(_EXAMPLES))) < _EXAMPLES
                and text
                and text.strip() not in on_sheet
            ):
                examples[name][text[:_LONGEST_EXAMPLE]] = None
    with suppress(CppolError):
        night = StoredNight.of(store, config, request.night)
        anchors, names = night.anchors, night.scan.classes
        for pair in zip(anchors["label"], anchors["predicted"], strict=True):
            if min(pair) >= 0 and pair[0] != pair[1]:
                for one, other in (pair, pair[::-1]):
                    confused.setdefault(names[one], Counter())[names[other]] += 1
    used: Counter[str] = Counter()
    for stored in store.manifest.between(request.opened - _NAME_DAYS, request.opened):
        used.update(stored.new_classes)
    new = (
        name for name, _ in used.most_common(_NAMES) if not (is_class(name, index) or index.accepted(name))
    )
    classes = [
        {
            "name": name,
            "about": guide.get(name, Entry()).description,
            "examples": list(examples[name]),
            "near": [other for other, n in confused.get(name, Counter()).most_common(_NEIGHBOURS) if n > 1],
        }
        for name in sorted(set(body.choices) - set(body.topics), key=str.casefold)
    ]
    sheet = {
        "monitor": config.name,
        "request": request.id,
        "rows": [[it.item, it.id, *(it.show.get(name, "") for name in body.show)] for it in body.items],
        "show": body.show,
        "classes": classes,
        "avoided": body.catch_all,
        "names": list(dict.fromkeys([*body.topics, *new])),
        "gap": next((mark for mark in ("?", "unsure", "skip") if index.is_gap(mark)), ""),
        "unnamed": UNNAMED.upper() if index.find(UNNAMED) is None else "something new",
    }
    return xml_safe(render_labeling(sheet, request.purpose)).encode()


def _examples(store: Store, config: Config, request: Request) -> Iterator[tuple[str, str]]:
    """Classes and texts: of recent answers that another or the model confirms, and then of the anchors."""
    if (column := config.data.text_column) is None or column not in config.data.show:
        return
    for stored in store.manifest.between(request.night - _ANSWER_DAYS, request.night):
        for row in labels_of(store, config, stored.brief.date).usable():
            if row.label != NOVEL_LABEL and (row.confirmed or row.name == row.predicted):
                yield row.name, row.show.get(column, "")
    night = StoredNight.of(store, config, request.night)
    days = sorted(dt.date.fromisoformat(day) for day in night.scan.files if day != "pool")[-1:]
    if not days or query_of(config.data.anchors):  # a query would be paid for again
        return
    for file in day_files(store.folder, config, "anchors", days)[days[0]][:1]:
        table = inputs.inspect(file, config, "anchors").table
        names = tuple(
            Headers(table).require(name, "data.show") for name in (config.data.columns.label, column)
        )
        for chunk in islice(table.read(Selection(names, rows=_ANCHORS_READ, glance=True)), 1):
            for label, text in zip(*(texts(chunk.columns[name]).to_pylist() for name in names), strict=True):
                with suppress(AmbiguousLabel):
                    if (place := night.classes.find(label)) is not None:
                        yield night.scan.classes[place], text
