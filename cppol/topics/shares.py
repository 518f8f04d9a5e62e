"""A named topic's share of traffic, from the sample."""

from collections.abc import Collection, Sequence

import numpy as np

from cppol.config import Config
from cppol.evidence.night import StoredNight
from cppol.evidence.period import PeriodSample
from cppol.evidence.quantities import RARE, Quantity, against
from cppol.evidence.sample import Sample
from cppol.evidence.spans import alone, together
from cppol.names import ClassIndex
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.estimates import Estimate
from cppol.stats.results import Floats
from cppol.store.store import Store
from cppol.topics.names import topic_name


def topic_shares(
    store: Store, config: Config, nights: Sequence[StoredNight], topics: Collection[str]
) -> dict[str, Estimate]:
    """Each interval holds on its own. They are about these nights, or about the newest that had an alarm.

    Each of the two gets half of δ, so either may be chosen after a look.
    """
    period = together(store, config, nights) if topics else None
    alarms = {request.night for request in store.manifest.requests if request.is_alarm}
    alarmed = next((night for night in reversed(nights) if night.date in alarms), None)
    if period and alarmed and (own := alone(alarmed, config)):
        # That night is the traffic after the alarm, which the quiet nights before it would dilute.
        novel = own.share(against("novel_mass"))
        if 3 * _labels(own) >= _labels(period) or (novel and novel.lower > config.policy.max_novel_mass):
            period = own
    if period is None:
        return {}
    found = {
        name: period.halved().estimate(of_topic(name, nights[-1].classes), period.about, alone=False)
        for name in topics
    }
    return {name: share for name, share in found.items() if share}


def of_topic(topic: str, index: ClassIndex) -> Quantity:
    def values(sample: Sample) -> Floats:
        """It counts where a version had the class, too. A novel row with no name is a gap."""
        labels, (names, of_rows) = sample.rows["label"], np.unique(sample.rows["name"], return_inverse=True)
        topics = np.array([topic_name(name, index) for name in names], object)[of_rows]
        return np.where((labels == GAP) | ((labels == NOVEL_LABEL) & (topics == "")), np.nan, topics == topic)

    return Quantity(values, RARE)


def _labels(period: PeriodSample) -> int:
    return sum(sample.labels for sample in period.samples)
