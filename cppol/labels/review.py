"""Looks over the recent answers together, and marks those that are no labels and those that are slips.

Both checks look for a *stretch*: consecutive lines that an honest team would hardly give. It may be a file,
a part of one, or a week's small files. Marked answers count as not given, which can only widen an interval.
"""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from cppol.anchors.rows import in_night_classes
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.labels.resolve import resolve, slip_for, tidy_name
from cppol.names import ClassIndex
from cppol.quality.trust import CLOSE_CALL, FILLED_DOWN_CHECK, PREDICTION_CHECK, are_predictions
from cppol.records.base import FOR_RETRAINING
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.ledger import Answer, Request
from cppol.records.night import serving
from cppol.records.night_classes import NightClasses
from cppol.records.request_body import Answers
from cppol.scan.stored_pool import StoredPool
from cppol.stats.results import Floats
from cppol.store.store import Store

_COPIED, _FILLED = 1e-3, 1e-6  # the chances, for an honest team, at which a stretch fails
_TIMES_FEWER = 3  # traffic may be easier than the anchors, but hardly by so much
_MOST_ACCEPTED = 0.8  # the share of traffic that one accepted label may well have
_SHORTEST, _SHORTEST_GROUPED = 8, 25  # a discovery sheet lists like rows together
_STRATA = (CLOSE_CALL / 2, CLOSE_CALL, 0.9, 1)  # of the confidence; a log with none has only the last
# What is expected of each stratum before any anchor, in wrong and right rows.
_WRONG, _RIGHT = np.array([6, 6, 1e-9, 1e-9, 6]), np.array([14, 14, 1, 1, 74])
_LONGEST_UNCHECKED = 700  # a model that is wrong on 1% of rows is right this often once in a thousand times


class _Line(NamedTuple):
    request: Request
    answer: Answer
    name: str  # the class or accepted label that it gives; "" if it is novel
    confidence: float
    agrees: bool  # with the model
    backed: bool  # by the model, or by an earlier answer for its row


def review(store: Store, config: Config, changed: Collection[dt.date]) -> Store:
    """Marks the nights that can share a verdict with a changed one, by answers from twice as far around."""
    reach, answers = dt.date.max - config.policy.first_night(dt.date.max), {}
    apart = {night: min(abs(night - other) for other in changed) for night in store.manifest.answers}
    for night in (night for night in apart if apart[night] <= 2 * reach):
        with suppress(DamagedStoreError):
            answers[night] = store.answers(night)
    lines, slips = _lines(store, config, answers)
    groups, failed = defaultdict(list), dict[Answer, str]()
    for line in lines:  # honest lines of another kind of sheet, or another labeler, would break a stretch
        for labeler in dict.fromkeys([None, line.answer.labeler]):
            groups[line.request.purpose, labeler].append(line)
    for group in groups.values():
        failed |= {line.answer: check for check, stretch in _failing(store, group) for line in stretch}
    for night, old in answers.items():
        taken = []
        for one in old.taken:
            marks = failed.get(one.answer, ""), slips[tidy_name(one.answer.label)] == 1
            same = one.withdrawn or marks == (one.failed, one.one_off)
            taken.append(one if same else one.but(failed=marks[0], one_off=marks[1]))
        if apart[night] <= reach and (new := Answers(taken=tuple(taken))) != old:
            store, path = store.put(night, "answers.json", new)
            store = store.but(answers={**store.manifest.answers, night: path})
    return store


def _lines(store: Store, config: Config, answers: dict[dt.date, Answers]) -> tuple[list[_Line], Counter[str]]:
    """The usable answers, by sheet, file and line; and on how many rows each misspelling stands."""
    lines, given, slips = [], set[tuple[object, ...]](), set[tuple[str, str]]()
    for request in (request for request in store.manifest.requests if request.night in answers):
        try:
            body = store.body(request)
        except DamagedStoreError:
            continue
        index, rows = config.class_index(body.classes), {(row.night, row.id): row for row in body.rows}
        places = {item.item: at for at, item in enumerate(body.items)}
        own = [one for one in answers[request.night].taken if not one.withdrawn and one.answer.item in places]
        earlier = set(given)
        for one in sorted(own, key=lambda one: (one.answer.source, places[one.answer.item])):
            item, (label, name, _) = body.items[places[one.answer.item]], resolve([one.answer], index)
            if label == GAP and slip_for(one.answer.label, index) is not None:
                slips.add((tidy_name(one.answer.label), item.item))
            row = rows.get((item.night, item.id))
            if label == GAP or row is None or request.purpose in FOR_RETRAINING:  # a known row has none
                continue
            predicted = body.classes_of(item.night or request.night)[row.predicted]
            if label == NOVEL_LABEL and not name and predicted in body.catch_all:
                continue  # a copy and a true label look alike there
            name, agrees = "" if label == NOVEL_LABEL else name, label >= 0 and name == predicted
            given.add(said := (item.night or request.night, item.id, name))
            backed = agrees or said in earlier
            lines.append(_Line(request, one.answer, name, row.confidence, agrees, backed))
    return lines, Counter(name for name, _ in slips)


