"""Gives each pool row its clocks, and keeps the rows that tick first: the *candidates* for the sample.

Every row has a base clock of rate 1. A row among the pool's highest scores has a second one, of rate 2, so
it is three times as likely to come next. Both are hashes of the row's id, its night and the monitor's name.
A night with a judge has two more hashes: one for the judge's clock, and one that picks the rows of its poll.
"""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cppol.anchors.rows import raw_scores
from cppol.config import Config
from cppol.inputs import Batch
from cppol.inputs.columns.values import taken, texts
from cppol.records.base import seed
from cppol.records.row_keys import Keys, clock_times, scramble
from cppol.records.rules import RULES, limits
from cppol.records.screening import RISEN_RATE
from cppol.stats.results import Floats, Ints
from cppol.store.tables import SHOWN

_SCORE_RATE = 2
FAVOURED_WEIGHT = 1 + _SCORE_RATE
_POLL_RATE = 0.25  # so that at least 500 rows are kept for it, on average
_FEWEST, _MOST = 2000, 10_000
_SCORES_KEPT = 4000  # a random few of the pool's scores, which set the threshold of the second clock
_TOP_CLASSES = 10  # a row keeps the probabilities of so many, to calibrate once it has a label
_TIME = "time:"  # before a hash's name: the column of its first ticks at rate 1
_HALF, _LAST_KEY = np.uint64(32), 2**64 - 1


def rows_to_keep(config: Config) -> int:
    """About as many base ticks as the strictest rule can need."""
    strictest = min(RULES[name].bad(limit) for name, limit in limits(config.policy).items())
    return min(_MOST, max(_FEWEST, math.ceil(100 / max(strictest, 1e-6))))


def favoured_share(config: Config) -> float:
    """The share of the pool that gets the second clock. With no budget its rows would only be gaps."""
    if config.labeling.sampling == "uniform" or not config.labeling.monthly_budget:
        return 0.0
    return max(RULES[name].favoured for name in limits(config.policy))


def rows_per_tick(config: Config) -> float:
    """The rows that are drawn for each tick of a base clock."""
    return 1 + _SCORE_RATE * favoured_share(config)


def sample_keys(id_keys: Keys, monitor_name: str, night: dt.date, kind: str = "pool") -> Keys:
    return scramble(id_keys ^ np.uint64(seed(monitor_name, night, kind)))


class Candidates:
    """Collects a job's candidates, a batch at a time.

    The threshold is not known until the scan ends, so it keeps each row that any clock could draw early.
    They keep the columns that the team sees, since one may be asked for after the pool's files are gone.
    """

    def __init__(self, config: Config, night: dt.date, judged: bool, least_rows: int) -> None:
        self._config, self._night = config, night
        # The fastest that each clock can be, by the name of its hash.
        self._rates: dict[str, float] = {"pool": 1, "score": _SCORE_RATE if favoured_share(config) else 0}
        self._rates |= {"judge": RISEN_RATE, "poll": _POLL_RATE} if judged else {}
        self.count = round(sum(self._rates.values()) * rows_to_keep(config))
        # By this time twice the count ticks in all jobs together, on average: a margin of 30 deviations.
        share = 2 * self.count / max(least_rows, 1)
        self._latest = -math.log1p(-share) / sum(self._rates.values()) if share < 1 else math.inf
        self._last_score_key = np.uint64(_LAST_KEY)
        self.rows, self.scores = list[pa.Table](), list[pa.Table]()
        self.seen = 0

    def add(self, predictions: pa.RecordBatch, batch: Batch) -> None:
        ids, self.seen = predictions["id_key"].to_numpy(), self.seen + len(predictions)
        keys = {kind: sample_keys(ids, self._config.name, self._night, kind) for kind in self._rates}
        scores = raw_scores(batch, self._config)  # a learned score would depend on the team's answers
        self._add_scores(keys["pool"], scores)
        running = {kind: rate for kind, rate in self._rates.items() if rate}
        early = [keys[kind] <= _key_at(rate * self._latest) for kind, rate in running.items()]
        at = np.flatnonzero(np.logical_or.reduce(early))
        times = {kind: clock_times(own[at]) for kind, own in keys.items()}
        earliest = np.minimum.reduce([times[kind] / rate for kind, rate in running.items()])
        first = np.argsort(earliest)[: self.count]
        if not len(first):
            return
        clocks = {"key": earliest, "raw": scores[at]} | {_TIME + kind: own for kind, own in times.items()}
        columns = {name: values[first] for name, values in clocks.items()}
        self.rows.append(pa.table(_columns(predictions, batch, at[first]) | columns))
        if sum(map(len, self.rows)) >= 1.5 * self.count:
            self.rows = [lowest(self.rows, self.count)]
            self._latest = self.rows[0]["key"][-1].as_py()

    def _add_scores(self, keys: Keys, scores: Floats) -> None:
        keys = (keys << _HALF) | (keys >> _HALF)  # the low bits owe nothing to the clock
        at = np.flatnonzero(keys <= self._last_score_key)
        self.scores.append(pa.table({"key": keys[at], "score": scores[at]}))
        if sum(map(len, self.scores)) >= 2 * _SCORES_KEPT:
            self.scores = [lowest(self.scores, _SCORES_KEPT)]
            self._last_score_key = np.uint64(self.scores[0]["key"][-1].as_py())


def _key_at(time: float) -> np.uint64:
    """A key that no clock of rate 1 which has ticked by this time is above."""
    share = -math.expm1(-time) if time > 0 else 0
    return np.uint64(min(_LAST_KEY, math.ceil(share * (1 + 1e-9) * 2**64)))


