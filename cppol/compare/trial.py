"""A trial: labels for a random sequence of the pool rows on which the two models give different answers.

On every other row both are right or both wrong. The sequence follows from the candidate's answers and from
the sheets that came before the trial's first, so each later look reads further along the same one.
"""

import datetime as dt
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cppol import phrases
from cppol.compare import fair_part
from cppol.compare.candidate import CandidateOutputs, needs_night
from cppol.compare.figures import TrialCounts
from cppol.compare.rows import Pair, Unseen
from cppol.compare.traffic import METHOD
from cppol.config import Config
from cppol.errors import InputError
from cppol.evidence import delta
from cppol.evidence.night import StoredNight
from cppol.labels.table import sheet_of
from cppol.names import canonical
from cppol.records.base import UNMEASURED, digest
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.estimates import Estimate
from cppol.records.ledger import Request
from cppol.records.row_keys import scramble
from cppol.requests import budget
from cppol.requests.closing import close_requests
from cppol.requests.sheet_rows import Wanted, add_request
from cppol.scan.candidates import sample_keys
from cppol.scan.stored_pool import StoredPool
from cppol.stats.sampling.binomial import clopper_pearson
from cppol.stats.sampling.source_mean import least_mean
from cppol.store.store import Store
from cppol.store.tables import read_parts

_NEGLIGIBLE = 0.005  # no more rows are asked for once the difference is within this of 0
_FOR_SHARE = 0.1  # of δ, for the share of traffic on which the two differ
_FEWEST, _MOST = 40, 200  # rows of a first sheet
_ROWS_TO_TELL = 9  # over the squared share of differing rows that the candidate gives a new class
_SAME_ROW = ["id", "p"]


class LeftOut(NamedTuple):
    """The rows that the candidate may have trained on, with the least and the most net change among them."""

    rows: int
    least: int
    most: int


@dataclass(frozen=True, eq=False)
class Trial:
    key: str
    sheets: Sequence[Request]
    nights: list[StoredNight]
    sizes: dict[dt.date, int]  # each night's rows that the trial is about
    differing: pd.DataFrame  # in the order of their draw: night, id, top, labeled, change
    read: int  # how many of those the team has worked through
    left_out: LeftOut
    pair: Pair
    is_partial: bool  # the file lacks rows of the nights that were asked for

    @property
    def rows(self) -> int:
        return sum(self.sizes.values())

    def difference(self, level: float) -> Estimate:
        """The share of rows on which the two differ, times the mean change on those."""
        change = self.differing["change"].to_numpy()[: self.read]
        shares = np.array(clopper_pearson(len(self.differing), 0, self.rows, _FOR_SHARE * level))
        alpha, gaps = delta.of_one_end((1 - _FOR_SHARE) * level), np.isnan(change).sum()
        lower, upper = (
            sign * (shares * (2 * least_mean((1 + sign * change) / 2, alpha) - 1)).min() for sign in (1, -1)
        )
        every, totals = self.rows + self.left_out.rows, self.rows * np.sort([lower, upper])
        lower, upper = (totals + np.array([self.left_out.least, self.left_out.most])) / every
        mean = np.nansum(change) / max(self.read - gaps, 1) * len(self.differing) / self.rows
        dates = phrases.dates(min(self.sizes), max(self.sizes))
        pools = sum(night.scan.rows.pool for night in self.nights)
        return Estimate(
            estimate=min(max(mean, lower), upper),
            lower=lower,
            upper=upper,
            labels=self.read - gaps,
            gaps=gaps,
            guarantee="finite-sample",
            method=METHOD,
            delta=level,
            about=f"traffic like {every:,} of the {phrases.plural(pools, 'row')} of {dates}",
        )

    def counts(self, store: Store) -> TrialCounts:
        change = self.differing["change"][: self.read]
        return TrialCounts(
            rows=self.rows,
            differing=len(self.differing),
            fixed=(change == 1).sum(),
            broken=(change == -1).sum(),
            sheets=tuple(request.sheet for request in store.manifest.requests if request.trial == self.key),
        )

    def next_rows(self, room: int) -> pd.DataFrame:
        """A first sheet is short if new classes explain most differences. Each later one doubles the rows."""
        new = self.differing["top"].isin(self.pair.new).sum() / max(len(self.differing), 1)
        first = max(_FEWEST, math.ceil(_ROWS_TO_TELL / max(new**2, _ROWS_TO_TELL / _MOST)))
        rest = self.differing[self.read :]
        return rest[~rest["labeled"]][: min(room, max(first - self.read, self.read))]


