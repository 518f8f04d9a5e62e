"""What `cppol check` says of the sample's cost, and whether the budget and the team's days can keep it up."""

import datetime as dt
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import pandas as pd

from cppol import phrases
from cppol.config import WEEKDAYS, Config
from cppol.errors import DamagedStoreError
from cppol.evidence.outlook import OUT_OF_REACH, outlook
from cppol.evidence.windows import Recent
from cppol.records.rules import RULES, limits
from cppol.store.store import Store

_TOP_UPS = 1.15  # a window sometimes falls short
_TURNAROUND = 3  # nights, with a weekend
_COSTLY, _CHEAP, _LONGEST_OFFER = 60, 40, 56  # labels a night, and days


def forecast(store: Store, config: Config, anchors: pd.DataFrame) -> Iterator[str]:
    """For every rule: by the newest labels, or else by the anchors."""
    policy, labeling, newest = config.policy, config.labeling, store.manifest.previous(dt.date.max)
    if not labeling.monthly_budget:
        return
    outlooks = [outlook(rule, config, anchors=anchors) for rule in limits(policy)]
    with suppress(DamagedStoreError):
        if newest:
            outlooks = list(map(Recent(store, config, newest.brief.date).outlook, limits(policy)))
    within = [found for found in outlooks if found.aim.ticks < OUT_OF_REACH]
    costliest = max(within, key=lambda found: found.nightly(config), default=None)
    nightly = _TOP_UPS * costliest.nightly(config) if costliest else 0
    if costliest:
        cost = f", or {31 * nightly * labeling.price:,.0f} a month at your price" if labeling.price else ""
        less = ", less what the anchors supply" if config.data.anchor_sampling == "random" else ""
        setting = RULES[costliest.rule].setting
        yield f"Sample: about {math.ceil(nightly):,} labels a night for policy.{setting}{cost}{less}."
    days = min(_LONGEST_OFFER, 7 * math.ceil(policy.window_days * nightly / _CHEAP / 7))
    if nightly > _COSTLY and days > policy.window_days:
        yield (
            f"With policy.evidence_days = {days} that would be about "
            f"{math.ceil(nightly * policy.window_days / days):,}, and an ok would speak of {days} nights "
            "as a whole."
        )
    yield from (f"Warning: {obstacle}" for found in outlooks if (obstacle := found.obstacle(config)))
    week = store.manifest.briefs()[-policy.window_days :]
    by_answers = [RULES[rule].setting for rule in limits(policy) if RULES[rule].rests_on == "answers"]
    if by_answers and (versions := len({brief.model.key for brief in week})) > max(2, len(week) / 2):
        yield (
            f"Warning: {versions} versions led the last {len(week)} nights. Under policy.{by_answers[0]} "
            "each waits for answers of its own, so such nights are undecided until those are back."
        )
    weekdays = sorted({WEEKDAYS.index(day) for day in labeling.days})
    longest = max(later - day for day, later in pairwise([*weekdays, weekdays[0] + 7]))
    if (
        policy.evidence_days
        and not labeling.daily
        and policy.max_lag_days < (lag := longest + _TURNAROUND - 1)
    ):
        yield (
            f"Warning: up to {phrases.plural(longest, 'day')} pass between sheets (labeling.days), so an ok "
            f"lapses before the next is back. Raise policy.max_lag_days to {lag}."
        )
    if labeling.max_per_request < (sheet := math.ceil(nightly * min(longest, policy.window_days))):
        yield f"Warning: labeling.max_per_request is too small for a sheet. Raise it to {sheet:,}."