def _failing(store: Store, lines: Sequence[_Line]) -> Iterator[tuple[str, list[_Line]]]:
    """The stretches that fail a check. Each comes with the name of that check."""
    stretches = [list(run) for agrees, run in groupby(lines, lambda line: line.agrees) if agrees]
    if lines[0].request.purpose == "audit":  # a copy may have a few corrections
        stretches += (
            list(run) for _, run in groupby(lines, lambda line: (line.request.id, line.answer.source))
        )
        for last in {line.request.night for line in lines}:
            stretches.append([line for line in lines if 0 <= (last - line.request.night).days < 7])
    for stretch in stretches:
        with suppress(DamagedStoreError):
            if len(stretch) >= _SHORTEST and _is_copied(store, stretch):
                yield PREDICTION_CHECK, [line for line in stretch if line.agrees]
    for name, run in groupby(lines, lambda line: line.name):
        with suppress(DamagedStoreError):
            if name and len(stretch := list(run)) >= _SHORTEST and _is_filled_down(store, stretch):
                yield FILLED_DOWN_CHECK, stretch


def _is_copied(store: Store, stretch: Sequence[_Line]) -> bool:
    """Given how often the model was wrong on anchors of like confidence, it is wrong far too seldom here."""

    def counts() -> tuple[Floats, Floats]:
        anchors = _anchors(store, night)
        anchors = anchors[:0] if are_predictions(anchors) else anchors
        strata, right = np.digitize(anchors["confidence"], _STRATA), anchors["label"] == anchors["predicted"]
        wrongs, rights = (np.bincount(strata[rows], minlength=len(_RIGHT)) for rows in (~right, right))
        return _WRONG + wrongs, _RIGHT + rights

    night = stretch[-1].request.night
    wrongs, rights = store.remembered((_is_copied, store.manifest.nights[night].scan), counts)
    name, count = Counter(line.name for line in stretch).most_common(1)[0]
    if name and count > len(stretch) / 2 and count > _TIMES_FEWER * _share(store, night, name) * len(stretch):
        # A flood of one class is often of like rows, on which the model may be right every time.
        stretch = [line for line in stretch if line.name != name or not line.agrees]
    seen = np.digitize([line.confidence for line in stretch], _STRATA)
    if (seen < len(_STRATA)).any():  # the log has confidences, so a 1 is a sure answer
        seen = seen.clip(max=len(_STRATA) - 1)
    rows = np.bincount(seen, minlength=len(_RIGHT))
    wrong = sum(not line.agrees for line in stretch)
    # Sampled anchors may be copies themselves, so only the user's can show that a model is never wrong.
    if not wrong and len(stretch) >= _LONGEST_UNCHECKED and _anchors(store, night)["sampled"].eq(True).all():
        return True
    if rows @ (wrongs / (wrongs + rights)) < max(-np.log(_COPIED), _TIMES_FEWER * wrong):
        return False
    chances = np.ones(1)  # of each number of mistakes, up to those that were seen
    for law in zip(rows, wrongs, rights, strict=True):
        chances = np.convolve(chances, scipy.stats.betabinom.pmf(np.arange(wrong + 1), *law))[: wrong + 1]
    return bool(chances.sum() < _COPIED)


def _is_filled_down(store: Store, stretch: Sequence[_Line]) -> bool:
    """Neither the mix of classes explains it, as for a collapsed model, nor the model, as for a surge."""
    request, alone = stretch[-1].request, sum(not line.backed for line in stretch)
    if request.purpose == "discovery" and len(stretch) < _SHORTEST_GROUPED:
        return False
    name, classes = stretch[0].name, StoredPool.of(store, request.night).scan.classes
    nights = {line.request.night for line in stretch}.union(*(line.request.earlier for line in stretch))
    if name in classes and any(
        name not in one.classes
        for night in nights
        for one in serving(StoredPool.of(store, night).scan.models)
    ):
        return False  # to that version it is a new class, and a surge of it is what cppol looks for
    anchors, share = _anchors(store, request.night), _share(store, request.night, name)
    wrong = ((anchors["label"] != anchors["predicted"]).sum() + 1) / (len(anchors) + 5)
    by_mix = share ** (len(stretch) - 1)
    return bool(
        alone >= _SHORTEST and max(by_mix, scipy.special.bdtrc(alone - 1, len(stretch), wrong)) < _FILLED
    )


def _share(store: Store, night: dt.date, name: str) -> float:
    """Of traffic, that a class or an accepted label is likely to have."""
    anchors, classes = _anchors(store, night), StoredPool.of(store, night).scan.classes
    if name not in classes:
        return _MOST_ACCEPTED
    return float((anchors["label"] == classes.index(name)).sum() + 1) / (len(anchors) + 2)


def _anchors(store: Store, night: dt.date) -> pd.DataFrame:
    """Those of known classes that calibrated the night, with their classes' places in its list."""

    def read() -> pd.DataFrame:
        scan = StoredPool.of(store, night).scan
        classes = NightClasses(ClassIndex(scan.classes), {one.name: one.classes for one in scan.models})
        rows = in_night_classes(store.frame(path), classes).reindex(
            columns=["label", "predicted", "confidence", "sampled"]
        )
        return rows[(rows["label"] >= 0) & (rows["predicted"] >= 0)]

    path = f"{store.manifest.nights[night].scan}/anchors.parquet"
    return store.remembered((_anchors, path), read)