def trial_key(
    store: Store, candidate: CandidateOutputs, first: dt.date, last: dt.date, unseen: Unseen
) -> str:
    """A digest of the file's answers for these nights' rows. Their order, and other rows, have no say."""
    total = 0
    for brief in store.manifest.briefs(first, last):
        if not (pool := StoredPool.of(store, brief.date)).pruned:
            own = _answers_for(candidate, brief.date)
            lines = scramble(own["id_key"].to_numpy() + own["top"].to_numpy(np.uint64))
            total += sum(int(lines[own["id_key"].isin(keys)].sum()) for keys in pool.id_keys())
    return digest(total % 2**64, list(map(canonical, candidate.classes)), first, last, unseen.start)


def _answers_for(candidate: CandidateOutputs, date: dt.date) -> pd.DataFrame:
    rows, day = candidate.answers, pd.Timestamp(date)
    return rows[rows["night"].fillna(day) == day].drop_duplicates(["id_key", "top"])


def trial_of(
    store: Store,
    config: Config,
    nights: Sequence[StoredNight],
    version: str,
    key: str,
    candidate: CandidateOutputs,
    pair: Pair,
    labeled: pd.DataFrame,
    unseen: Unseen,
) -> Trial:
    """On the rows that `version` served. `labeled` is from `labeled_rows`."""
    if not (nights := [night for night in nights if not night.stored.pruned]):
        raise InputError("--ask needs the rows of a night that has not failed or been pruned.")
    pools = _scored_rows(store, nights, version, candidate, key)
    sheets = [request for request in store.manifest.requests if request.trial == key]
    earlier = list(takewhile(lambda request: request.trial != key, store.manifest.requests))
    on_sheets = _listed(store, config, earlier)
    listed = _among(pools, on_sheets)
    # Without the rest of its night, a row that a sheet picked is no fair draw, even from the holdout.
    scored = pools["night"].map(pools["night"].value_counts())
    served = {night.date: night.scan.version(version).rows for night in nights}
    whole = scored == pools["night"].map(served)
    parts = set(pools["night"][~whole])
    _refuse_chosen(store, [one for one in nights if one.date in parts], version, candidate, on_sheets["id"])
    left_out = listed.copy()
    left_out[listed] = ~(whole[listed].to_numpy() & unseen.holds(pools[listed]))
    rows = pools[~left_out].drop_duplicates(_SAME_ROW)
    if not len(rows):
        dates = phrases.dates(nights[0].date, nights[-1].date)
        raise InputError(
            f"--ask needs the candidate's outputs for the pools of {dates}, "
            f"but {candidate.file} has none of their unlabeled rows. Score them, or give --from and --to."
        )
    differing = rows[pair.differ(rows)].sort_values("order", ignore_index=True)
    answers = _answers(differing, labeled, pair)
    differing = differing.assign(labeled=differing.index.isin(answers.index), change=answers["change"])
    worked = _listed(store, config, sheets, passed=True)
    passed = np.flatnonzero(_among(differing, worked)).max(initial=-1) + 1
    read = passed + differing["labeled"][passed:].cummin().sum()
    picked = _listed(store, config, [request for request in earlier if request.purpose in UNMEASURED])
    others = _bounded(pools[left_out].drop_duplicates(_SAME_ROW), picked, labeled, pair)
    sizes = dict(sorted(Counter(rows["night"]).items()))
    own = [night for night in nights if night.date in sizes]
    return Trial(
        key, sheets, own, sizes, differing, int(read), others, pair, len(pools) < sum(served.values())
    )


def _refuse_chosen(
    store: Store,
    nights: Sequence[StoredNight],
    version: str,
    candidate: CandidateOutputs,
    listed: "pd.Series[str]",
) -> None:
    """The `listed` ids have no say: sheets picked them, and a file may well have all or none of them."""
    for night in nights:
        keys = _answers_for(candidate, night.date)["id_key"]
        frames = (table.to_pandas() for table in _served(store, night, version))
        parts = (one.assign(scored=one["id_key"].isin(keys))[~one["id"].isin(listed)] for one in frames)
        if why := fair_part.why_chosen(parts, fair_part.BY_CHANCE / len(nights)):
            raise InputError(
                f"{candidate.file} scores a part of {night.date} that is not random: {why}. "
                "Score all of the night's rows, or a random part."
            )


def _served(store: Store, night: StoredNight, version: str) -> Iterator[pa.Table]:
    columns = ["id", "id_key", "confidence", "predicted", *(["model"] if night.scan.models[1:] else [])]
    for table in read_parts(store.folder, night.stored.path, night.scan.parts, columns):
        yield table.filter(pc.equal(table["model"], version)) if night.scan.models[1:] else table


