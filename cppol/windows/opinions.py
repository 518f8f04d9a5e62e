"""How far the team's first answers can be believed, judging by its second opinions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cppol.estimates.stored_night import StoredNight
from cppol.records.base import RuleName
from cppol.records.cells import GAP
from cppol.records.rules import RULES
from cppol.stats.results import Bools, Floats
from cppol.store.store import Store


@dataclass(frozen=True, eq=False)
class Marks:
    """For one rule, the lowest rows of a night that have come back, as in `StoredNight.answered_lowest`."""

    marks: Floats  # 1 if the row counts against the rule, 0 if not, NaN for a gap
    sampled: Bools  # the standing sample asked for it, so no score chose it
    unconfirmed: Bools  # only one opinion gives its label
    stuck: Bools  # a gap that asking again has not filled
    checked: int  # first answers against the rule that have a second opinion
    overturned: int  # those that it contradicts


def marks_of(store: Store, night: StoredNight, rule: RuleName) -> Marks:
    return store.remembered(("marks", night, rule), lambda: _marks(night, rule))


def _marks(night: StoredNight, rule: RuleName) -> Marks:
    kind, rows = RULES[rule], night.answered_lowest
    keys = [night.lowest_keys[place] for place in rows.index]
    real = [[opinion.label for opinion in night.opinions[key] if opinion.label != GAP] for key in keys]
    sampled = {row for one in night.asked if one.request.sample for row in one.lines(night.date)}
    twice, first, second = np.array([len(labels) > 1 for labels in real], bool), np.zeros(0), np.zeros(0)
    if twice.any() and not kind.uses_sets:
        first, second = (
            kind.bad(kind.outcomes(rows[twice].assign(label=[labels[at] for labels in real if labels[1:]])))
            for at in (0, 1)
        )
    return Marks(
        marks=kind.bad(kind.outcomes(rows)),
        sampled=np.array([key in sampled for key in keys], bool),
        unconfirmed=np.array([len(labels) == 1 for labels in real], bool),
        stuck=np.array(
            [not labels and len(night.opinions[key]) > 1 for key, labels in zip(keys, real, strict=True)],
            bool,
        ),
        checked=int((first == 1).sum()),
        overturned=int(((first == 1) & (second == 0)).sum()),
    )


def believed(nights: Sequence[Marks]) -> list[Floats]:
    """Each night's marks, with an unconfirmed one counting as far as such marks have held up."""
    doubt = sum(night.overturned for night in nights) / (sum(night.checked for night in nights) + 1)
    return [night.marks * np.where(night.unconfirmed, 1 - doubt, 1) for night in nights]
