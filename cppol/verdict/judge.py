"""The verdict table: each rule takes the first row that fits, and the night takes its worst rule."""

import datetime as dt
from collections.abc import Sequence

from cppol import phrases
from cppol.config import Config
from cppol.records.base import RuleName, Verdict
from cppol.records.estimates import Estimate
from cppol.records.history import Brief, Figure
from cppol.records.night import Measures, Record, Rule
from cppol.records.rules import RULES, limits
from cppol.verdict import evidence

_WORST_FIRST: tuple[Verdict, ...] = ("breach", "undecided", "ok")


def judge(night: Measures, earlier: Sequence[Brief], config: Config) -> Record:
    """The night's record, as yet with no revision, requests or advice."""
    rules = {
        name: _rule(name, limit, night, earlier, config) for name, limit in limits(config.policy).items()
    }
    verdict = min((rule.verdict for rule in rules.values()), key=_WORST_FIRST.index)
    deciding = [rule for rule in rules.values() if rule.verdict == verdict]
    reasons = [rule.reason for rule in deciding]
    if night.rows.other_model:
        left_out = phrases.plural(night.rows.other_model, "pool row")
        reasons.append(f"This leaves out {left_out} that another model scored.")
    return Record(
        **{field: getattr(night, field) for field in Measures.model_fields},
        revision=0,
        verdict=verdict,
        reason=" ".join(reasons),
        carried_from=_carried_from(verdict, deciding),
        rules=rules,
        label_free_method=config.novel_mass.method,
        next_action="",
        requests=(),
    )


def _carried_from(verdict: Verdict, deciding: Sequence[Rule]) -> dt.date | None:
    """An ok needs all its rules, so one carried rule makes it carried. A breach needs only one."""
    dates = [rule.carried_from for rule in deciding if rule.carried_from]
    return min(dates) if dates and (verdict == "ok" or len(dates) == len(deciding)) else None


def _rule(name: RuleName, limit: float, night: Measures, earlier: Sequence[Brief], config: Config) -> Rule:
    own = night.labeled().get(name)
    bounds, method = night.novel_mass.label_free, config.novel_mass.method
    bound = getattr(bounds, method) or 0.0
    alarmed = name == "novel_mass" and bound > limit
    stale = f" Scores alone suggest at least {phrases.at_least(bound)}, so the anchors look stale." * alarmed

    if own and (verdict := evidence.side(name, own, limit)) != "undecided":
        reason = f"Tonight's {_labels_say(name, own, limit)}."
        return Rule(verdict=verdict, limit=limit, basis="labels", reason=reason + stale * (verdict == "ok"))
    if not night.rows.calibration:
        # Without anchors no bound can rise, so nothing may be carried either.
        reason = f"This model has no anchors of known classes yet, so its {RULES[name].title} is unknown."
        return Rule(verdict="undecided", limit=limit, basis="none", reason=reason)

    current = evidence.current_labels(name, night, earlier, config.policy)
    proved = evidence.side(name, current.labeled[name], limit) if current else "undecided"
    rise = evidence.risen(bounds, current, config) if current else None
    watched = night.rows.calibration >= evidence.LEAST_TO_CARRY
    if (
        current
        and proved == "ok"
        and watched
        and not rise
        and (not own or RULES[name].within(own.estimate, limit))
    ):
        return _carried("ok", name, current, limit, stale)
    if (
        alarmed
        and bounds.mix_robust > limit
        and not night.novel_mass.drift.drifted
        and "scores" not in night.doubted
    ):
        reason = (
            f"At least {phrases.at_least(min(bound, bounds.mix_robust))} of the pool is unlike the anchors, "
            f"above the {phrases.limit(limit)} limit: novel classes, or drift within known classes."
        )
        return Rule(verdict="breach", limit=limit, basis="label-free", reason=reason)
    if current and proved == "breach" and (not own or not RULES[name].within(own.estimate, limit)):
        return _carried("breach", name, current, limit)

    reasons = [f"Tonight's {_labels_say(name, own, limit)}." if own else _no_labels(name, limit)]
    if current and proved == "ok" and rise:
        reasons.append(
            f"The labels of {current.date} no longer count, because the {rise.replace('_', '-')} bound "
            f"on the novel mass has risen to {phrases.at_least(getattr(bounds, rise))}."
        )
    if proved == "ok" and not watched:
        reasons.append(
            f"An ok is carried only with {evidence.LEAST_TO_CARRY} anchors or more, enough to see a rise."
        )
    if alarmed:
        cause = (
            "the newest anchors score higher too, so known classes may have drifted"
            if night.novel_mass.drift.drifted
            else "a change in the mix of known classes could explain that"
        )
        reasons.append(f"Scores alone suggest at least {phrases.at_least(bound)}, but {cause}.")
    return Rule(verdict="undecided", limit=limit, basis="none", reason=" ".join(reasons))


def _carried(verdict: Verdict, name: RuleName, current: Brief, limit: float, remark: str = "") -> Rule:
    reason = (
        f"Carried from {current.date}, when {_labels_say(name, current.labeled[name], limit)}. "
        f"That proves nothing about tonight.{remark}"
    )
    return Rule(verdict=verdict, limit=limit, basis="carried", carried_from=current.date, reason=reason)


def _labels_say(name: RuleName, interval: Estimate | Figure, limit: float) -> str:
    ceiling = RULES[name].ceiling
    where = {"ok": "within" if ceiling else "above", "breach": "above" if ceiling else "below"}.get(
        evidence.side(name, interval, limit), "on both sides of"
    )
    return (
        f"{phrases.plural(interval.labels, 'label')} put the {RULES[name].title} at "
        f"{phrases.span(interval.lower, interval.upper)}, {where} the {phrases.limit(limit)} "
        f"{'limit' if ceiling else 'minimum'}"
    )


def _no_labels(name: RuleName, limit: float) -> str:
    goal = f"{'at most' if RULES[name].ceiling else 'at least'} {phrases.limit(limit)}"
    title = RULES[name].title
    return f"Only labels of sampled traffic can show that the {title} is {goal}, and tonight has none."