def _bounded(rows: pd.DataFrame, picked: pd.DataFrame, labeled: pd.DataFrame, pair: Pair) -> LeftOut:
    """A loss counts at the lower end, and a gain at the upper. A row with no label counts at both.

    A sheet that picks rows may take most of one kind, such as an earlier candidate's mistakes. What this one
    has learned of those by heart says nothing, so each of them counts at its worst and its best.
    """
    known, differ = _answers(rows, labeled, pair).reindex(rows.index), pair.differ(rows)
    change, was_right, is_picked = known["change"], known["was_right"], _among(rows, picked)
    loses = (differ & ~(change >= 0)) | (is_picked & was_right.ne(False))
    gains = (differ & ~(change <= 0)) | (is_picked & was_right.ne(True) & (known["truth"] != NOVEL_LABEL))
    return LeftOut(len(rows), -int(loses.sum()), int(gains.sum()))


def _scored_rows(
    store: Store, nights: Sequence[StoredNight], version: str, candidate: CandidateOutputs, key: str
) -> pd.DataFrame:
    """The pools' rows that the file has, with the candidate's `top` and a random `order`."""
    found = []
    for night in nights:
        own = _answers_for(candidate, night.date)
        known = pa.array(own["id_key"])
        for table in _served(store, night, version):
            table = table.filter(pc.is_in(table["id_key"], known))
            part = table.to_pandas().merge(own.assign(dated=own["night"].notna()), on="id_key")
            order = sample_keys(part["id_key"].to_numpy(), key, night.date, "trial")
            found.append(part.assign(night=night.date, order=order, p=part["confidence"].astype(np.float32)))
    rows: pd.DataFrame = pd.concat(found, ignore_index=True).astype({"predicted": str})
    # One line of the file must not stand for two rows, nor two lines for one.
    undated = rows[~rows["dated"]].drop_duplicates(["id_key", "p", "predicted"])
    for unsure in (undated[undated.duplicated("id_key")], rows[rows.duplicated("order")]):
        if len(unsure):
            raise needs_night(candidate.file, unsure["row"].iloc[0], unsure["id"].iloc[0])
    return rows


def _listed(store: Store, config: Config, requests: Sequence[Request], passed: bool = False) -> pd.DataFrame:
    """The rows of these sheets as far as the team has worked. Without `passed`, all of an open one's."""
    sheets = [(sheet_of(store, config, one), one.status == "open" and not passed) for one in requests]
    keys = [
        key[:2]
        for sheet, whole in sheets
        for date in sheet.request.nights
        for key, item in sheet.lines(date).items()
        if whole or item.item in sheet.passed
    ]
    return pd.DataFrame(keys, columns=_SAME_ROW).astype({"id": str, "p": np.float32}).drop_duplicates()


def _among(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    return np.array(rows[_SAME_ROW].merge(others, how="left", indicator=True)["_merge"] == "both")


def _answers(rows: pd.DataFrame, labeled: pd.DataFrame, pair: Pair) -> pd.DataFrame:
    """Those of the rows that have a label, judged, and under their own index."""
    labels = labeled.loc[labeled["label"] != GAP, ["night", *_SAME_ROW, "label", "name"]]
    labels = labels.astype({"p": np.float32})
    return pair.rows(rows.reset_index().merge(labels, on=["night", *_SAME_ROW]).set_index("index"))


def is_negligible(difference: Estimate) -> bool:
    return max(-difference.lower, difference.upper) <= _NEGLIGIBLE


def ask(store: Store, config: Config, trial: Trial, night: StoredNight, found: Estimate) -> tuple[Store, str]:
    """Open the trial's next sheet, or call off one that is no longer needed. Also says what to do next."""
    today, settings = store.record().date, config.labeling
    waiting = [sheet for sheet in trial.sheets if sheet.status == "open"]
    if found.lower > 0 or found.upper < 0 or is_negligible(found):
        return close_requests(store, [sheet.id for sheet in waiting], "cancelled"), ""
    if not waiting:
        if not (room := min(settings.max_per_request, budget.left(store.manifest.requests, today, settings))):
            return store, f"No sheet was opened: {budget.why_none(settings)}."
        if not len(rows := trial.next_rows(room)):
            return store, "No row on which they differ is left. Score more nights, and give --to."
        nights, ids = {one.date: one for one in trial.nights}, rows.groupby("night")["id"].agg(list)
        stored = {date: nights[date].stored.by_id(ids[date]) for date in ids.index}
        wanted = [Wanted(nights[date], stored[date][name]) for date, name in rows[["night", "id"]].to_numpy()]
        why = f"{phrases.plural(len(rows), 'row')} on which a candidate differs. They enter no estimate."
        new = [trial.pair.candidate.classes[place] for place in trial.pair.new]
        store = add_request(store, config, today, night, "compare", wanted, why, topics=new)
        store = store.with_request(store.manifest.requests[-1].but(trial=trial.key))
        waiting = [store.manifest.requests[-1]]
    sheet = f"{waiting[0].sheet} ({phrases.plural(waiting[0].rows, 'row')})"
    return store, f"Have the team label {sheet} and save it in labels/. Then run this command again."
