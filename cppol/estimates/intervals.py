"""A night's finite-sample intervals, from its random anchors and its audit or sampled rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from cppol.config import Metric
from cppol.estimates.anchor_readings import AnchorReader
from cppol.estimates.audit_readings import AuditReader
from cppol.estimates.curves import Forecast, column
from cppol.estimates.readings import combined
from cppol.estimates.sample_readings import SampleReader
from cppol.estimates.samples import AnchorSample, AuditSample, OwnSample, Pool
from cppol.records.base import RuleName
from cppol.records.cells import ACCEPTED, GAP, NOVEL_LABEL
from cppol.records.estimates import Estimate, NightEstimates, SegmentEstimates
from cppol.records.rules import RULES
from cppol.stats.results import Ints

_NO_LINES = np.zeros(0, np.int64)


def estimate_rules(
    pool: Pool, anchors: AnchorSample | None, audit: AuditSample | OwnSample | None, delta: float
) -> dict[RuleName, Estimate]:
    """The policy's intervals, as `estimate_night` gives them. Rules with no label are absent."""
    return _rules(*_Samples(pool, anchors, audit).readers(None), delta)


def estimate_accepted(
    pool: Pool, anchors: AnchorSample | None, audit: AuditSample | OwnSample | None, delta: float
) -> Estimate | None:
    """The share of accepted labels: the novel mass, had those and the novel labels changed places."""

    def swapped(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.replace({"label": {ACCEPTED: NOVEL_LABEL, NOVEL_LABEL: ACCEPTED}})

    if anchors:
        anchors = replace(anchors, rows=swapped(anchors.rows), earlier=swapped(anchors.earlier))
    if isinstance(audit, OwnSample):
        audit = replace(audit, answered=swapped(audit.answered))
    if audit:
        audit = replace(audit, rows=swapped(audit.rows))
    return estimate_rules(pool, anchors, audit, delta).get("novel_mass")


def estimate_night(
    pool: Pool,
    anchors: AnchorSample | None,
    audit: AuditSample | OwnSample | None,
    metrics: Mapping[str, Metric],
    delta: float,
) -> tuple[Estimate | None, NightEstimates]:
    """The novel mass, and all else that tonight's labels say, overall and by segment.

    Each sample spends its own `delta`, half on each side of each interval; the `delta` here is their total,
    for the record. Every interval holds on its own, and none jointly with another.
    """
    samples = _Samples(pool, anchors, audit)
    segments = {name: _estimates(samples, name, metrics, delta) for name in samples.labeled_segments()}
    whole = _estimates(samples, None, metrics, delta)
    shared = {name: value for name, value in whole if name != "novel_mass"}
    return whole.novel_mass, NightEstimates(**shared, segments=segments)


class _Samples:
    """The night's samples, cut by segment on demand."""

    def __init__(
        self, pool: Pool, anchors: AnchorSample | None, audit: AuditSample | OwnSample | None
    ) -> None:
        self.pool = pool
        self.anchors = anchors if anchors and len(anchors.rows) else None
        self.audit = audit if audit and (column(audit.rows, "label") != GAP).any() else None
        self._forecast = cache(partial(Forecast.learned, anchors.earlier)) if anchors else None
        self._groups: dict[int, dict[str, Ints]] = {}

    @cached_property
    def _audit_by_segment(self) -> AuditSample | OwnSample | None:
        """None if rows have changed segment since the draw: the same names then stand for other rows."""
        if not isinstance(self.audit, AuditSample):
            return self.audit
        then, now = (sample.cells.groupby("segment")["rows"].sum() for sample in (self.audit, self.pool))
        return self.audit if then.sub(now, fill_value=0).clip(lower=0).sum() <= self.audit.removed else None

    def labeled_segments(self) -> list[str]:
        frames = [sample.rows for sample in (self.anchors, self._audit_by_segment) if sample]
        names = {name for rows in frames for name in rows["segment"][column(rows, "label") != GAP].unique()}
        return [] if names == {""} and not self.pool.cells["segment"].ne("").any() else sorted(names)

    def readers(self, segment: str | None) -> tuple[AnchorReader | None, AuditReader | SampleReader | None]:
        pool, anchors = self.pool, self.anchors
        audit = self.audit if segment is None else self._audit_by_segment
        where = "" if segment is None else f", in the segment {segment!r}"
        first: AnchorReader | None = None
        second: AuditReader | SampleReader | None = None
        if anchors and self._forecast:
            unreadable = np.flatnonzero(column(anchors.rows, "predicted") < 0)
            rows = anchors.rows.iloc[np.union1d(self._lines(anchors.rows, segment), unreadable)]
            about = ("the pool's rows" if anchors.from_pool else "the day's traffic") + where
            cells = self.cells(pool.cells, segment)
            first = AnchorReader(
                anchors,
                rows,
                cells,
                self._forecast,
                pool.rejected + anchors.unsampled,
                segment is not None,
                about,
            )
        if isinstance(audit, OwnSample):
            chosen = None if segment is None else self._lines(audit.rows, segment)
            second = SampleReader(
                audit, self.cells(pool.cells, segment), chosen, pool.rejected, "the pool's rows" + where
            )
        elif audit:
            cells, lines = self.cells(audit.cells, segment), self._lines(audit.rows, segment)
            second = AuditReader(audit, cells, lines, pool.rejected, "the pool's rows" + where)
        return first, second

    def cells(self, cells: pd.DataFrame, segment: str | None) -> pd.DataFrame:
        return cells if segment is None else cells.iloc[self._lines(cells, segment)]

    def _lines(self, frame: pd.DataFrame, segment: str | None) -> Ints:
        if segment is None:
            return np.arange(len(frame))
        if id(frame) not in self._groups:
            groups = frame.groupby("segment", observed=True).indices
            self._groups[id(frame)] = {str(name): np.asarray(lines) for name, lines in groups.items()}
        return self._groups[id(frame)].get(segment, _NO_LINES)


def _rules(
    anchors: AnchorReader | None, audit: AuditReader | SampleReader | None, delta: float
) -> dict[RuleName, Estimate]:
    found = {}
    for rule in RULES:
        audited = audit.rule(rule) if audit else None
        if reading := combined(anchors.rule(rule, audited is not None) if anchors else None, audited):
            found[rule] = reading.estimates(delta)[0]
    return found


def _estimates(
    samples: _Samples, segment: str | None, metrics: Mapping[str, Metric], delta: float
) -> SegmentEstimates:
    pool, (anchors, audit) = samples.pool, samples.readers(segment)
    classes = len(pool.classes)
    audited = audit.class_shares(classes) if audit else None
    shares = {}
    if reading := combined(anchors.class_shares(classes, audited is not None) if anchors else None, audited):
        listed = np.setdiff1d(np.arange(classes), pool.catch_all)
        if segment is not None:
            seen = [column(reader.rows, "label") for reader in (anchors, audit) if reader]
            listed = np.intersect1d(
                listed, np.concatenate([column(samples.cells(pool.cells, segment), "predicted"), *seen])
            )
        names = [pool.classes[index] for index in listed]
        shares = dict(zip(names, reading.only(listed).estimates(delta), strict=True))
    measured = {}
    for name, metric in metrics.items():
        sums = pool.metric_sums.get(name)
        total = None if sums is None else sum(sums.values()) if segment is None else sums.get(segment)
        if anchors and (reading := anchors.metric(name, total)):
            measured[name] = reading.estimates(delta, metric.bounds)[0]
    rules = _rules(anchors, audit, delta)
    return SegmentEstimates(
        novel_mass=rules.pop("novel_mass", None),
        accuracy=rules.pop("accuracy", None),
        coverage=rules.pop("coverage", None),
        class_shares=shares,
        metrics=measured | rules,
    )
