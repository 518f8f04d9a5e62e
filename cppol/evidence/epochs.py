"""Epochs: the stretches of nights over which the time-uniform bounds add up."""

import numpy as np

from cppol.config import Config
from cppol.evidence.label_free import known_scores
from cppol.evidence.night import StoredNight
from cppol.records.base import digest
from cppol.records.keys import epoch_number, outputs_key
from cppol.records.manifest import Epoch
from cppol.stats.novelty.sequential import epoch_thresholds


def advance(previous: Epoch | None, night: StoredNight, config: Config) -> Epoch:
    """Add a night to the epoch of the stored night before it, or start a new one.

    It counts the largest version's rows, unless they were pruned. Leaving rows out only lowers the bound.
    """
    scan, largest, settings = night.scan, night.scan.models[0], config.novel_mass
    key = digest(
        scan.model.key,
        scan.score_key,
        settings.delta,
        settings.epoch_days,
        epoch_number(night.date, config),
        *filter(None, [outputs_key(config)]),
    )
    epoch = previous if previous and previous.key == key else Epoch(key=key, start=night.date)
    if not epoch.ranks and not scan.learned_score:
        # They freeze on the first night that has anchors enough; rows before that are never counted.
        scores = known_scores(night, largest)["score"]
        ranks, thresholds = epoch_thresholds(scores)
        epoch = epoch.but(
            calibration=len(scores),
            ranks=tuple(ranks.tolist()),
            thresholds=tuple(thresholds.tolist()),
            above=(0,) * len(ranks),
        )
    if epoch.ranks:
        counts = night.stored.rows_above(epoch.thresholds)
        above = np.add(epoch.above, 0 if counts is None else counts)
        trials = 0 if counts is None else sum(largest.rank_counts)
        left_out = scan.rows.pool + scan.rows.rejected - trials
        epoch = epoch.but(
            above=tuple(above.tolist()), trials=epoch.trials + trials, left_out=epoch.left_out + left_out
        )
    return epoch
