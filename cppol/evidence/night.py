"""A stored night, put together from its scan, its anchors and its labels."""

import datetime as dt
import math
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cppol.anchors.rows import as_written, in_night_classes, label_codes, relabeled
from cppol.config import Config
from cppol.evidence import delta
from cppol.evidence.sample import Columns, Sample, after_anchors, for_fewer_classes, pool_cells, pool_rows
from cppol.labels.table import NightLabels, Sheet, labels_of, state
from cppol.quality.trust import ONE_CLASS_CHECK, Doubt, doubts, one_class_is_plausible
from cppol.records import cells
from cppol.records.base import seed
from cppol.records.night_classes import NightClasses
from cppol.records.request_body import FirstDraw, Row
from cppol.records.row_keys import scramble
from cppol.scan.candidates import uniform
from cppol.scan.stored_pool import StoredPool
from cppol.stats.novelty.novel_mass import novel_mass_bound
from cppol.stats.results import Ints
from cppol.store.store import Store

LIKE_POOL_CHECK = "random anchors score like the pool"
_BY_CHANCE, _UNLIKE = 0.001, 0.01  # it fails if at least this share of the pool is unlike them
_NO_ROWS = pd.DataFrame()
_SAMPLED_FIELDS = [name for name in Row.model_fields if name != "night"]


