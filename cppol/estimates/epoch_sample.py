"""Time-uniform intervals over an epoch, from its nights' first stages of the standing sample.

The manifest keeps each night's counts, so a late answer changes later nights without a read of their rows.
"""

import datetime as dt
from collections.abc import Mapping, Sequence

import numpy as np

from cppol import phrases
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.estimates.stored_night import StoredNight
from cppol.records.estimates import Estimate, NightEstimates
from cppol.records.manifest import Epoch
from cppol.records.rules import RULES
from cppol.records.tally import StageCounts
from cppol.stats.sampling.running_share import running_share
from cppol.store.store import Store

_METHOD = "binomial-mixture"


def stage_counts(store: Store, night: StoredNight) -> StageCounts | None:
    """None until a row of the night's first stage has come back."""
    if not len(night.answered_lowest):
        return None
    size = _first_stage(store, night.date)
    rows, scan = night.answered_lowest[night.answered_lowest.index < size], night.scan
    if not len(rows) or size > scan.lowest_rows:
        return None
    # Late answers may move a later night's sets, so a rule that reads the sets has no fixed target.
    outcomes = {name: rule.outcomes(rows) for name, rule in RULES.items() if not rule.uses_sets}
    return StageCounts(
        size=size,
        labels=min(int(np.isfinite(marks).sum()) for marks in outcomes.values()),
        marked={name: int(np.nansum(marks)) for name, marks in outcomes.items()},
        rejected=scan.rejected_from_pool / (scan.rows.pool + scan.rejected_from_pool),
    )


def with_sample_epoch(
    estimates: NightEstimates,
    store: Store,
    config: Config,
    night: dt.date,
    epoch: Epoch,
    own: StageCounts | None,
) -> NightEstimates:
    """Random anchors have intervals of their own, so beside them these have names of their own."""
    earlier = store.manifest.nights
    counts = {date: earlier[date].stage_counts for date in sorted(earlier) if epoch.start <= date < night}
    try:
        found = epoch_shares(_filled(store, counts | {night: own}), config.novel_mass.delta)
    except DamagedStoreError:
        found = {}
    prefix = "sample:" if config.data.anchor_sampling == "random" else ""
    kept = {name: estimate for name, estimate in estimates.epoch.items() if estimate.method != _METHOD}
    return estimates.but(epoch=kept | {prefix + name: estimate for name, estimate in found.items()})


def epoch_shares(nights: Mapping[dt.date, StageCounts], delta: float) -> dict[str, Estimate]:
    """By rule, about these nights together. Rejected rows take their worst case."""
    if not nights:
        return {}
    stages: Sequence[StageCounts] = list(nights.values())
    rows, labels = sum(stage.size for stage in stages), sum(stage.labels for stage in stages)
    rejected = sum(stage.size * stage.rejected for stage in stages) / rows
    found = {}
    for name in stages[-1].marked:
        marked = sum(stage.marked.get(name, 0) for stage in stages)
        lower, upper = running_share(marked, rows - labels, rows, delta)
        lower, upper = max(0.0, lower - rejected), min(1.0, upper + rejected)
        found[name] = Estimate(
            estimate=min(max(marked / labels, lower), upper),
            lower=lower,
            upper=upper,
            labels=labels,
            gaps=rows - labels,
            guarantee="time-uniform",
            method=_METHOD,
            delta=delta,
            about=f"the pools of {phrases.dates(min(nights), max(nights))}, weighted by their sampled rows",
        )
    return found


def _filled(store: Store, counts: Mapping[dt.date, StageCounts | None]) -> dict[dt.date, StageCounts]:
    """The nights up to the last that is mostly answered. Before it, an unanswered night is all gaps."""
    answered = [date for date, stage in counts.items() if stage and 2 * stage.labels > stage.size]
    stages = {
        date: stage or StageCounts(size=_first_stage(store, date))
        for date, stage in counts.items()
        if answered and date <= answered[-1]
    }
    return {date: stage for date, stage in stages.items() if stage.size}


def _first_stage(store: Store, night: dt.date) -> int:
    """Its size on the first sheet that could reach the night. Later nights' labels chose any other."""
    sheets = (r for r in store.manifest.requests if r.sample and r.purpose == "audit" and r.night >= night)
    first = next(sheets, None)
    return store.body(first).own_sizes.get(night, (0,))[0] if first else 0
