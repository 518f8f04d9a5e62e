"""What a change of the serving versions does to an earlier night's labels."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from cppol.config import Config
from cppol.evidence.sample import Sample, for_fewer_classes
from cppol.names import AmbiguousLabel, loose
from cppol.records.base import RuleName
from cppol.records.cells import ACCEPTED, GAP, NOVEL_LABEL
from cppol.records.night import serving
from cppol.records.rules import RULES
from cppol.records.scan import Scan

_WHOLE, _GROWN = 10**6, 10**5  # shares of the traffic, in millionths

Known = frozenset[str]


class Change:
    """From one night to a later one."""

    def __init__(self, then: Scan, now: Scan, config: Config) -> None:
        self._then, self._now, self._config = then, now, config

    def supersedes(self, rule: RuleName) -> bool:
        """Whether a breach of that night may be mended by the versions that serve now."""
        if RULES[rule].rests_on == "classes":
            return bool(self._gained)
        now = {one.key: one.rows / self._now.rows.pool for one in self._now.models}
        return RULES[rule].rests_on == "answers" and any(
            now.get(one.key, 0) < one.rows / self._then.rows.pool / 2 for one in serving(self._then.models)
        )

    @property
    def has_other_classes(self) -> bool:
        return bool(self._gained or self._lost(surely=False))

    @property
    def dropped_by(self) -> str | None:
        """The largest version that lacks a class which counts as lost."""
        lost = {self._key(self._then.classes[place]) for place in self._lost(surely=False)}
        return next((one.name for one in self._now.models if lost - set(map(self._key, one.classes))), None)

    def _key(self, name: str) -> str:
        """A class by its alias, so that one which is renamed stays the same."""
        return loose(self._config.class_index(self._then.classes).meant(name))

    def at_worst(self, sample: Sample) -> Sample:
        """For an ok: a row is novel if its own version lacked its class, or one that has grown since does.

        So adding the classes that its labels showed never clears a night.
        """
        return self._without(self._lost(surely=False), sample)

    def at_best(self, sample: Sample) -> Sample:
        """For a breach: a class that every version has now is not novel, and an unnamed one may be it."""
        sample = self._without(self._lost(surely=True), sample)
        if not self._gained:
            return sample
        labels, names = sample.rows["label"], sample.rows["name"]
        novel = labels == NOVEL_LABEL
        turned = {name: self._label_now(name) for name in set(names[novel])}
        return sample.with_rows(label=np.where(novel, [turned.get(name, GAP) for name in names], labels))

    def _label_now(self, name: str) -> int:
        index = self._config.class_index(self._now.classes)
        with suppress(AmbiguousLabel):
            if name and not index.is_unnamed(name):
                place = index.find(name)
                return (
                    ACCEPTED
                    if place is not None and self._key(index.classes[place]) in self._gained
                    else NOVEL_LABEL
                )
        return GAP

    def _without(self, lost: Sequence[int], sample: Sample) -> Sample:
        if not lost:
            return sample
        rows = sample.rows
        return sample.with_rows(
            **{
                name: np.where(np.isin(rows[name], lost), NOVEL_LABEL, rows[name])
                for name in ("label", "first")
            },
            gap=for_fewer_classes(rows["gap"]),
        )

    def _lost(self, surely: bool) -> list[int]:
        """The places of that night's classes that a list lacks whose share has doubled, or else grown."""
        then, now = self._shares
        grown = [
            known
            for known, share in now.items()
            if share > 2 * then[known] or (not surely and share > then[known] + _GROWN)
        ]
        index = self._config.class_index(self._then.classes)
        return [
            place
            for place, name in enumerate(self._then.classes if grown else ())
            if not index.accepted(name) and any(self._key(name) not in known for known in grown)
        ]

    @cached_property
    def _gained(self) -> Known:
        """The classes that a list lacked whose share has halved, and that all the others have now."""
        then, now = self._shares
        shrunk = [known for known, share in then.items() if now[known] < share / 2]
        others = [known for known in now if known not in shrunk]
        if not shrunk or not others:
            return frozenset()
        return frozenset.intersection(*others) - frozenset.intersection(*shrunk)

    @cached_property
    def _shares(self) -> tuple[Counter[Known], Counter[Known]]:
        """Of each list of classes, then and now."""
        found = Counter[Known](), Counter[Known]()
        if len({one.classes for scan in (self._then, self._now) for one in scan.models}) > 1:
            for shares, scan in zip(found, (self._then, self._now), strict=True):
                for one in serving(scan.models):
                    known = frozenset(map(self._key, one.classes))
                    shares[known] += _WHOLE * one.rows // scan.rows.pool
        return found
