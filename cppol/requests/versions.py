"""Rows that take one version's sample further than the whole's, since it has too few of those."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cppol.config import Config
from cppol.evidence.versions import own_answers, served_by
from cppol.evidence.windows import Recent
from cppol.records.night import ModelLine, Record, serving
from cppol.records.rules import RULES
from cppol.records.scan import VersionScan
from cppol.requests.draws import rows_at, unlisted
from cppol.requests.sheet_rows import Wanted
from cppol.store.store import Store

_LARGEST = 10  # versions of a night
_FIRST_ANSWERS, _TO_CLEAR = 25, 150  # some will be gaps
_MOST_ANSWERS = 200  # a version that so many leave in doubt is too near the limit to chase


def rows_for_versions(
    store: Store, config: Config, recent: Recent, record: Record, routine: Sequence[Wanted]
) -> list[Wanted]:
    """Beside the `routine` rows, which the sheet has already."""
    found: list[Wanted] = []
    versions = serving(recent.tonight.scan.models)[:_LARGEST] if recent.has_several_versions else []
    for version, line in zip(versions, record.models, strict=False):
        if count := _needed(recent, version, line, record, config):
            found += _first_rows(store, recent, version, count, routine)
    return found


def _needed(recent: Recent, version: VersionScan, line: ModelLine, record: Record, config: Config) -> int:
    """The answers that the version should have; 0 if it has enough."""
    counts = [0]
    for name, rule in record.rules.items():
        if not RULES[name].rests_on or (rule.verdict == "breach" and rule.window != line.breaches.get(name)):
            continue
        answers, limit = (
            own_answers(recent, [version], name, config, week=name in line.breaches),
            RULES[name].bad(rule.limit),
        )
        # A few answers pass the test too easily. For a rare outcome, a single row would look bad.
        looks_bad = answers.are_bad or (answers.rate > limit and not RULES[name].rare)
        if name in line.breaches:  # so that it can be cleared
            counts.append(_FIRST_ANSWERS if answers.rate > limit else _TO_CLEAR)
        elif answers.are_few:
            counts.append(_FIRST_ANSWERS)
        elif looks_bad and len(record.models) > 1:
            counts.append(min(max(2 * answers.count, _FIRST_ANSWERS), _MOST_ANSWERS))
    return max(counts)


def _first_rows(
    store: Store, recent: Recent, version: VersionScan, count: int, routine: Sequence[Wanted]
) -> list[Wanted]:
    """Those that nobody has been asked for, among so many first rows of the version in the last window."""
    nights = served_by(recent.week, version)
    places = {night: night.places(version=version.name) for night in nights}
    ticks = {night: night.stored.candidates["tick"].to_numpy()[own] for night, own in places.items()}
    count -= sum(
        int(night.fair_anchors["model"].eq(version.name).sum()) for night in nights if night.anchors_lead
    )
    first = np.sort(np.concatenate(list(ticks.values())))[: max(count, 0)]
    if not len(first):
        return []
    listed = {(one.night, one.row.key) for one in routine}
    rows = [one for night, own in places.items() for one in rows_at(night, own[ticks[night] <= first[-1]])]
    rows = [one for one in unlisted(store, rows) if (one.night, one.row.key) not in listed]
    return [replace(one, for_version=True) for one in sorted(rows, key=lambda one: one.tick)]
