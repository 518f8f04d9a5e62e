"""A team lead's figures: what each labeler answered, and how that compares with other answers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.evidence.night import StoredNight
from cppol.labels.resolve import resolve
from cppol.labels.table import Label, Sheet, labels_of
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.store.store import Store
from cppol.summary.figures import Labeler

TEAM, NAMELESS = "(team)", "(no name)"


def by_labeler(store: Store, config: Config, nights: Sequence[StoredNight]) -> list[Labeler]:
    """For the sheets of these nights: the whole team first, and then its members if any gave a name."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for sheet in (
        one for night in nights for one in night.labels.every_sheet if one.request.night == night.date
    ):
        rows = _rows(store, config, sheet)
        for taken in sheet.refused:
            counts[taken.answer.labeler].update(["answers", "refused"])
        for item in sheet.body.items:
            for answer in sheet.answers.get(item.item, ()):
                label, name, _ = resolve([answer], sheet.classes, item.show.values(), sheet.one_offs)
                row, real = rows.get(item.item), label != GAP
                compared = real and row and sum(one.label != GAP for one in row.opinions) > 1
                # A class goes by its name, since the sheet may list other classes than the row's night.
                same = row and (label == row.label < 0 or (name and name == row.name))
                facts = {
                    "answers": True,
                    "skips": not real,
                    "novel": label == NOVEL_LABEL,
                    "compared": compared,
                    "agreed": compared and same,
                    "known_rows": real and item.known,
                    "known_missed": real and item.known and label != NOVEL_LABEL,
                }
                counts[answer.labeler].update(filter(facts.get, facts))
    members = sorted(counts.items()) if any(counts) else []
    team = [(TEAM, sum(counts.values(), Counter()))] if counts else []
    return [
        Labeler(name=name or NAMELESS, agreement=n["agreed"] / n["compared"] if n["compared"] else None, **n)
        for name, n in (*team, *members)
    ]


def _rows(store: Store, config: Config, sheet: Sheet) -> dict[str, Label | None]:
    """By item."""
    found: dict[str, Label | None] = {}
    for date in sheet.request.nights:
        with suppress(DamagedStoreError):
            rows = labels_of(store, config, date).rows
            found |= {item.item: rows.get(key) for key, item in sheet.lines(date).items()}
    return found
