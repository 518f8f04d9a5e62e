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
    store: Store, config: Config, nights: Sequence[StoredNight], topics: Collection[str], fewest: int = 0
) -> dict[str, Estimate]:
    """Of the topics that have the `fewest` labels in the sample. Each interval holds on its own.

    It is about these nights, or about the newest that had an alarm or random anchors. Each of the two gets
    half of δ, so either may be chosen after a look.
    """
    if not topics or (whole := together(store, config, nights)) is None:
        return {}
    alarms, periods = {request.night for request in store.manifest.requests if request.is_alarm}, [whole]
    newest = next((night for night in reversed(nights) if night.date in alarms or night.anchors_lead), None)
    if newest and (own := alone(newest, config)):
        # That night is the traffic as it is now, which the quiet nights before it would dilute.
        novel = own.share(against("novel_mass"))
        if 3 * _labels(own) >= _labels(whole) or (novel and novel.lower > config.policy.max_novel_mass):
            periods.insert(0, own)
    found = {}
    for name in topics:
        topic = of_topic(name, nights[-1].classes)
        enough = (one for one in periods if sum(np.nansum(topic.values(s)) for s in one.samples) >= fewest)
        if (period := next(enough, None)) and (
            share := period.halved().estimate(topic, period.about, alone=False)
        ):
            found[name] = share
    return found


def of_topic(topic: str, index: ClassIndex) -> Quantity:
    def values(sample: Sample) -> Floats:
        """It counts where a version had the class, too. A novel row with no name is a gap."""
        labels, (names, of_rows) = sample.rows["label"], np.unique(sample.rows["name"], return_inverse=True)
        topics = np.array([topic_name(name, index) for name in names], object)[of_rows]
        return np.where((labels == GAP) | ((labels == NOVEL_LABEL) & (topics == "")), np.nan, topics == topic)

    return Quantity(values, RARE)


def _labels(period: PeriodSample) -> int:
    return sum(sample.labels for sample in period.samples)
