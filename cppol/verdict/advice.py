"""What to do next, in plain words."""

import datetime as dt
from collections.abc import Sequence

from cppol import phrases
from cppol.records.ledger import Request
from cppol.records.night import Record
from cppol.store.store import Store

_FEW_ANCHORS = 20  # with fewer, even 30% of plainly novel rows may raise no bound


def advise(store: Store, night: dt.date, held: str = "") -> Store:
    """Rewrite a night's next action from the requests as they now stand."""
    record = store.record(night)
    record = record.but(next_action=next_action(record, store.manifest.requests, held))
    return store.with_night(record, store.manifest.nights[night])


def next_action(night: Record, requests: Sequence[Request], held: str = "") -> str:
    """`held` says why labels that the night needs were not asked for."""
    steps = []
    if night.rows.calibration < _FEW_ANCHORS and night.verdict != "ok":
        steps.append("Add anchors that this model scored.")
    if not all(check.passed or check.vouched for check in night.checks):
        steps.append("Look into the failed data check.")
    bounds, rule = night.novel_mass.label_free, night.rules["novel_mass"]
    if (
        rule.verdict == "ok"
        and min(bounds.exact, bounds.mix_robust) > rule.limit
        and not night.accepted_labels
    ):
        steps.append("Scores and labels disagree: check that the anchors are fresh, and chosen as declared.")
    if night.verdict == "breach":
        proved = any(rule.verdict == "breach" and not rule.alarm for rule in night.rules.values())
        routing = ", or route the NOVEL rows elsewhere" if _routing_helps(night) else ""
        suspects = "NOVEL rows" if night.conformal.novel else "rows with the highest scores"
        steps.append(f"Retrain the model{routing}." if proved else f"Check the {suspects}.")
        if night.conformal.novel and (night.estimates.detection_rate or not proved):
            steps.append(night.detected())
    waiting = [request for request in requests if request.status == "open" and request.night <= night.date]
    for discovery in (False, True):
        others = [r for r in waiting if not r.sample and (r.purpose == "discovery") == discovery]
        steps += map(_fill, others[-1:])
    sample = [request for request in waiting if request.sample]
    if len(sample) > 1:
        rows = phrases.plural(sum(request.rows - request.answered for request in sample), "row")
        steps.append(
            f"Have the team label the sample's {len(sample)} open sheets ({rows}), from {sample[0].sheet} on."
        )
    elif sample:
        steps.append(_fill(sample[0]))
    if held:
        steps.append(held)
    elif night.verdict == "undecided" and all(request.purpose == "discovery" for request in waiting):
        steps.append("Only labels can settle this, and no audit is open.")
    return " ".join(steps) or "Nothing to do."


def _routing_helps(night: Record) -> bool:
    """Whether novelty is the trouble, the NOVEL rows hold most of it, and most of them are novel."""
    rate, sets = night.estimates.detection_rate, night.conformal
    if rate is None or night.rules["novel_mass"].verdict != "breach":
        return False
    if rate.precision:
        return min(rate.lower, rate.precision.lower) >= 0.5
    # Scores bound only the known rows among the NOVEL ones, and only while those look like the anchors.
    if night.accepted_labels or night.scores_in_doubt():
        novel = night.labeled().get("novel_mass")
        caught = rate.lower * novel.lower * night.rows.pool if novel else 0
    else:
        caught = sets.novel - sets.false_novel
    return min(rate.lower, caught / max(sets.novel, 1)) >= 0.5


def _fill(request: Request) -> str:
    aim = {"audit": "", "discovery": ", to name the new classes", "follow-up": ", which need another look"}
    rows = phrases.plural(request.rows, "row")
    return f"Have the team label {request.sheet} ({rows}{aim[request.purpose]}) and save it in labels/."
