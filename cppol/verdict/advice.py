"""What a breach's discovery request found."""

from cppol.records.ledger import Hint
from cppol.records.manifest import Manifest
from cppol.records.night import Record


def hints_of(night: Record, manifest: Manifest) -> tuple[Hint, ...]:
    """The largest groups of unfamiliar rows, as the discovery request of this run of breaches found them."""
    start = manifest.breaches_since(night.date)
    sheets = [r for r in manifest.requests if r.purpose == "discovery" and start <= r.night <= night.date]
    return sheets[-1].hints if sheets else ()