class StoredNight:
    def __init__(self, store: Store, config: Config, date: dt.date) -> None:
        self._store, self._config, self.date = store, config, date
        self.stored = StoredPool.of(store, date)
        self.scan = self.stored.scan
        self.classes = config.class_index(self.scan.classes)
        self.versions = NightClasses(self.classes, {one.name: one.classes for one in self.scan.models})
        self._samples: dict[tuple[bool, str | None], Sample] = {}

    @classmethod
    def of(cls, store: Store, config: Config, date: dt.date) -> "StoredNight":
        """The same object for as long as the night's scan, requests and answers are the same."""
        return store.remembered(
            ("night", id(config), state(store.manifest, date), store.manifest.nights[date].late_anchors),
            lambda: cls(store, config, date),
        )

    def check_readable(self) -> None:
        """Raises DamagedStoreError if a file that its sample needs is gone."""
        self.sample()

    @cached_property
    def labels(self) -> NightLabels:
        return labels_of(self._store, self._config, self.date)

    @cached_property
    def cells(self) -> pd.DataFrame:
        return self._store.frame(f"{self.stored.path}/cells.parquet")

    @cached_property
    def scanned_anchors(self) -> pd.DataFrame:
        """Their `label` and `predicted` count the classes of each one's own version."""
        return self._store.frame(f"{self.stored.path}/anchors.parquet")

    @cached_property
    def anchors(self) -> pd.DataFrame:
        """The calibration set in the night's classes, with its own labels read by today's aliases."""
        rows = in_night_classes(self.scanned_anchors, self.versions)
        own = rows["age"].to_numpy() == 0
        names, models = rows["name"].to_numpy()[own].tolist(), rows["model"].to_numpy()[own]
        labels = self.versions.judged(label_codes(names, self.classes, "The stored anchors"), models)
        if np.array_equal(labels, rows["label"].to_numpy()[own]):
            return rows
        return pd.concat([relabeled(rows[own], labels), rows[~own]]).sort_index()

    @cached_property
    def doubts(self) -> dict[str, Doubt]:
        found = doubts(self.scan.checks, self._config.data.vouch)
        if ONE_CLASS_CHECK in found:
            by_class = self.cells.groupby("predicted")["rows"].sum()
            if one_class_is_plausible(by_class.max() / by_class.sum(), self.scan.rows.anchors):
                del found[ONE_CLASS_CHECK]
        if (
            self.has_random_anchors
            and LIKE_POOL_CHECK not in self._config.data.vouch
            and self._pool_scores_higher()
        ):
            found[LIKE_POOL_CHECK] = "sample"
        return found

    def _pool_scores_higher(self) -> bool:
        """Whether the pool scores higher than the night's anchors, which are then no random sample of it."""
        anchors = self.scanned_anchors
        scores = anchors["score"][(anchors["age"] == 0) & (anchors["predicted"] >= 0)].to_numpy()
        pool = uniform(self.stored.candidates, self.scan.rows.pool)["score"].to_numpy()
        return (
            len(scores) > 0 and len(pool) > 0 and novel_mass_bound(scores, pool, _BY_CHANCE).lower > _UNLIKE
        )

    def trusting(self) -> "StoredNight":
        """The night as it would be if its anchors had passed the checks on their sample."""
        night = StoredNight(self._store, self._config, self.date)
        night.doubts = {
            name: doubt for name, doubt in self.doubts.items() if doubt not in ("sample", "novel")
        }
        return night

    @cached_property
    def without_anchors(self) -> "StoredNight":
        """The night as it would be if its anchors only calibrated."""
        night = StoredNight(self._store, self._config, self.date)
        night.fair_anchors = _NO_ROWS
        return night

    @cached_property
    def calibrated_up_to(self) -> dt.date:
        """The last night whose sampled rows helped to set this night's thresholds."""
        anchors = self.scanned_anchors
        ages = anchors["age"][anchors["sampled"].eq(True)] if "sampled" in anchors else ()
        return self.date - dt.timedelta(int(min(ages))) if len(ages) else dt.date.min

    @property
    def has_random_anchors(self) -> bool:
        """Declaring the anchors `known-only` ends that with no new scan."""
        declared = self.scan.random_anchors and self._config.data.anchor_sampling == "random"
        return declared and self.scan.rows.anchors > 0

    @cached_property
    def fair_anchors(self) -> pd.DataFrame:
        """The night's anchors in a random order, if they are a fair sample of its pool; or else none."""
        if (
            not self.has_random_anchors
            or self.scan.unsampled
            or {"labels", "sample"} & {*self.doubts.values()}
        ):
            return _NO_ROWS
        rows = self.anchors[self.anchors["age"] == 0]
        # The order must owe nothing to the labels, and files are often sorted by label.
        rows = rows.iloc[
            np.argsort(scramble(rows["id_key"].to_numpy(np.uint64) ^ np.uint64(seed(self.date))))
        ]
        if "novel" in self.doubts.values():  # dropping them would favour the nights with no novel label
            return rows.assign(label=rows["label"].replace(cells.NOVEL_LABEL, cells.GAP))
        return rows

    @cached_property
    def anchors_as_written(self) -> pd.DataFrame:
        return as_written(self.fair_anchors, self.classes) if len(self.fair_anchors) else _NO_ROWS

    @property
    def anchors_lead(self) -> bool:
        """Whether random anchors start the sample. Late ones do not, or windows would be tested twice."""
        return len(self.fair_anchors) > 0 and not self._store.manifest.nights[self.date].late_anchors

    @cached_property
    def first_sheet(self) -> Sheet | None:
        """The one that made the night's first draw, if any has."""
        return next((sheet for sheet in self._sheets if self.date in sheet.body.first_draws), None)

    @cached_property
    def first_draw(self) -> FirstDraw | None:
        first = self.first_sheet.body.first_draws[self.date] if self.first_sheet else None
        if first and first.rows and (self.stored.candidates["weight"].to_numpy() > 1).any():
            return FirstDraw(time=first.rows / self.scan.rows.pool)  # its first rows are no longer uniform
        return first

    @property
    def is_reached(self) -> bool:
        """Whether the sample has been asked for any of the night's rows."""
        return self.first_draw is not None or any(sheet.lines(self.date) for sheet in self._sheets)

    @cached_property
    def _sheets(self) -> list[Sheet]:
        """Those that ask for the sample."""
        sheets = self.labels.sheets
        return [sheet for sheet in sheets if sheet.request.purpose == "audit" and not sheet.body.own_draws]

    def sample(self, anchors: bool = True, version: str | None = None) -> Sample:
        """With `anchors`, the night's random ones come first. A `version`'s goes as far as its own rows do.

        That one has no other version's pool rows, so it serves only quantities within that version.
        """
        led, version = anchors and self.anchors_lead, version if self.scan.models[1:] else None
        if (led, version) not in self._samples:
            found = self.led_by_anchors(version) if led else self._asked(self.places(False, version), version)
            self._samples[led, version] = found
        return self._samples[led, version]

    def led_by_anchors(self, version: str | None = None) -> Sample:
        """The sample with the anchors first, even late ones."""
        rng = np.random.default_rng(seed(self._config.name, self.date, "anchors"))
        asked = self._asked(self._of(version, self._other_than_anchors), version)
        return after_anchors(asked, self.fair_anchors, rng)

    def places(self, anchors: bool = True, version: str | None = None) -> Ints:
        """The positions of the candidates that the sample may draw."""
        led = anchors and self.anchors_lead
        return self._of(version, self._other_than_anchors if led else np.arange(self.candidates))

    def _of(self, version: str | None, places: Ints) -> Ints:
        if version is None:
            return places
        return places.compress(
            pc.equal(self.stored.candidates["model"].take(places).cast(pa.string()), version)
        )

    @property
    def candidates(self) -> int:
        return len(self.stored.candidates)

    @cached_property
    def _other_than_anchors(self) -> Ints:
        if self.candidates and self.fair_anchors["from_pool"].all():
            return np.flatnonzero(~self.stored.candidates["anchor"].to_numpy())
        return np.arange(self.candidates)

    @cached_property
    def anchor_labels(self) -> dict[str, tuple[int, str]]:
        """The label and name of each fair anchor that is a pool row, by id."""
        if not len(rows := self.fair_anchors):
            return {}
        rows = rows[rows["from_pool"] & (rows["label"] != cells.GAP)]
        return dict(zip(rows["id"], zip(rows["label"], rows["name"], strict=True), strict=True))

    def _asked(self, places: Ints, version: str | None) -> Sample:
        """The sample of these candidates, as far as the first draw goes or the team has come."""
        table, keys, first = self.stored.candidates, self.stored.keys, self.first_draw or FirstDraw()
        is_of_one = version is not None or not self.scan.models[1:]
        reached = {
            key
            for sheet in self._sheets
            for key, item in sheet.lines(self.date).items()
            if item.item in sheet.passed and (is_of_one or item.item not in sheet.body.for_versions)
        }
        ticks = table["tick"].to_numpy()[places]
        count = max(
            max((at + 1 for at, place in enumerate(places.tolist()) if keys[place] in reached), default=0)
            if reached
            else 0,
            min(first.rows, len(places)),
            int(np.searchsorted(ticks, first.time, side="right")),
        )
        whole = self.candidates == self.scan.rows.pool
        complete_to = float(
            ticks[count] if count < len(ticks) else math.inf if whole else ticks.max(initial=0)
        )
        drawn = table.select([*_SAMPLED_FIELDS, "model", "tick", "weight"]).take(places[:count]).to_pydict()
        own = [keys[at] for at in places[:count]]
        rows = pool_rows(drawn, own, self.labels, complete_to, self.anchor_labels, self.scan.screening)
        begun = any(sheet.passed or not sheet.body.items for sheet in self._sheets)
        return self._sample(rows, complete_to, self.first_draw if begun else None)

    def _sample(self, rows: Columns, complete_to: float, first_draw: FirstDraw | None) -> Sample:
        if not self.versions.are_shared:
            judged = {name: self.versions.judged(rows[name], rows["model"]) for name in ("label", "first")}
            rows = {**rows, **judged, "gap": for_fewer_classes(rows["gap"])}
        pool, rejected = pool_cells(self.cells), self.scan.rows.rejected
        catch_all, judge = self.classes.catch_all, self.scan.screening
        return Sample(self.date, rows, complete_to, pool, rejected, catch_all, first_draw, judge=judge)

    @cached_property
    def _own_draws(self) -> Sheet | None:
        return next((sheet for sheet in reversed(self.labels.sheets) if sheet.body.own_draws), None)

    @cached_property
    def own_draws(self) -> Sample | None:
        """The night's separate sample, which only a migrated store has.

        None if the team has not begun on it, or the pool has changed since it was drawn.
        """
        if (sheet := self._own_draws) is None or (sheet.body.items and not sheet.passed):
            return None
        body, draws = sheet.body, sheet.body.own_draws
        assert draws is not None
        rows = list(body.rows)
        if body.scan != self.stored.path:
            if StoredPool(self._store, body.scan).scan.rows_key != self.scan.rows_key:
                return None
            now = self.stored.by_id([row.id for row in rows])  # their sets and segments may have changed
            rows = [now[row.id] for row in rows]
        drawn = {name: [getattr(row, name) for row in rows] for name in _SAMPLED_FIELDS}
        drawn |= {"tick": list(draws.ticks), "weight": list(draws.weights)}
        drawn["model"] = [self.scan.models[0].name] * len(rows)
        columns = pool_rows(drawn, [row.key for row in rows], self.labels, draws.complete_to, {})
        return self._sample(columns, draws.complete_to, body.first_draws[self.date])

    def by_itself(self, anchors: bool = True) -> tuple[Sample, float] | None:
        """The sample for figures about this night alone, and their δ; None if it has no label."""
        whole, sheet = self._config.novel_mass.delta, self._own_draws
        share = sheet.body.own_draws.share if sheet and sheet.body.own_draws else 0.0
        if not anchors and len(self.fair_anchors):  # such figures can be read from the anchors too
            whole = delta.of_one_of_two(whole)
        choices = [
            (sample, level)
            for sample, for_them in ((self.own_draws, True), (self.sample(anchors), False))
            if sample and sample.labels and (level := delta.of_a_night(whole, share, for_them=for_them))
        ]
        return max(choices, key=lambda choice: choice[0].labels, default=None)

    @property
    def can_go_further(self) -> bool:
        """Whether more rows of its sample can still settle this night by itself."""
        return self.candidates > 0 and self._own_draws is None
