"""Everything that a scan needs before it reads the pool: the anchors, the thresholds and the jobs."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from cppol import inputs
from cppol.anchors.calibration_set import CalibrationSet, read_anchors
from cppol.anchors.new_classes import gained_classes
from cppol.anchors.rows import no_anchors, raw_scores
from cppol.anchors.sampled import sampled_anchors
from cppol.anchors.thresholds import Calibration, Probabilities, calibrate
from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs import Batch, Shard
from cppol.inputs.formats.header import listed
from cppol.inputs.night_files import NightFiles
from cppol.inputs.pool import PoolFiles, inspect_pool, rows_in_other_partitions
from cppol.limits import MAX_ADAPTIVE_ROWS
from cppol.names import places_of
from cppol.records.row_keys import Keys, id_keys
from cppol.scan.levels import fit_to_pool
from cppol.stats.novelty.adaptive import adaptive_scores
from cppol.stats.novelty.sequential import epoch_thresholds
from cppol.stats.results import Bools, Floats
from cppol.store.folders import Folder
from cppol.store.migrations import with_stored_spelling
from cppol.store.store import Store


@dataclass(frozen=True, eq=False)
class ScanSetup:
    """Sent to every job, so it holds no table of anchors and no secret."""

    folder: Folder
    workspace: str
    night: dt.date
    config: Config
    classes: tuple[str, ...]
    model: str | None
    float32: bool
    logged: int | None
    show: tuple[str, ...]  # the columns that the sample keeps, for the team or the user's suite
    calibration: Calibration
    anchor_keys: Keys  # pool rows that are tonight's anchors too
    learned_scores: "pd.Series[float] | None"  # by id key
    epoch_thresholds: tuple[float, ...]  # those that the night's epoch may have: the last night's, or its own
    rows: int | None  # of the whole night, if known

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
    gained: tuple[int, ...]  # the classes that the last other model lacked

    def jobs(self) -> list[Job]:
        jobs = self.pool.jobs()
        return [Job(self.setup, number, len(jobs), shards) for number, shards in enumerate(jobs)]


def calibrate_night(store: Store, config: Config, files: NightFiles) -> Prepared:
    """Read the anchors, set the thresholds from them, and inspect the pool's files."""
    night = files.night
    config = with_stored_spelling(store.manifest, store.folder, config, night)
    pool = inspect_pool(files.pools[night], night, config, files.guess_model)
    pool = replace(pool, left_out=pool.left_out + rows_in_other_partitions(store, config, night))
    catch_all = _catch_all(pool, config)
    anchors = read_anchors(store, config, files, pool)
    rows = anchors.rows.assign(id_key=id_keys(pa.array(anchors.rows["id"].tolist(), pa.string())))
    if len(sampled := sampled_anchors(store, config, night, pool.model.key, anchors.logged, catch_all)):
        rows = pd.concat([rows.assign(sampled=False), sampled] if len(rows) else [sampled])
        rows = rows.reindex(columns=rows.columns.union(no_anchors(config).columns, sort=False))
    # An order that depends on neither the files' order nor the labels.
    rows = rows.sort_values(["age", "id_key"], ignore_index=True)
    in_pool = rows["from_pool"] & (rows["age"] == 0)
    anchors.rows = rows
    learned = _learn_scores(anchors, in_pool, pool, night, config) if config.score.embedding else None
    own_score = bool(config.score.column or config.score.embedding)
    calibration = calibrate(rows, len(pool.classes), config.conformal, own_score, catch_all)
    previous, own = store.manifest.previous(night), epoch_thresholds(calibration.scores)[1].tolist()
    suite = files.suites.get("pool")
    expected = suite.columns(pool.checked_files[0].table.columns) if suite else []
    setup = ScanSetup(
        folder=store.folder,
        workspace=store.workspace(night),
        night=night,
        config=config.without_secrets(),
        classes=pool.classes,
        model=pool.model.name,
        float32=anchors.float32,
        logged=anchors.logged,
        show=(*(config.data.show if config.labeling.monthly_budget else ()), *expected),
        calibration=calibration,
        anchor_keys=rows["id_key"][in_pool].to_numpy(),
        learned_scores=learned,
        epoch_thresholds=tuple(sorted({*own, *(previous.epoch.thresholds if previous else ())})),
        rows=None if pool.rows is None else pool.rows + len(rows) + sum(g.rows for g in anchors.rejected),
    )
    conformity = rows["conformity"][rows["label"] >= 0].to_numpy()
    fitted = fit_to_pool(setup.calibration, conformity, config.conformal, _outputs(pool, setup))
    gained = gained_classes(store, night, pool.model.key, config.class_index(pool.classes))
    return Prepared(files, pool, anchors, replace(setup, calibration=fitted), gained)


