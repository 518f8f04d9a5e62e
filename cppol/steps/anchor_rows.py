"""One day's anchors, read and reduced to a few numbers a row."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cppol import inputs
from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs import BadRow, Batch, Source
from cppol.limits import MAX_ANCHOR_ROWS
from cppol.names import AmbiguousLabel, ClassIndex
from cppol.night.calibration import set_method, top_classes
from cppol.night.cells import GAP, NOVEL_LABEL
from cppol.records.night import Rejected
from cppol.stats.conformal import class_scores
from cppol.stats.results import Floats
from cppol.steps import rejects
from cppol.steps.sources import PoolFiles

COLUMNS = {
    "id": str,
    "name": str,  # the label as written
    "segment": str,
    "label": int,
    "predicted": int,
    "confidence": float,
    "total": float,
    "conformity": float,
    "score": float,
    "from_pool": bool,
}


@dataclass(eq=False)
class DayAnchors:
    """`rows` also has `metric:NAME` and `predicted:NAME`, and for tonight or the adaptive score the
    arrays `probabilities` and `embedding`."""

    rows: pd.DataFrame
    rejected: list[Rejected] = field(default_factory=list)
    other_model: int = 0


def no_anchors(config: Config) -> pd.DataFrame:
    metrics = config.estimates.metrics
    numbers = [f"metric:{name}" for name in metrics] + [
        f"predicted:{n}" for n, m in metrics.items() if m.predicted
    ]
    return pd.DataFrame(
        {name: pd.Series(dtype=kind) for name, kind in (COLUMNS | dict.fromkeys(numbers, float)).items()}
    )


def stacked(frames: Sequence[pd.DataFrame], config: Config) -> pd.DataFrame:
    return pd.concat([frame for frame in frames if len(frame)] or [no_anchors(config)], ignore_index=True)


def of_any_day(source: Source, config: Config) -> bool:
    """One list of ids and labels beside a table with timestamps: an anchor's day is that of its pool row."""
    data = config.data
    return bool(data.columns.timestamp) and not source.has_timestamp and "{date" not in data.anchors


def raw_scores(batch: Batch, config: Config) -> Floats:
    column = config.score.column
    return batch.numbers[column] if column else 1 - batch.top.astype(np.float64)


def scaled(values: Floats, bounds: tuple[float, float]) -> Floats:
    return np.clip((values - bounds[0]) / (bounds[1] - bounds[0]), 0, 1)


