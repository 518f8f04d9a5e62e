"""What the answers to one item come to: a known class, a new one, or a gap."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from cppol.cell_text import quoted
from cppol.labeling_tools.protocol import SKIPPED
from cppol.missing import DOUBTFUL_LABELS, looks_unanswered
from cppol.names import AmbiguousLabel, ClassIndex, canonical, undecorated
from cppol.names.near_misses import NearMisses, stumbles_on
from cppol.records.cells import ACCEPTED, GAP, NOVEL_LABEL
from cppol.records.ledger import Answer

_LONGEST_NAME = 200
_SHORTEST_PASTED = 16


class Resolution(NamedTuple):
    label: int  # a class's index, NOVEL_LABEL, ACCEPTED or GAP
    name: str = ""  # the class, known or new; "" for a gap, and for a new class with no name
    problem: str = ""


_near_misses = lru_cache(maxsize=8)(NearMisses)


def resolve(
    answers: Sequence[Answer], classes: ClassIndex, shown: Iterable[str] = (), one_offs: Collection[str] = ()
) -> Resolution:
    """One outcome from all the current answers to an item, whatever their order.

    Skips give way to real answers. Answers that name different classes, or one that cannot be
    trusted to name any, leave a gap. Different names for a new class agree that the row is novel.
    `shown` has the row's other cells, and `one_offs` the misspellings that the team has not repeated.
    """
    real = []
    for answer in sorted(answers, key=lambda answer: (answer.source, answer.row, answer.label)):
        reading = _read(answer.label, classes)
        if answer.label in one_offs and (meant := slip_for(answer.label, classes)) is not None:
            reading = _read(meant, classes)
        if reading.label == NOVEL_LABEL and _is_pasted(answer.label, shown):
            reading = Resolution(GAP, problem="the label repeats the row's own text, so it is a gap")
        if reading.problem:
            return Resolution(GAP, problem=f"{_place(answer)}: {reading.problem}")
        if reading.label != GAP:
            real.append((answer, reading))
    if not real:
        return Resolution(GAP)
    if len({reading.label for _, reading in real}) > 1:
        first_of_each = {reading: answer for answer, reading in reversed(real)}
        sides = " but ".join(f"{_typed(a.label)} ({_place(a)})" for a in reversed(first_of_each.values()))
        problem = (
            f"item {answers[0].item} has conflicting answers: {sides}. It is a gap until they agree. "
            "Correct the wrong one in its own file; if that file was removed, save it again under its name"
        )
        return Resolution(GAP, problem=problem)
    names = [reading.name for _, reading in real if reading.name]
    return Resolution(real[0][1].label, max(sorted(names), key=names.count, default=""))


@lru_cache(maxsize=2**14)
def _read(label: str, classes: ClassIndex) -> Resolution:
    if label == SKIPPED or classes.is_gap(label):
        return Resolution(GAP)
    try:
        position = classes.find(label)
    except AmbiguousLabel as error:
        return Resolution(GAP, problem=f"{quoted(error)}. It is a gap until it is spelt exactly as a class")
    if position is not None and position not in classes.catch_all:
        return Resolution(position, classes.classes[position])
    if classes.is_unnamed(label):
        return Resolution(NOVEL_LABEL)
    if accepted := classes.accepted(label):
        return Resolution(ACCEPTED, accepted)
    aliases, name = classes.aliases, tidy_name(undecorated(label))
    if (meant := aliases.get(label, aliases.get(canonical(label)))) is not None:
        return Resolution(NOVEL_LABEL, tidy_name(meant))
    for alias in aliases:
        if tidy_name(alias) == name:
            return _read(alias, classes)
    if name not in map(tidy_name, aliases.values()) and (problem := _doubt(label, classes)):
        return Resolution(GAP, problem=problem)
    return Resolution(NOVEL_LABEL, name)


@lru_cache(maxsize=2**12)
def slip_for(label: str, classes: ClassIndex) -> str | None:
    """The class that an unreadable label misses by one letter. Only a repeat would make it a new name."""
    if not _read(label, classes).problem or not re.fullmatch(r"[\w\s-]+", label):
        return None
    return _near_misses(classes.classes).one_letter_off(label)


def _doubt(label: str, classes: ClassIndex) -> str:
    """Why a label that names no class should not yet count as a new one."""
    key, typed = canonical(undecorated(label)), _typed(label)
    if len(key) > _LONGEST_NAME:
        return f"{_typed(label[:40] + '…')} is too long for the name of a class, so it is a gap"
    if _lost_letters(label, classes):
        return f"{typed} lost letters when it was saved, so it is a gap. Save the sheet as CSV UTF-8 or .xlsx"
    if (meant := _near_misses(classes.classes).nearest(undecorated(label))) is not None:
        why = f"is close to the class {_quoted(meant)}"
    elif (
        looks_unanswered(key)
        or looks_unanswered(canonical(label))
        or key in {"na", *DOUBTFUL_LABELS}
        or stumbles_on(key, "skip")
        or stumbles_on(key, "unsure")
    ):
        why, meant = "looks like no answer", "?"
    else:
        return ""
    return (
        f"{typed} {why}, so it is a gap. Correct it, or under [labeling.aliases] "
        f"add {typed} = {_quoted(meant)} if that was meant, or {typed} = {typed} if it is a new class"
    )


def _is_pasted(label: str, shown: Iterable[str]) -> bool:
    """A short text may well be the name of its own topic."""
    key = canonical(label)
    return len(key) >= _SHORTEST_PASTED and any(key == canonical(cell) for cell in shown)


def _lost_letters(label: str, classes: ClassIndex) -> bool:
    """A file that is not UTF-8 is read with U+FFFD, and has "?" for each letter that its encoding lacks."""
    lengths = (len(name) for name in classes.classes if not name.isascii())
    return "\ufffd" in label or "???" in label or ("?" in label and len(label.strip()) in lengths)


def tidy_name(name: str) -> str:
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", "_", canonical(name))


def _quoted(text: str) -> str:
    """As a TOML string, ready to paste."""
    return json.dumps(text.strip(), ensure_ascii=False).replace("\x7f", "\\u007f")


def _typed(label: str) -> str:
    return quoted(_quoted(label))


def _place(answer: Answer) -> str:
    return f"{answer.source}, {answer.place}"
