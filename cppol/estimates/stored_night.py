"""A stored scan with its labels, put together as the `NightData` that `measure` takes."""

import datetime as dt
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from cppol.anchors.rows import as_written, label_codes, relabeled
from cppol.anchors.thresholds import reference
from cppol.answers.labels import Asked, agreed, by_item, opinions, reached
from cppol.answers.resolve import Resolution, tidy_name
from cppol.config import Config
from cppol.estimates.measure import NightData
from cppol.estimates.samples import AnchorSample, AuditSample, OwnSample, Pool
from cppol.names import canonical
from cppol.quality.trust import ONE_CLASS_CHECK, Doubt, decide_nothing, doubts, one_class_is_plausible
from cppol.records import cells
from cppol.records.base import seed
from cppol.records.ledger import Request
from cppol.records.manifest import Manifest
from cppol.records.request_body import Row, RowKey
from cppol.records.row_keys import scramble
from cppol.records.scan import SampleAnchors
from cppol.scan.stored_pool import StoredPool
from cppol.stats.conformal.sets import RULED_OUT, class_scores
from cppol.stats.results import Ints
from cppol.store.store import Store
from cppol.store.tables import read_frame

_PROBLEMS_KEPT = 20
_NO_ROWS = pd.DataFrame()
_TEXTS = ("segment", "id", "name")


