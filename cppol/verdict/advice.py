"""What to do next, in plain words."""

import datetime as dt
from collections import Counter

from cppol import phrases
from cppol.records.base import UNMEASURED
from cppol.records.ledger import Hint, Request
from cppol.records.manifest import Manifest
from cppol.records.night import Record, serving
from cppol.store.store import Store

_FEW_ANCHORS = 20  # with fewer, even 30% of plainly novel rows may raise no bound
_TOPICS_NAMED, _LONGEST_NAME = 3, 60


def advise(store: Store, night: dt.date, held: str = "") -> Store:
    """Rewrite a night's next action from the requests as they now stand."""
    record = store.record(night)
    record = record.but(next_action=next_action(record, store.manifest, held))
    return store.with_night(record, store.manifest.nights[night])


def next_action(night: Record, manifest: Manifest, held: str = "") -> str:
    """`held` says why labels that the night needs were not asked for."""
    steps = ["See that the night's input is whole, as the reason says."] if night.holds else []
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
    breached = {name: rule for name, rule in night.rules.items() if rule.verdict == "breach"}
    if breached.pop("unclear", None):
        steps.append("Look at the rows that nobody can answer: data.show may lack what the team needs.")
    if breached:
        proved = any(not rule.alarm for rule in breached.values())
        routing = ", or route the NOVEL rows elsewhere" if _routing_helps(night) else ""
        suspects = "NOVEL rows" if night.conformal.novel else "rows with the highest scores"
        # With one version in breach and another that is not, the quickest remedy is at hand.
        bad, good = (
            [one for one in serving(night.models) if bool(one.breaches) == is_bad] for is_bad in (True, False)
        )
        remedy = f"Retrain the model{routing}."
        if bad and good and not any(rule.window and rule.window.model is None for rule in breached.values()):
            remedy = f"Take {phrases.version(bad[0].name)} out of service, or retrain it."
        steps.append(remedy if proved else f"Check the {suspects}.")
        if night.conformal.novel and (night.estimates.detection_rate or not proved):
            steps.append(night.detected())
    if rule.verdict == "breach":
        steps.append(_topics(night, manifest))
    waiting = [
        request for request in manifest.requests if request.status == "open" and request.night <= night.date
    ]
    sample = [request for request in waiting if request.purpose not in UNMEASURED]
    if len(sample) > 1:
        rows = phrases.plural(sum(request.rows - request.answered for request in sample), "row")
        first = min(sample, key=lambda request: request.sample)  # an alarm's sheet is the most urgent
        steps.append(
            f"Have the team label the sample's {len(sample)} open sheets ({rows}), {first.sheet} first."
        )
    elif sample:
        steps.append(_fill(sample[0]))
    for purpose in UNMEASURED:
        steps += map(_fill, [request for request in waiting if request.purpose == purpose][-1:])
    if held:
        steps.append(held)
    elif (
        night.verdict == "undecided"
        and not night.holds
        and all(request.purpose in UNMEASURED for request in waiting)
    ):
        steps.append("Only labels can settle this, and no audit is open.")
    return " ".join(steps) or "Nothing to do."


def hints_of(night: Record, manifest: Manifest) -> tuple[Hint, ...]:
    """The largest groups of unfamiliar rows, as the discovery request of this run of breaches found them."""
    start = manifest.breaches_since(night.date)
    sheets = [r for r in manifest.requests if r.purpose == "discovery" and start <= r.night <= night.date]
    return sheets[-1].hints if sheets else ()


def _topics(night: Record, manifest: Manifest) -> str:
    """It names classes and labels, and never quotes users' text, since notices repeat it."""
    window = night.rules["novel_mass"].window
    first = min(manifest.breaches_since(night.date), window.first if window else night.date)
    names = Counter(night.new_classes)
    for brief in manifest.briefs(first, night.date - dt.timedelta(1)):
        names.update(manifest.nights[brief.date].new_classes)
    # A name that was given only once may be a slip, or a row's text pasted in the wrong cell.
    if top := ", ".join(name[:_LONGEST_NAME] for name, n in names.most_common(_TOPICS_NAMED) if n > 1):
        return f"Top topics by labels: {top}. `cppol topics` gives shares, and `cppol gather` more examples."
    if hints := hints_of(night, manifest):
        classes = ", ".join(dict.fromkeys(hint.predicted for hint in hints))
        return f"The largest groups of unfamiliar rows are taken for {classes}. `cppol topics` shows them."
    return "`cppol topics` looks for groups of unfamiliar rows."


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
    aim = {
        "audit": "",
        "discovery": ", to name the new classes",
        "follow-up": ", which need another look",
        "gather": ", for examples of the new classes",
        "compare": ", to judge the candidate model",
    }
    rows = phrases.plural(request.rows, "row")
    return f"Have the team label {request.sheet} ({rows}{aim[request.purpose]}) and save it in labels/."
