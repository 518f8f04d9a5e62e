"""Everything that a scan needs before it reads the pool: the anchors, the thresholds and the jobs."""

import datetime as dt
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from cppol import inputs
from cppol.anchors.calibration_set import CalibrationSet, read_anchors
from cppol.anchors.new_classes import earlier_classes
from cppol.anchors.rows import no_anchors, of_version, raw_scores
from cppol.anchors.sampled import sampled_anchors
from cppol.anchors.thresholds import Calibration, calibrate
from cppol.config import Config
from cppol.inputs import Batch, Shard, Version
from cppol.inputs.night_files import NightFiles
from cppol.inputs.pool import PoolFiles, as_stored, inspect_pool, rows_in_other_partitions
from cppol.inputs.versions import by_version
from cppol.quality import helper
from cppol.records.row_keys import Keys, id_keys
from cppol.scan.learned import learn_scores
from cppol.scan.levels import PoolFit
from cppol.stats.novelty.sequential import epoch_thresholds
from cppol.stats.results import Floats
from cppol.store.folders import Folder
from cppol.store.store import Store

_CALIBRATING = ["version", "label", "predicted", "conformity", "score", "logged"]


@dataclass(frozen=True, eq=False)
class ScanSetup:
    """Sent to every job, so it holds only a few numbers of each anchor, and no secret."""

    folder: Folder
    workspace: str
    night: dt.date
    config: Config
    spelling: Mapping[str, str]  # of each class, by its key, since files may differ in case or spacing
    has_model: bool
    float32: bool
    logged: int | None
    show: tuple[str, ...]  # the columns that the sample keeps, for the team, the judge or the user's suite
    judged: bool  # the sample keeps the rows that a judge's clock could draw
    anchors: pd.DataFrame
    calibrations: dict[str, Calibration]  # by version, as they are needed
    anchor_keys: Keys  # pool rows that are tonight's anchors too
    learned_scores: "pd.Series[float] | None"  # by id key
    epoch_thresholds: tuple[float, ...]  # the last night's, which tonight's epoch may have
    rows: int | None  # of the whole night, if known
    least_rows: int  # that the scan will measure, unless it refuses the night

    def classes(self, version: Version) -> tuple[str, ...]:
        return tuple(map(self.spelling.get, version.class_key, version.classes))

    def calibration(self, version: Version) -> Calibration:
        """From the anchors that this version scored. With none, its sets hold every class."""
        if version.key not in self.calibrations:
            config, rows = self.config, of_version(self.anchors, version, self.logged, self.config)
            own_score = bool(config.score.column or config.score.embedding)
            catch_all = config.class_index(version.classes).catch_all
            found = calibrate(rows, len(version.classes), config.conformal, own_score, catch_all)
            self.calibrations[version.key] = found
        return self.calibrations[version.key]

    def counted_above(self, version: Version) -> list[float]:
        """The scores that the night's epoch may freeze."""
        return sorted(
            {*self.epoch_thresholds, *epoch_thresholds(self.calibration(version).scores)[1].tolist()}
        )

    def batches(self, shard: Shard, show: Sequence[str] = ()) -> Iterator[Batch]:
        return inputs.read_batches(
            shard, self.config, self.night, float32=self.float32, logged=self.logged, show=show
        )

    def scores(self, batch: Batch, keys: Keys) -> Floats:
        if self.learned_scores is None:
            return raw_scores(batch, self.config)
        return np.asarray(self.learned_scores.loc[pd.Index(keys)], np.float64)


@dataclass(frozen=True, eq=False)
class Job:
    setup: ScanSetup
    number: int
    of: int
    shards: tuple[Shard, ...]


@dataclass(frozen=True, eq=False)
class Prepared:
    files: NightFiles
    pool: PoolFiles
    anchors: CalibrationSet
    setup: ScanSetup
    earlier: Mapping[str, tuple[str, ...]]  # the classes of the last versions before this night

    def jobs(self) -> list[Job]:
        jobs = self.pool.jobs()
        return [Job(self.setup, number, len(jobs), shards) for number, shards in enumerate(jobs)]


