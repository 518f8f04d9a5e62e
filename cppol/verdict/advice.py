"""What to do next, in plain words."""

import datetime as dt
from collections.abc import Sequence

from cppol import phrases
from cppol.records.ledger import Request
from cppol.records.night import Record
from cppol.store.store import Store
from cppol.verdict.evidence import LEAST_TO_CARRY


def advise(store: Store, night: dt.date, held: str = "") -> Store:
    """Rewrite a night's next action from the ledger as it now stands."""
    record = store.record(night)
    record = record.but(next_action=next_action(record, store.manifest.requests, held))
    return store.with_night(record, store.manifest.nights[night])


def next_action(night: Record, requests: Sequence[Request], held: str = "") -> str:
    """`held` says why an audit that the night needs was not opened."""
    steps = []
    if night.rows.calibration < LEAST_TO_CARRY:
        steps.append("Add anchors that this model scored.")
    if not all(check.passed or check.vouched for check in night.checks):
        steps.append("Look into the failed data check before you rely on this verdict.")
    bounds, rule = night.novel_mass.label_free, night.rules["novel_mass"]
    if rule.verdict == "ok" and min(bounds.exact, bounds.mix_robust) > rule.limit:
        steps.append("Scores and labels disagree: check that the anchors are fresh, and chosen as declared.")
    if night.verdict == "breach":
        proved = any(rule.verdict == "breach" and rule.basis != "label-free" for rule in night.rules.values())
        steps.append(
            "Retrain the model, or route the NOVEL rows elsewhere." if proved else "Check the NOVEL rows."
        )
    waiting = [request for request in requests if request.status == "open" and request.night <= night.date]
    audit = next((request for request in reversed(waiting) if request.purpose != "discovery"), None)
    discovery = next((request for request in reversed(waiting) if request.purpose == "discovery"), None)
    if audit:
        steps.append(_fill(audit))
    if discovery:
        steps.append(_fill(discovery))
    if held:
        steps.append(held)
    elif night.verdict == "undecided" and not audit:
        steps.append("Only labels can settle this, and no audit is open.")
    return " ".join(steps) or "Nothing to do."


def _fill(request: Request) -> str:
    aim = {"audit": "", "discovery": ", to name the new classes", "follow-up": ", to close the audit's gaps"}
    rows = phrases.plural(request.rows, "row")
    return f"Have the team label {request.sheet} ({rows}{aim[request.purpose]}) and save it in labels/."
