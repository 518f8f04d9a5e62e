"""The judge's names for the rows that it calls new. They are hunches: no label, and no proof."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence

from cppol.config import Config
from cppol.evidence.night import StoredNight
from cppol.topics.labeled import is_class, known_classes
from cppol.topics.names import near_names, topic_name

FEWEST_ROWS = 3  # with one name, to make a topic


def hunches(nights: Sequence[StoredNight], config: Config) -> dict[tuple[dt.date, str], str]:
    """By night and id. The judge sees one row at a time, so names that look alike are merged here."""
    index = known_classes(nights[-1], config)
    found = {
        (night.date, suspect.id): name
        for night in nights
        for suspect in (night.scan.screening.flagged if night.scan.screening else ())
        if (name := topic_name(suspect.topic, index)) and not is_class(name, index)
    }
    merges = near_names(Counter(found.values()))
    return {row: merges.get(name, name) for row, name in found.items()}