@dataclass(frozen=True)
class AnchorReader:
    config: Config
    pool: PoolFiles  # tonight's, whose model the anchors must share
    night: dt.date
    float32: bool

    def read(self, day: dt.date, sources: Sequence[Source], day_pool: PoolFiles | None) -> DayAnchors:
        """`day_pool` gives probabilities to the sources that have none."""
        found, index = DayAnchors(pd.DataFrame()), ClassIndex(self.pool.classes, self.config.labeling.aliases)
        frames, bare = list[pd.DataFrame](), list[pd.DataFrame]()
        if (
            sum(source.rows or 0 for source in sources) > MAX_ANCHOR_ROWS
            and not self.config.data.columns.timestamp
        ):
            raise InputError(f"{sources[0].file.name}: a day may have {MAX_ANCHOR_ROWS:,} anchors at most.")
        for source in sources:
            for batch in self._batches(source, day):
                found.rejected += rejects.describe(source.file.name, batch.rejected)
                found.other_model += batch.other_model
                labels = self._labels(batch, source, index)
                (frames if source.classes else bare).append(
                    self._scored(labels, batch, day) if source.classes else labels
                )
        _refuse_repeats(
            pd.concat([frame[["id", "file"]] for frame in frames + bare]) if frames or bare else None
        )
        if bare and day_pool:
            any_day = [source.file.name for source in sources if of_any_day(source, self.config)]
            frames += self._looked_up(
                pd.concat(bare).set_index("id", drop=False), day, day_pool, found, any_day
            )
        found.rows = stacked(frames, self.config)
        return found

    def _batches(self, source: Source, day: dt.date) -> Iterator[Batch]:
        for shard in inputs.split(source, MAX_ANCHOR_ROWS):
            yield from inputs.read_batches(
                shard, self.config, day, float32=self.float32, model=self.pool.model.name
            )

    def _labels(self, batch: Batch, source: Source, index: ClassIndex) -> pd.DataFrame:
        assert batch.labels is not None
        names = batch.labels.to_pylist()
        try:
            found = {name: GAP if index.is_gap(name) else index.find(name) for name in set(names)}
        except AmbiguousLabel as error:
            raise InputError(f"{source.file.name}: {error}. Write it as the model does.") from None
        labels = np.array(
            [NOVEL_LABEL if found[name] is None else found[name] for name in names], dtype=np.int64
        )
        metrics = self.config.estimates.metrics.items()
        return pd.DataFrame(
            {"id": batch.ids.to_pylist(), "name": names, "label": labels, "file": source.file.name}
            | {
                f"metric:{name}": scaled(batch.numbers[metric.column], metric.bounds)
                for name, metric in metrics
            }
        ).assign(from_pool=not source.classes)

    def _scored(
        self, labels: pd.DataFrame, batch: Batch, day: dt.date, at: slice | pd.Index = slice(None)
    ) -> pd.DataFrame:
        """Join labels to the rows of a batch at these positions."""
        assert batch.probabilities is not None
        probabilities, top = batch.probabilities[:, at], batch.top[at]
        own_class = np.arange(len(labels)), np.maximum(labels["label"].to_numpy(), 0)
        columns: dict[str, object] = {
            "segment": "" if batch.segments is None else batch.segments.to_numpy(zero_copy_only=False)[at],
            "predicted": top_classes(probabilities, top),
            "confidence": top.astype(np.float64),
            "total": probabilities.sum(axis=0, dtype=np.float64),
            "conformity": class_scores(probabilities.T, set_method(self.config.conformal))[own_class],
            "score": raw_scores(batch, self.config)[at],
        }
        for name, metric in self.config.estimates.metrics.items():
            if metric.predicted:
                columns[f"predicted:{name}"] = scaled(batch.numbers[metric.predicted][at], metric.bounds)
        if day == self.night:
            columns["probabilities"] = list(probabilities.T.copy())
        if batch.embeddings is not None:
            columns["embedding"] = list(batch.embeddings[at])
        return pd.concat([labels.reset_index(drop=True), pd.DataFrame(columns)], axis=1)

    def _looked_up(
        self, labels: pd.DataFrame, day: dt.date, pool: PoolFiles, found: DayAnchors, any_day: list[str]
    ) -> list[pd.DataFrame]:
        frames, wanted = [], pa.array(labels["id"].tolist(), pa.string())
        for source in pool.sources:
            for batch in self._batches(source, day):
                at = pd.Index(pc.indices_nonzero(pc.is_in(batch.ids, wanted)).to_numpy().astype(np.int64))
                if len(at):
                    frames.append(
                        self._scored(labels.loc[batch.ids.take(at.to_numpy()).to_pylist()], batch, day, at)
                    )
        lost = labels[~labels["id"].isin([name for frame in frames for name in frame["id"]])]
        lost = lost[~lost["file"].isin(any_day)]
        if pool.other_model:
            found.other_model += len(lost)
            return frames
        reason = (
            "no usable row of that day's pool has this id, and the anchor has no probabilities of its own"
        )
        for file, rows in lost.groupby("file"):
            found.rejected += rejects.describe(str(file), [BadRow(name, 0, reason) for name in rows["id"]])
        return frames


def _refuse_repeats(rows: pd.DataFrame | None) -> None:
    if rows is not None and (repeated := rows["id"].duplicated()).any():
        first = rows["id"][repeated].iloc[0]
        files = " and ".join(rows["file"][rows["id"] == first].unique())
        raise InputError(
            f"{files}: duplicate ids in a day's anchors, such as {first!r} ({repeated.sum():,} in all). "
            "Remove the repeated rows, or the file that came twice."
        )