def _columns(predictions: pa.RecordBatch, batch: Batch, at: np.ndarray) -> dict[str, object]:
    assert batch.probabilities is not None
    table = batch.probabilities[:, at].T.astype(np.float64)
    width = min(_TOP_CLASSES, table.shape[1])
    top, rows = np.argpartition(-table, width - 1, axis=1)[:, :width], predictions.take(at)
    sets = rows["prediction_set"]
    columns = {name: rows[name] for name in ("id", "id_key", "confidence", "score", "p_value", "anchor")} | {
        "segment": rows["segment"].cast(pa.string()),
        "model": rows["model"].cast(pa.string()),
        "predicted": rows["predicted"].indices,
        "decision": rows["decision"].indices,
        "members": pa.ListArray.from_arrays(sets.offsets, sets.values.indices),
        "top_classes": pa.FixedSizeListArray.from_arrays(top.astype(np.int16).ravel(), width),
        "top_probabilities": pa.FixedSizeListArray.from_arrays(
            np.take_along_axis(table, top, 1).ravel(), width
        ),
    }
    return columns | {SHOWN + name: texts(column) for name, column in taken(batch.shown, at).items()}


@dataclass(frozen=True, eq=False)
class Kept:
    """The rows that any clock could draw early, in no order yet."""

    rows: pa.Table
    score_rates: Floats  # of each row's second clock
    complete_to: float  # a row that was not kept ticks later than this
    shown: Sequence[str]  # the columns that are stored for the team

    def times(self, kind: str) -> Floats:
        """When each row's clock of this hash would first tick at rate 1."""
        return np.asarray(self.rows[_TIME + kind].to_numpy())

    @property
    def polled(self) -> Ints:
        """The places of a uniform sample that owes nothing to the clocks, in a random order."""
        times = self.times("poll") / _POLL_RATE
        return np.argsort(times, kind="stable")[: np.count_nonzero(times <= self.complete_to)]

    def by_score(self) -> pa.Table:
        """The candidates of a night with no judge."""
        base, rates = self.times("pool"), self.score_rates
        second = np.divide(self.times("score"), rates, out=np.full(len(base), np.inf), where=rates > 0)
        return self.in_draw_order(np.minimum(base, second), 1 + rates)

    def in_draw_order(self, ticks: Floats, weights: Floats) -> pa.Table:
        """The pool's first rows, each with its `tick`, `weight`, `base_tick` and `score_weight`."""
        own = [name for name in self.rows.column_names if not name.startswith((_TIME, SHOWN))]
        shown = [name for name in self.rows.column_names if name.removeprefix(SHOWN) in self.shown]
        rows = self.rows.select(list(dict.fromkeys([*own, *shown]))).drop_columns(["key", "raw"])
        added = {"base_tick": self.times("pool"), "tick": ticks, "weight": weights}
        for name, values in (added | {"score_weight": 1 + self.score_rates}).items():
            rows = rows.append_column(name, [values])
        return rows.take(np.argsort(ticks, kind="stable")[: np.count_nonzero(ticks <= self.complete_to)])


def merge_candidates(
    found: Sequence[tuple[tuple[str, ...], Candidates]], classes: tuple[str, ...], config: Config
) -> Kept:
    """Each of `found` comes with its own list of classes, and `classes` is the night's."""
    jobs = [job for _, job in found]
    tables = [_in_classes(table, own, classes) for own, job in found for table in job.rows]
    rows = lowest(tables, jobs[0].count)
    scores = lowest([table for job in jobs for table in job.scores], _SCORES_KEPT)["score"].to_numpy()
    share = favoured_share(config)
    favoured = rows["raw"].to_numpy() > (np.quantile(scores, 1 - share, method="higher") if share else np.inf)
    complete_to = math.inf if len(rows) == sum(job.seen for job in jobs) else rows["key"][-1].as_py()
    shown = config.data.show if config.labeling.monthly_budget else ()
    return Kept(rows, np.where(favoured, float(_SCORE_RATE), 0), complete_to, shown)


def _in_classes(table: pa.Table, own: tuple[str, ...], classes: tuple[str, ...]) -> pa.Table:
    """The classes that these rows' version lacks fill up their top classes, with a probability of 0."""
    if own == classes:
        return table
    place = {name: at for at, name in enumerate(classes)}
    places = np.array([place[name] for name in own], np.int16)
    width, sets = min(_TOP_CLASSES, len(classes)), table["members"].combine_chunks()
    top, chances = (np.array(table[name].to_pylist()) for name in ("top_classes", "top_probabilities"))
    lacking = np.tile(np.setdiff1d(np.arange(len(classes), dtype=np.int16), places)[:width], (len(top), 1))
    changed = {
        "predicted": pa.array(places[table["predicted"].to_numpy()]),
        "members": pa.ListArray.from_arrays(sets.offsets, places[sets.values.to_numpy()]),
    }
    for name, both in (
        ("top_classes", [places[top], lacking]),
        ("top_probabilities", [chances, 0.0 * lacking]),
    ):
        changed[name] = pa.FixedSizeListArray.from_arrays(np.hstack(both)[:, :width].ravel(), width)
    return pa.table({name: changed.get(name, table[name]) for name in table.column_names})


def uniform(candidates: pa.Table, pool: int) -> pa.Table:
    """The candidates that are a uniform sample of a pool of so many rows, in a random order."""
    if 0 < len(candidates) < pool:
        candidates = candidates.filter(pc.less_equal(candidates["base_tick"], candidates["tick"][-1]))
    return candidates.sort_by("base_tick")


def lowest(tables: Sequence[pa.Table], count: int) -> pa.Table:
    """The rows of them all with the lowest `key`, in order."""
    table = pa.concat_tables(tables, promote_options="default")  # a file may lack a column that a suite names
    return table.take(pc.sort_indices(table["key"])[:count])
