"""What a night's labels say about its NOVEL rows: how many of the novel rows they hold, and how purely."""

import math
from dataclasses import replace

import numpy as np

from cppol.estimates.audit_readings import AuditReader
from cppol.estimates.curves import column
from cppol.estimates.sample_readings import SampleReader
from cppol.estimates.samples import AnchorSample, AuditSample, OwnSample, Pool
from cppol.records.cells import GAP, NOVEL, NOVEL_LABEL
from cppol.records.estimates import Detection, Span


def detection(
    pool: Pool, anchors: AnchorSample | None, audit: AuditSample | OwnSample | None, delta: float
) -> Detection | None:
    """From the sample with more novel labels, or None if neither has one. Each has its own share of δ."""
    found = _of_pool(pool, audit, delta) if audit else None, _of_traffic(anchors, delta) if anchors else None
    return max(filter(None, found), key=lambda one: one.novel_labels, default=None)


def _of_pool(pool: Pool, audit: AuditSample | OwnSample, delta: float) -> Detection | None:
    """Bounds the novel rows among the NOVEL rows and among the rest, each like a segment at half of δ."""
    novel_labels = int((column(audit.rows, "label") == NOVEL_LABEL).sum())
    if not novel_labels or (isinstance(audit, AuditSample) and audit.rescanned):
        return None
    half = replace(audit, delta=audit.delta / 2)
    marked, (least, most, caught) = _novel_rows(pool, half, marked=True)
    _, (fewest_missed, most_missed, missed) = _novel_rows(pool, half, marked=False)
    lower = least / max(least + most_missed + pool.rejected, 1)
    upper = most / (most + fewest_missed) if most else 0.0
    return Detection(
        estimate=min(max(caught / ((caught + missed) or 1), lower), upper),
        lower=lower,
        upper=upper,
        precision=Span(lower=least / marked, upper=most / marked) if marked else None,
        novel_labels=novel_labels,
        method="two-strata",
        delta=delta,
        about="the pool's novel rows",
    )


def _novel_rows(pool: Pool, audit: AuditSample | OwnSample, marked: bool) -> tuple[int, list[float]]:
    """The size of one side, and the least, most and estimated number of novel rows in it."""
    cells = audit.cells if isinstance(audit, AuditSample) else pool.cells
    cells = cells[(column(cells, "decision") == NOVEL) == marked]
    lines = np.flatnonzero((column(audit.rows, "decision") == NOVEL) == marked)
    reader = (
        AuditReader(audit, cells, lines, 0, "")
        if isinstance(audit, AuditSample)
        else SampleReader(audit, cells, lines, 0, "")
    )
    reading = reader.rule("novel_mass")
    shares = reading.ends[[0, 1, 4], 0].tolist() if reading else [0.0, 1.0, 0.0]
    return reader.size, [share * reader.size for share in shares]


def _of_traffic(anchors: AnchorSample, delta: float) -> Detection | None:
    """By DKW, which holds at every threshold: an anchor that is a gap may be novel, and helped to set it."""
    labels = column(anchors.rows, "label")
    novel, gaps = int((labels == NOVEL_LABEL).sum()), int((labels == GAP).sum())
    if not novel or anchors.fitted_thresholds is None or anchors.unsampled:
        return None
    caught = int((column(anchors.rows, "decision")[labels == NOVEL_LABEL] == NOVEL).sum())
    margin = math.sqrt(math.log(2 / anchors.delta) / (2 * novel))
    return Detection(
        estimate=caught / novel,
        lower=max(0.0, caught / (novel + gaps) - margin),
        upper=min(1.0, (caught + gaps) / (novel + gaps) + margin),
        precision=None,
        novel_labels=novel,
        method="dkw",
        delta=delta,
        about="the novel rows of the day's traffic",
    )
