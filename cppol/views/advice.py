"""What to do next. A record keeps the advice of its time, and gets it afresh whenever it is shown."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator

from cppol import phrases
from cppol.config import Config
from cppol.records.base import UNMEASURED
from cppol.records.ledger import Request
from cppol.records.manifest import Manifest
from cppol.records.night import Record, serving
from cppol.requests import budget
from cppol.verdict.settings import asking_key

_FEW_ANCHORS = 20  # with fewer, even 30% of plainly novel rows may raise no bound
_TOPICS_NAMED, _LONGEST_NAME = 3, 60
_STRAY = 0.2  # a name with under this share of the top one's labels is not worth retraining for
_VOUCH = "data.vouch"  # a reason names it when a check holds the verdict back
_AIMS = {
    "discovery": ", to name the new classes",
    "follow-up": ", for another look",
    "gather": ", for examples of the new classes",
    "compare": ", to judge the candidate model",
}


def after_failure(night: dt.date) -> str:
    return f"Mend the cause, test it with `cppol check DIR --date {night}`, and run {_run(night)}."


def when_outdated(night: dt.date) -> str:
    return f"Run `cppol labels DIR` to judge it again. If it stays so, {_run(night)} must read its input."


def advised(night: Record, manifest: Manifest, config: Config) -> Record:
    first, *later = actions(night, manifest, config)
    return night.but(next_action=first, later_actions=later)


def actions(night: Record, manifest: Manifest, config: Config) -> list[str]:
    """The most urgent first. The first always names a command."""
    waiting = [r for r in manifest.requests if r.status == "open" and r.night <= night.date]
    found = [
        # Whoever has opened these is retraining already.
        *(_fill(request) for purpose in ("compare", "gather") for request in _last(waiting, purpose)),
        *_remedies(night, manifest),
        *_about_the_input(night),
        *_for_labels(night, waiting, manifest, config),
        *map(_fill, _last(waiting, "discovery")),
        *_about_the_scores(night, manifest),
    ]
    return found or ["Nothing to do before the next night's `cppol run DIR`."]


def _remedies(night: Record, manifest: Manifest) -> Iterator[str]:
    """For the breaches that labels have proved."""
    proved = {name: rule for name, rule in night.rules.items() if rule.verdict == "breach" and not rule.alarm}
    if proved.pop("unclear", None):
        yield (
            "Look at the rows that nobody can answer, in the sheets that `cppol requests DIR` lists: "
            "data.show may lack what the team needs."
        )
    if not proved:
        return
    bad = [one for one in serving(night.models) if one.breaches]
    of_all_rows = any(rule.window and rule.window.model is None for rule in proved.values())
    if 0 < len(bad) < len(serving(night.models)) and not of_all_rows:
        yield (
            f"Take {phrases.version(bad[0].name)} out of service, or retrain it. "
            "`cppol summary DIR --table models` has its figures."
        )
    elif "novel_mass" not in proved:
        yield "Retrain the model. `cppol summary DIR --table classes` shows where it errs."
    elif names := _top_topics(night, manifest):
        yield f"Retrain the model on the new topics, such as {names}. `cppol gather DIR` asks for examples."
    else:
        yield f"Retrain the model on what is new. {_where_to_look(night, manifest)}"
    if "novel_mass" in proved and _routing_helps(night):
        yield "Until then, route the NOVEL rows elsewhere. Most are novel, and most novel rows are in them."


def _about_the_input(night: Record) -> Iterator[str]:
    if night.holds:
        yield f"See that the night's input is whole, as the reason says, and run {_run(night.date)}."
    if not all(check.passed or check.vouched for check in night.checks):
        yield f"Look into the failed data check, with `cppol check DIR --date {night.date}`."
    bounds, rule = night.novel_mass.label_free, night.rules["novel_mass"]
    unlike = min(bounds.exact, bounds.mix_robust) > rule.limit and not night.accepted_labels
    if unlike and rule.verdict == "ok":
        yield "Scores and labels disagree: add fresh anchors, chosen as declared, before `cppol run DIR`."


def _for_labels(night: Record, waiting: list[Request], manifest: Manifest, config: Config) -> Iterator[str]:
    stored = manifest.nights[night.date].asked
    asked = stored if stored.key == asking_key(manifest, config, night.date) else None
    if asked and asked.pace:
        yield f"{asked.pace} Then run `cppol labels DIR`."
    sheets = [request for request in waiting if request.purpose not in UNMEASURED]
    if sheets:
        first, *rest = sorted(sheets, key=lambda request: not request.is_alarm)
        yield _fill(first)
        if rest:
            rows = phrases.plural(sum(request.left for request in rest), "row")
            yield f"`cppol requests DIR` lists {phrases.plural(len(rest), 'more open sheet')}, with {rows}."
    is_proved = night.verdict != "undecided" and not all(
        rule.alarm for rule in night.rules.values() if rule.verdict == night.verdict
    )
    lacks_a_sheet, no_budget = not (is_proved or sheets or night.holds), budget.why_none(config.labeling)
    held = asked.held if asked else ""
    if lacks_a_sheet and not budget.left(manifest.requests, max(manifest.nights), config.labeling):
        held = held or f"No audit is open: {no_budget}."
    if lacks_a_sheet and not (asked or held):  # before the check: the sheet's answers may lift it
        yield f"Only labels can settle this. Run {_run(night.date)}, which asks for them."
    if night.verdict != "ok" and not night.holds and _VOUCH in night.reason:
        yield "Look into the check that the reason names, and run `cppol labels DIR`."
    if no_budget in held:
        yield f"{held} Raise labeling.monthly_budget, and run {_run(night.date)}."
    elif held:
        yield f"{held} A later night's `cppol run DIR` asks again."
    elif lacks_a_sheet and asked:
        yield "Only more labels can settle this. The next night's `cppol run DIR` asks for them."


def _about_the_scores(night: Record, manifest: Manifest) -> Iterator[str]:
    rule = night.rules["novel_mass"]
    if rule.verdict == "breach" and rule.alarm:
        suspects = "NOVEL rows" if night.conformal.novel else "rows with the highest scores"
        yield f"Check the {suspects}. {_where_to_look(night, manifest)}"
    if night.rows.calibration < _FEW_ANCHORS and night.verdict != "ok":
        yield f"Add anchors that this model scored, and run {_run(night.date)}."


def _top_topics(night: Record, manifest: Manifest) -> str:
    """It names classes and labels, and never quotes users' text, since notices repeat it."""
    window = night.rules["novel_mass"].window
    first = min(manifest.breaches_since(night.date), window.first if window else night.date)
    names = Counter(night.new_classes)
    for earlier in manifest.between(first, night.date - dt.timedelta(1)):
        names.update(earlier.new_classes)
    # A name that was given only once may be a slip, or a row's text pasted in the wrong cell.
    least = max(2, max(names.values(), default=0) * _STRAY)
    top = (name for name, count in names.most_common(_TOPICS_NAMED) if count >= least)
    return ", ".join(name[:_LONGEST_NAME] for name in top)


def _where_to_look(night: Record, manifest: Manifest) -> str:
    if hints := manifest.hints(night.date):
        classes = ", ".join(dict.fromkeys(hint.predicted for hint in hints))
        return f"The largest groups of unfamiliar rows are taken for {classes}: see `cppol topics DIR`."
    return "`cppol topics DIR` looks for groups of unfamiliar rows."


def _routing_helps(night: Record) -> bool:
    """Whether the NOVEL rows hold most of the novel rows, and most of them are novel."""
    rate, sets = night.estimates.detection_rate, night.conformal
    if rate is None:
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


def _last(waiting: list[Request], purpose: str) -> list[Request]:
    return [request for request in waiting if request.purpose == purpose][-1:]


def _fill(request: Request) -> str:
    rows = phrases.plural(request.left, "row") + (" left" if request.left < request.rows else "")
    return (
        f"Have the team label {request.sheet} ({rows}{_AIMS.get(request.purpose, '')}) and save it in "
        "labels/. Then run `cppol labels DIR`."
    )


def _run(night: dt.date) -> str:
    return f"`cppol run DIR --date {night}`"