class StoredNight:
    def __init__(self, store: Store, config: Config, night: dt.date, scan: str | None = None) -> None:
        self._store, self._config, self.date = store, config, night
        self.stored = StoredPool(store, scan or store.manifest.nights[night].scan)
        self.scan = self.stored.scan
        self._classes = config.class_index(self.scan.classes)

    @classmethod
    def of(cls, store: Store, config: Config, night: dt.date) -> "StoredNight":
        """The same object for as long as the night's scan, requests and answers are the same."""
        return store.remembered(
            ("night", id(config), state(store.manifest, night)), lambda: cls(store, config, night)
        )

    @cached_property
    def every_request(self) -> list[Asked]:
        """The requests that list any of this night's rows. Their statuses may since have changed."""
        return [asked(self._store, request) for request in self._store.manifest.requests_about(self.date)]

    @cached_property
    def asked(self) -> list[Asked]:
        """The requests whose answers count. A gathered row's does not: a sample that draws it asks again."""
        return [one for one in self.with_gathered if one.request.purpose != "gather"]

    @cached_property
    def with_gathered(self) -> list[Asked]:
        """The requests on which the team chose from the classes that the night still has."""
        classes = list(map(canonical, self.scan.classes))
        return [
            one
            for one in self.every_request
            if (one.body.classes == self.scan.classes or list(map(canonical, one.body.classes)) == classes)
            and not self._renumbered(one)
        ]

    def _renumbered(self, one: Asked) -> bool:
        """With no confidence, a new row may well share an old one's id and class, so one change tells."""
        if self.scan.logged != 0:
            return False
        now = {key[0]: key for key in self.lowest_keys}
        return any(now.get(key[0], key) != key for key in one.lines(self.date))

    @cached_property
    def opinions(self) -> dict[RowKey, list[Resolution]]:
        return opinions(self.asked, self.date, self._classes)

    @cached_property
    def labels(self) -> dict[RowKey, Resolution]:
        return {row: agreed(given) for row, given in self.opinions.items()}

    @cached_property
    def lowest_keys(self) -> list[RowKey]:
        """The `RowKey` of each row that the standing sample draws from, in the order of their random keys."""
        if not self.scan.lowest_rows:
            return []
        rows = self.stored.lowest
        confidence = rows["confidence"].to_numpy().astype(np.float32).tolist()
        ids, predicted = (rows[name].to_numpy().tolist() for name in ("id", "predicted"))
        return list(zip(ids, confidence, predicted, strict=True))

    @cached_property
    def answered_lowest(self) -> pd.DataFrame:
        """A labeled frame of the lowest rows that have come back, indexed by their place in the order."""
        places = (
            [place for place, row in enumerate(self.lowest_keys) if row in self.labels] if self.labels else []
        )
        return self.labeled_lowest(places)

    def labeled_lowest(self, places: Sequence[int]) -> pd.DataFrame:
        rows = self.stored.lowest_columns(places) if places else {name: [] for name in Row.model_fields}
        keys = [self.lowest_keys[place] for place in places]
        return _labeled(rows, keys, rows["members"], self.labels, np.array(places, np.int64))

    @cached_property
    def own_sizes(self) -> tuple[int, ...]:
        """The stages of the night's own estimates, fixed when the standing sample first reached it."""
        sizes = (one.body.own_sizes.get(self.date) for one in self.asked)
        return next(filter(None, sizes), ()) if self.scan.lowest_rows else ()

    @cached_property
    def pool(self) -> Pool:
        table = read_frame(self._store.folder, f"{self.stored.path}/cells.parquet")
        return Pool(
            table,
            self.scan.classes,
            self.scan.rejected_from_pool,
            self.scan.metric_sums,
            self._classes.catch_all,
        )

    @cached_property
    def _as_scanned(self) -> pd.DataFrame:
        return read_frame(self._store.folder, f"{self.stored.path}/anchors.parquet")

    @cached_property
    def anchors(self) -> pd.DataFrame:
        """The calibration set, with the night's own labels read by today's aliases."""
        rows = self._as_scanned
        own = rows["age"].to_numpy() == 0
        names = rows["name"].to_numpy()[own].tolist()
        if np.array_equal(
            label_codes(names, self._classes, "The stored anchors"), rows["label"].to_numpy()[own]
        ):
            return rows
        return pd.concat([relabeled(rows[own], names, self._classes), rows[~own]]).sort_index()

    @cached_property
    def doubts(self) -> dict[str, Doubt]:
        found = doubts(self.scan.checks, self._config.data.vouch)
        if ONE_CLASS_CHECK in found:
            by_class = self.pool.cells.groupby("predicted")["rows"].sum()
            if one_class_is_plausible(by_class.max() / by_class.sum(), self.scan.rows.anchors):
                del found[ONE_CLASS_CHECK]
        return found

    @property
    def audit(self) -> Asked | None:
        """The newest audit of this night alone. The sample's sheets share its purpose, but have no plan."""
        return next((one for one in reversed(self.asked) if one.body.plan), None)

    @property
    def random_anchors(self) -> bool:
        """Whether the anchors are a random sample. Declaring them `known-only` ends that with no scan."""
        return self.scan.random_anchors and self._config.data.anchor_sampling == "random"

    @property
    def delta_of_each_sample(self) -> float:
        """Fixed before any look: random anchors and an audit share δ whenever a night could have both."""
        both = self.random_anchors and (
            self._config.labeling.monthly_budget > 0 or bool(self.audit or self.own_sizes)
        )
        return self._config.novel_mass.delta / (2 if both else 1)

    @cached_property
    def anchor_sample(self) -> AnchorSample | None:
        if not self.random_anchors or "labels" in self.doubts.values():
            return None
        if not len(tonight := self.anchors[self.anchors["age"] == 0]):
            return None
        # Bets need an order that owes nothing to the labels, and files are often sorted by label.
        order = np.argsort(scramble(tonight["id_key"].to_numpy(np.uint64) ^ np.uint64(seed(self.date))))
        return AnchorSample(
            rows=tonight.iloc[order].reset_index(drop=True),
            earlier=self.anchors[self.anchors["age"] > 0],
            delta=self.delta_of_each_sample,
            from_pool=bool(tonight["from_pool"].all()),
            calibration_rows=len(self.scan.rank_counts) - 1,
            fitted_thresholds=None
            if self.scan.learned_score or self.scan.conformal.max_mean_set_size
            else self.scan.fitted_thresholds,
            unsampled=self.scan.unsampled,
        )

    @cached_property
    def anchors_as_written(self) -> pd.DataFrame:
        return as_written(self.anchor_sample.rows, self._classes) if self.anchor_sample else _NO_ROWS

    @cached_property
    def usable_anchors(self) -> pd.DataFrame:
        """The anchors that lead the night's random order: a fair sample that came before any row was asked.

        Anchors that came later would be a second sample of windows that have had theirs.
        """
        in_time = not self.asked or self.date in self.asked[0].body.anchored
        return self.fair_anchors if in_time else _NO_ROWS

    @cached_property
    def fair_anchors(self) -> pd.DataFrame:
        """The night's anchors in random order, if they are a fair sample of its whole pool; or else none."""
        sample = self.anchor_sample if self.random_anchors and not self.scan.unsampled else None
        if sample and "novel" in self.doubts.values():
            # Dropping them would favour the nights with no novel label, so the doubtful labels become gaps.
            return sample.rows.assign(label=sample.rows["label"].replace(cells.NOVEL_LABEL, cells.GAP))
        return sample.rows if sample and "sample" not in self.doubts.values() else _NO_ROWS

    def own_sample(self) -> OwnSample | None:
        """The night's part of the standing sample. An audit, which has more labels, takes its place."""
        if not self.own_sizes or not len(self.answered_lowest):
            return None
        # A night inside a longer window keeps half of its δ for an audit that an alarm may open.
        alone = len(self.own_sizes) > 1 or self.own_sizes[0] >= self.scan.rows.pool
        first = self.labeled_lowest(range(min(self.own_sizes[0], self.scan.lowest_rows)))
        delta = self.delta_of_each_sample / (1 if alone else 2)
        return OwnSample(first, self.answered_lowest, self.own_sizes, delta)

    def sample_anchors(self) -> SampleAnchors | None:
        """The rows of the first stage that have come back. No score had a say in choosing them."""
        rows = self.answered_lowest[self.answered_lowest.index < (self.own_sizes or (0,))[0]]
        if not len(rows) or self.scan.learned_score:
            return None
        kept, labels = self.stored.lowest.take(rows.index.to_numpy()), rows["label"].to_numpy()
        top, probabilities = (
            np.array(kept[name].to_pylist()) for name in ("top_classes", "top_probabilities")
        )
        # A label outside the kept classes conforms least, which can only widen the sets.
        least = {"lac": 1.0, "aps": 1.0 if self.scan.logged is None else RULED_OUT}
        scores = {
            method: np.where(top == labels[:, None], class_scores(probabilities, method), np.inf)
            .min(axis=1)
            .clip(max=least[method])
            .tolist()
            for method in ("lac", "aps")
        }
        columns = kept.select(["id_key", "predicted", "confidence", "score"]).to_pydict()
        return SampleAnchors(
            score_name=self.scan.scores.name,
            label=tuple(labels.tolist()),
            logged=self.scan.logged,
            **scores,
            **columns,
        )

    @cached_property
    def audit_answered(self) -> bool:
        """Whether the team has begun on the audit's own sheet, or all its rows had answers already."""
        audit = self.audit
        return audit is not None and (reached(audit) > 0 or not audit.body.items)

    def audit_sample(self) -> AuditSample | None:
        if self.audit is None or not self.audit_answered:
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
            delta=self.delta_of_each_sample * body.plan.share,
            removed=drawn_from.scan.rows.pool - shared,
            added=self.scan.rows.pool - shared,
            rescanned=drawn_from is not self.stored,
        )

    def data(self) -> NightData:
        age, label, names = (self.anchors[column].to_numpy() for column in ("age", "label", "name"))
        novel = names[(age == 0) & (label == cells.NOVEL_LABEL)]
        problems = _grouped(found.problem for found in self.labels.values() if found.problem)
        if len(problems) > _PROBLEMS_KEPT:
            problems[_PROBLEMS_KEPT:] = [
                f"{len(problems) - _PROBLEMS_KEPT:,} more faults hold answers as gaps."
            ]
        problems += self._other_classes()
        audit, anchors = self.audit_sample() or self.own_sample(), self.anchor_sample
        if audit and decide_nothing(self.doubts):
            anchors = None
        return NightData(
            date=self.date,
            scan=self.scan,
            pool=self.pool,
            reference=reference(self._as_scanned[["score", "predicted", "age", "label"]]),
            anchors=anchors,
            audit=audit,
            doubts=self.doubts,
            new_classes=[tidy_name(name) for name in novel if not self._classes.is_unnamed(name)]
            + [
                found.name
                for found in self.labels.values()
                if found.label == cells.NOVEL_LABEL and found.name
            ],
            problems=problems,
            fit_rows=self.stored.fit_rows,
        )

    def _other_classes(self) -> list[str]:
        counting = {one.request.id for one in self.with_gathered}
        return [
            f"The answers to {one.request.id} do not count: "
            + (
                "the pool's ids no longer name the rows that the team saw."
                if one.body.classes == self.scan.classes
                else "the night's classes have changed since the team chose among them."
            )
            + " Its rows may be asked for again."
            for one in self.every_request
            if one.request.id not in counting
            and any(item.item in one.answers for item in one.lines(self.date).values())
        ]


