"""A named topic's share of traffic, from the labeled rows whose chances are known."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cppol import phrases
from cppol.config import Config
from cppol.estimates.curves import column
from cppol.estimates.stored_night import StoredNight
from cppol.names import ClassIndex
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.estimates import Estimate
from cppol.stats.results import Floats
from cppol.store.store import Store
from cppol.summary.choice import Labels
from cppol.summary.quantities import Quantity
from cppol.summary.sample import Sample
from cppol.summary.weighted import audit_part, weighted
from cppol.topics.names import topic_name

_USUAL_VARIANCE = 0.03  # it tunes the bets, and has no say in their validity


def topic_shares(
    store: Store, config: Config, nights: Sequence[StoredNight], topics: Collection[str]
) -> dict[str, Estimate]:
    """Each interval holds on its own. They are about these nights, or the newest with an audit."""
    sample = _sample(store, config, nights) if topics else None
    if sample is None:
        return {}
    index, rows, found = config.class_index(nights[-1].scan.classes), sample.cells["rows"].sum(), {}
    rejected = sum(night.scan.rejected_from_pool for night in nights if night.date in sample.dates)
    about = f"the pools of {phrases.dates(sample.dates[0], sample.dates[-1])}"
    if len(sample.dates) <= (sample.dates[-1] - sample.dates[0]).days:
        about = about.replace("pools of", f"pools of {len(sample.dates)} nights within")
    for topic in topics:
        if share := sample.mean(_of_topic(topic, index), about):
            # Rows that were set aside may be of the topic, or not.
            lower, upper = share.lower * rows, share.upper * rows + rejected
            lower, upper = lower / (rows + rejected), upper / (rows + rejected)
            found[topic] = share.but(
                lower=lower, upper=upper, delta=config.novel_mass.delta, labels_only=None
            )
    return found


def _sample(store: Store, config: Config, nights: Sequence[StoredNight]) -> Sample | None:
    """The audit and the other labels each get half of δ, so either may be chosen after a look."""
    delta, pooled = config.novel_mass.delta / 2, Labels(store, config, nights).rules["novel_mass"][0]
    pooled = pooled and replace(pooled, delta=delta)
    # An older audit must not stand in for a newer one that is unanswered: that would be a third sample.
    night = next((night for night in reversed(nights) if night.audit), None)
    if part := night and audit_part(night):
        audit = weighted([part], (part.population / len(part.draws), len(part.draws)), delta, 1, chosen=False)
        # An audit is about the traffic after an alarm, so it is preferred unless it says much less.
        if audit and (pooled is None or _width(audit) <= 2 * _width(pooled)):
            return audit
    return pooled


def _width(sample: Sample) -> float:
    """Of the interval of a topic that no row has."""
    found = sample.mean(_share(lambda rows: np.where(column(rows, "label") == GAP, np.nan, 0.0)), "")
    return found.upper if found else 1.0


def _of_topic(topic: str, index: ClassIndex) -> Quantity:
    def outcome(rows: pd.DataFrame) -> Floats:
        label = column(rows, "label")
        marks, novel = np.where(label == GAP, np.nan, 0.0), np.flatnonzero(label == NOVEL_LABEL)
        for at in novel:
            # A novel row with no name may be of any topic.
            name = topic_name(rows["name"].iloc[at], index)
            marks[at] = name == topic if name else np.nan
        return marks

    return _share(outcome)


def _share(outcome: Callable[[pd.DataFrame], Floats]) -> Quantity:
    return Quantity(outcome, lambda rows: np.zeros(len(rows)), _USUAL_VARIANCE)