def _outputs(pool: PoolFiles, setup: ScanSetup) -> Iterator[tuple[Probabilities, Floats, Bools]]:
    for shard in pool.shards():
        for batch in inputs.read_batches(
            shard, setup.config, setup.night, float32=setup.float32, model=setup.model, logged=setup.logged
        ):
            if len(batch.ids):
                assert batch.probabilities is not None
                keys = id_keys(batch.ids)
                yield batch.probabilities, setup.scores(batch, keys), np.isin(keys, setup.anchor_keys)


def _catch_all(pool: PoolFiles, config: Config) -> tuple[int, ...]:
    """A misspelt name would leave the class known, and its rows unseen."""
    for name in config.data.columns.catch_all:
        if not places_of(name, pool.classes):
            raise InputError(
                f"data.columns.catch_all names {name!r}, which is none of the model's classes: "
                f"{listed(pool.classes)}. Correct it, or remove it if the model no longer has that class."
            )
    if len(places := config.class_index(pool.classes).catch_all) == len(pool.classes):
        raise InputError(
            "data.columns.catch_all names every class of the model. Keep only those like `other`."
        )
    return places


def _learn_scores(
    calibration: CalibrationSet, in_pool: "pd.Series[bool]", pool: PoolFiles, night: dt.date, config: Config
) -> "pd.Series[float]":
    """Replace the anchors' scores by adaptive ones, and return those of the pool's rows."""
    anchors, model = calibration.rows, pool.model.name
    too_many = InputError(
        f"The adaptive score (score.embedding) takes {MAX_ADAPTIVE_ROWS:,} rows at most, anchors and pool "
        "together. Sample the pool, or bring your own score in score.column."
    )
    if (
        len(anchors) + (0 if config.data.columns.timestamp or config.data.where else pool.rows or 0)
        > MAX_ADAPTIVE_ROWS
    ):
        raise too_many
    parts: list[pd.DataFrame] = []
    for shard in pool.shards():
        for batch in inputs.read_batches(
            shard, config, night, float32=calibration.float32, model=model, logged=calibration.logged
        ):
            assert batch.embeddings is not None
            found = {"score": raw_scores(batch, config), "embedding": list(batch.embeddings)}
            parts.append(pd.DataFrame(found, index=id_keys(batch.ids)))
            if len(anchors) + sum(map(len, parts)) > MAX_ADAPTIVE_ROWS:
                raise too_many
    if not sum(map(len, parts)):
        return pd.Series(dtype=float)
    rest = pd.concat(parts).drop(anchors["id_key"][in_pool]).sort_index()
    embeddings = [*anchors.get("embedding", ()), *rest["embedding"]]
    if len({len(embedding) for embedding in embeddings}) > 1:
        raise InputError(f"The embeddings in `{config.score.embedding}` differ in length between files.")
    table = np.stack(embeddings)
    try:
        anchors["score"], scores = adaptive_scores(
            anchors["score"],
            table[: len(anchors)],
            rest["score"],
            table[len(anchors) :],
            config.score.neighbours,
        )
    except ValueError as error:
        raise InputError(f"The adaptive score (score.embedding) cannot be used: {error}") from None
    learned: pd.Series[float] = pd.concat(
        [pd.Series(scores, rest.index), anchors[in_pool].set_index("id_key")["score"]]
    )
    return learned[~learned.index.duplicated()]  # the check for duplicate ids comes after the scan