def asked(store: Store, request: Request) -> Asked:
    answers = store.remembered(
        (by_item, store.manifest.answers.get(request.night)),
        lambda: by_item(store.answers(request.night)),
    )
    return Asked(request, store.body(request), answers)


def state(manifest: Manifest, night: dt.date) -> tuple[str, ...]:
    """The stored files that a night's labels depend on."""
    bodies = (request.body for request in manifest.requests_about(night))
    return (manifest.nights[night].scan, *bodies, *manifest.answer_files(night))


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
    now = [row if tonight is None else tonight.get(row.id) for row in rows]
    traits = {trait: [getattr(row, trait) for row in rows] for trait in cells.TRAITS}
    return _labeled(traits, [row.key for row in rows], [row.members if row else None for row in now], labels)


def _labeled(
    traits: Mapping[str, Sequence[object]],
    keys: Sequence[RowKey],
    sets: Sequence[Collection[int] | None],
    labels: Mapping[RowKey, Resolution],
    index: Ints | None = None,
) -> pd.DataFrame:
    found = [labels[key].label if key in labels else cells.GAP for key in keys]
    covered = [
        np.nan if members is None else cells.covered(label, members)
        for label, members in zip(found, sets, strict=True)
    ]
    columns = {trait: traits[trait] for trait in cells.TRAITS} | {"label": found, "covered": covered}
    columns["id"] = [key[0] for key in keys]
    columns["name"] = [labels[key].name if key in labels else "" for key in keys]
    # pandas finds the type of a list of numbers far more slowly than NumPy does.
    return pd.DataFrame(
        {name: values if name in _TEXTS else np.array(values) for name, values in columns.items()},
        index,
    )
