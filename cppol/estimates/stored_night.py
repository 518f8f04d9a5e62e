"""A stored scan with its labels, put together as what the pure measurements take."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from cppol.anchors.rows import relabeled
from cppol.anchors.thresholds import reference
from cppol.answers import labels as ledger
from cppol.answers.labels import Asked
from cppol.answers.resolve import Resolution, tidy_name
from cppol.config import Config
from cppol.estimates.measure import Evidence
from cppol.estimates.samples import AnchorSample, AuditSample, Pool
from cppol.names import ClassIndex
from cppol.quality.trust import Doubt, doubts
from cppol.records import cells
from cppol.records.base import seed
from cppol.records.request_body import Row, RowKey
from cppol.records.row_keys import scramble
from cppol.scan.stored_pool import StoredPool
from cppol.store.store import Store
from cppol.store.tables import read_frame

_PROBLEMS_KEPT = 20


class StoredNight:
    def __init__(self, store: Store, config: Config, night: dt.date, scan: str | None = None) -> None:
        self._store, self._config, self.date = store, config, night
        self.stored = StoredPool(store, scan or store.manifest.nights[night].scan)
        self.scan = self.stored.scan
        self._classes = ClassIndex(self.scan.classes, self._config.labeling.aliases)

    @cached_property
    def asked(self) -> list[Asked]:
        store = self._store
        return [Asked(request, store.body(request)) for request in store.manifest.requests_of(self.date)]

    @cached_property
    def labels(self) -> dict[RowKey, Resolution]:
        return ledger.row_labels(self.asked, self._store.answers(self.date), self._classes)

    @cached_property
    def pool(self) -> Pool:
        table = read_frame(self._store.folder, f"{self.stored.path}/cells.parquet")
        return Pool(table, self.scan.classes, self.scan.rejected_from_pool, self.scan.metric_sums)

    @cached_property
    def anchors(self) -> pd.DataFrame:
        """The calibration set, with the night's own labels read by today's aliases."""
        rows = read_frame(self._store.folder, f"{self.stored.path}/anchors.parquet")
        own = rows[rows["age"] == 0]
        return pd.concat(
            [relabeled(own, own["name"].tolist(), self._classes), rows[rows["age"] > 0]]
        ).sort_index()

    @cached_property
    def doubts(self) -> dict[str, Doubt]:
        return doubts(self.scan.checks, self._config.data.vouch)

    @property
    def audit(self) -> Asked | None:
        """The night's audit, unless the night has since been scanned under another model."""
        audits = (one for one in self.asked if one.request.purpose == "audit")
        return next((one for one in audits if one.request.model == self.scan.model.key), None)

    @property
    def random_anchors(self) -> bool:
        """Declaring anchors `known-only` takes their estimates back at once, with no need of a scan."""
        return self.scan.random_anchors and self._config.data.anchor_sampling == "random"

    @property
    def delta_of_each_sample(self) -> float:
        """Fixed before any look: random anchors and an audit share δ whenever a night could have both."""
        both = self.random_anchors and (self._config.labeling.monthly_budget > 0 or self.audit is not None)
        return self._config.novel_mass.delta / (2 if both else 1)

    def anchor_sample(self) -> AnchorSample | None:
        tonight = self.anchors[self.anchors["age"] == 0]
        if not self.random_anchors or not len(tonight) or "labels" in self.doubts.values():
            return None
        # Bets need an order that owes nothing to the labels, and files are often sorted by label.
        order = np.argsort(scramble(tonight["id_key"].to_numpy(np.uint64) ^ np.uint64(seed(self.date))))
        return AnchorSample(
            rows=tonight.iloc[order].reset_index(drop=True),
            earlier=self.anchors[self.anchors["age"] > 0],
            delta=self.delta_of_each_sample,
            from_pool=bool(tonight["from_pool"].all()),
            calibration_rows=len(self.scan.rank_counts) - 1,
            fitted_thresholds=None if self.scan.learned_score else self.scan.fitted_thresholds,
            unsampled=self.scan.unsampled,
        )

    def audit_sample(self) -> AuditSample | None:
        if self.audit is None or not any(row.key in self.labels for row in self.audit.body.rows):
            return None
        body, drawn_from, tonight = self.audit.body, self.stored, None
        assert body.plan is not None
        if body.scan != self.stored.path:
            drawn_from = StoredPool(self._store, body.scan)
            tonight = self.stored.by_id([row.id for row in body.rows])
        shared = self.stored.shared_rows(drawn_from)
        table = read_frame(self._store.folder, f"{body.scan}/cells.parquet")
        rows = labeled_frame(body.rows, self.labels, tonight)
        return AuditSample(
            plan=body.plan,
            cells=in_one_bin(table) if body.uniform else table,
            rows=rows.assign(risk_bin=0) if body.uniform else rows,
            delta=self.delta_of_each_sample,
            removed=drawn_from.scan.rows.pool - shared,
            added=self.scan.rows.pool - shared,
        )

    def evidence(self) -> Evidence:
        tonight = self.anchors[(self.anchors["age"] == 0) & (self.anchors["label"] == cells.NOVEL_LABEL)]
        problems = _grouped(found.problem for found in self.labels.values() if found.problem)
        if len(problems) > _PROBLEMS_KEPT:
            problems[_PROBLEMS_KEPT:] = [
                f"{len(problems) - _PROBLEMS_KEPT:,} more faults hold answers as gaps."
            ]
        audit, anchors = self.audit_sample(), self.anchor_sample()
        if audit and "sample" in self.doubts.values():
            anchors = None
        return Evidence(
            date=self.date,
            scan=self.scan,
            pool=self.pool,
            reference=reference(read_frame(self._store.folder, f"{self.stored.path}/anchors.parquet")),
            anchors=anchors,
            audit=audit,
            doubts=self.doubts,
            new_classes=[tidy_name(name) for name in tonight["name"] if not self._classes.is_unnamed(name)]
            + [
                found.name
                for found in self.labels.values()
                if found.label == cells.NOVEL_LABEL and found.name
            ],
            problems=problems,
        )


def _grouped(problems: Iterable[str]) -> list[str]:
    """One line for a fault that many rows share. Each problem reads "place: fault"."""
    places: dict[str, list[str]] = {}
    for problem in problems:
        place, _, fault = problem.partition(": ")
        places.setdefault(fault, []).append(place)
    return [
        f"{rows[0]}{f' and {len(rows) - 1:,} more' if rows[1:] else ''}: {fault}."
        for fault, rows in places.items()
    ]


def in_one_bin(table: pd.DataFrame) -> pd.DataFrame:
    """Cells on which a design by risk is a uniform sample."""
    return cells.merged(table.assign(risk_bin=0))


def labeled_frame(
    rows: Sequence[Row], labels: Mapping[RowKey, Resolution], tonight: Mapping[str, Row] | None = None
) -> pd.DataFrame:
    """`tonight` has the rows as a later scan sees them, whose sets are the ones that count."""
    found = [labels[row.key].label if row.key in labels else cells.GAP for row in rows]
    now = [row if tonight is None else tonight.get(row.id) for row in rows]
    frame = pd.DataFrame({trait: [getattr(row, trait) for row in rows] for trait in cells.TRAITS})
    covered = [
        cells.covered(label, row.members) if row else np.nan for label, row in zip(found, now, strict=True)
    ]
    return frame.assign(label=found, covered=covered)
