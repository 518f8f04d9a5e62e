"""A named topic's share of traffic, from the labeled rows whose chances are known."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cppol import phrases
from cppol.config import Config
from cppol.estimates.curves import column
from cppol.estimates.intervals import estimate_rules
from cppol.estimates.samples import AuditSample, Pool
from cppol.estimates.stored_night import StoredNight
from cppol.names import ClassIndex
from cppol.records.cells import ACCEPTED, GAP, NOVEL_LABEL
from cppol.records.estimates import Estimate
from cppol.records.rules import RULES
from cppol.store.store import Store
from cppol.summary.choice import Labels
from cppol.summary.quantities import Quantity
from cppol.summary.sample import Sample
from cppol.topics.names import topic_name

_USUAL_VARIANCE = 0.03  # it tunes the bets, and has no say in their validity


def topic_shares(
    store: Store, config: Config, nights: Sequence[StoredNight], topics: Collection[str]
) -> dict[str, Estimate]:
    """Each interval holds on its own. They are about these nights, or about the newest that had an audit.

    The audit and the nights' other labels each get half of δ, so either may be chosen after a look.
    """
    if not topics:
        return {}
    delta, index = config.novel_mass.delta, config.class_index(nights[-1].scan.classes)
    sample = Labels(store, config, nights).rules["novel_mass"][0]
    audited = next((night for night in reversed(nights) if night.audit), None)
    audit = audited.audit_sample() if audited else None
    # An audit is of the traffic after an alarm, so it is preferred unless it has far fewer labels.
    if audited and audit and 2 * _labels(audit.rows) >= (_labels(sample.labeled) if sample else 0):
        found = {
            name: audit_share(replace(audit, delta=delta / 2), audited.pool, name, index) for name in topics
        }
        about = f"the pool of {phrases.dates(audited.date, audited.date)}"
    elif sample:
        rejected = sum(night.scan.rejected_from_pool for night in nights if night.date in sample.dates)
        found = {
            name: pooled_share(replace(sample, delta=delta / 2), name, index, rejected) for name in topics
        }
        first, last, count = sample.dates[0], sample.dates[-1], len(sample.dates)
        about = f"the pools of {f'{count} nights within ' * (count <= (last - first).days)}"
        about += phrases.dates(first, last)
    else:
        return {}
    return {name: one.but(about=about, delta=delta, labels_only=None) for name, one in found.items() if one}


def only(rows: pd.DataFrame, topic: str, index: ClassIndex) -> pd.DataFrame:
    """A labeled frame in which only this topic is novel. A novel row with no name is a gap."""
    labels = column(rows, "label").copy()
    if (novel := labels == NOVEL_LABEL).any():
        names = (topic_name(name, index) for name in rows["name"].to_numpy()[novel])
        labels[novel] = [NOVEL_LABEL if name == topic else ACCEPTED if name else GAP for name in names]
    return rows.assign(label=labels)


def audit_share(audit: AuditSample, pool: Pool, topic: str, index: ClassIndex) -> Estimate | None:
    audit = replace(audit, rows=only(audit.rows, topic, index))
    return estimate_rules(pool, None, audit, audit.delta).get("novel_mass")


def pooled_share(sample: Sample, topic: str, index: ClassIndex, rejected: int) -> Estimate | None:
    """The `rejected` rows may be of the topic, or not."""
    quantity = Quantity(
        lambda rows: RULES["novel_mass"].outcomes(only(rows, topic, index)),
        lambda rows: np.zeros(len(rows)),
        _USUAL_VARIANCE,
    )
    share, rows = sample.mean(quantity, ""), int(sample.cells["rows"].sum())
    return share and share.but(
        lower=share.lower * rows / (rows + rejected),
        upper=(share.upper * rows + rejected) / (rows + rejected),
    )


def _labels(rows: pd.DataFrame) -> int:
    return int((rows["label"] != GAP).sum())