def calibrate_night(store: Store, config: Config, files: NightFiles) -> Prepared:
    """Read the anchors, set the thresholds from them, and inspect the pool's files."""
    helper.wake()
    night = files.night
    config = as_stored(store, config, night, files.redo)
    pool = inspect_pool(files.pools[night], night, config)
    pool = replace(pool, left_out=pool.left_out + rows_in_other_partitions(store, config, night))
    anchors = read_anchors(store, config, files, pool)
    rows = anchors.rows.assign(id_key=id_keys(pa.array(anchors.rows["id"].tolist(), pa.string())))
    if len(sampled := sampled_anchors(store, config, night)):
        rows = pd.concat([rows.assign(sampled=False), sampled] if len(rows) else [sampled])
        rows = rows.reindex(columns=rows.columns.union(no_anchors(config).columns, sort=False))
    # An order that depends on neither the files' order nor the labels.
    anchors.rows = rows = rows.sort_values(["age", "id_key"], ignore_index=True)
    previous, suite = store.manifest.previous(night), files.suites.get("pool")
    expected = suite.columns(pool.checked_files[0].table.columns) if suite else []
    layouts = [checked.layout for checked in reversed(pool.checked_files)]
    shown = config.data.show if config.labeling.monthly_budget else ()
    stored = store.manifest.nights.get(night)
    read = None if pool.rows is None else pool.rows + len(rows) + sum(g.rows for _, g in anchors.rejected)
    setup = ScanSetup(
        folder=store.folder,
        workspace=store.workspace(night),
        night=night,
        config=config.without_secrets(),
        spelling={key: name for one in layouts for key, name in zip(one.keys, one.names, strict=True)},
        has_model=pool.has_model,
        float32=anchors.float32,
        logged=anchors.logged,
        show=(*shown, *config.judge_columns, *expected),
        judged=bool((store.screening(night) or stored.brief.poll) if stored else config.judge),
        anchors=rows.filter(_CALIBRATING),
        calibrations={},
        anchor_keys=rows["id_key"][rows["from_pool"] & (rows["age"] == 0)].to_numpy(),
        learned_scores=None,
        epoch_thresholds=previous.epoch.thresholds if previous else (),
        rows=read,
        least_rows=pool.own_rows - math.ceil(config.data.max_rejected * read) if read else 0,
    )
    # These two read the pool before the scan does.
    if config.score.embedding:
        anchors.rows, learned = learn_scores(rows, _batches(pool, setup), setup.logged, pool.rows, config)
        setup = replace(setup, anchors=anchors.rows.filter(_CALIBRATING), learned_scores=learned)
    if config.conformal.max_mean_set_size or config.conformal.false_discovery_rate:
        setup = replace(setup, calibrations=_fitted_to_pool(pool, setup))
    return Prepared(files, pool, anchors, setup, earlier_classes(store, night))


def _batches(pool: PoolFiles, setup: ScanSetup) -> Iterator[Batch]:
    return (batch for shard in pool.shards() for batch in setup.batches(shard) if len(batch.ids))


def _fitted_to_pool(pool: PoolFiles, setup: ScanSetup) -> dict[str, Calibration]:
    fits: dict[str, PoolFit] = {}
    for batch in _batches(pool, setup):
        assert batch.probabilities is not None
        keys = id_keys(batch.ids)
        scores, is_anchor = setup.scores(batch, keys), np.isin(keys, setup.anchor_keys)
        for version, at in by_version(batch.versions, batch.version):
            if version.key not in fits:
                known = of_version(setup.anchors, version, setup.logged, setup.config).query("label >= 0")
                conformity = known["conformity"].to_numpy()
                fits[version.key] = PoolFit(setup.calibration(version), conformity, setup.config.conformal)
            fits[version.key].add(batch.probabilities[:, at], scores[at], is_anchor[at])
    return {key: fit.calibration() for key, fit in fits.items()}
