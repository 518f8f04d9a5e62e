"""What a night's scan read, so that a change in it can be seen."""

import datetime as dt

from cppol.records.base import Frozen


class Fingerprint(Frozen):
    """What a night's scan read. The same fingerprint means no scan."""

    method: int
    settings: str
    pool: str
    anchors: str  # of the whole window
    own_anchors: str
    suites: str = ""  # the user's expectations
    source: str = ""  # where the pool comes from; "" if that is not known

    def is_of(self, source: str) -> bool:
        return self.source in (source, "")


class Reach(Frozen):
    """What a scan turned out to depend on, which its next fingerprint must therefore cover."""

    pools: tuple[dt.date, ...] = ()  # days whose anchors took their probabilities from the pool
    labels: tuple[str, ...] | None = ()  # anchors' labels that an alias could change; None: too many to list
    outputs: str = ""  # the settings that say what the outputs and labels mean
    lists: dict[str, str] = {}  # as in its scan
