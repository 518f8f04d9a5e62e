"""The table in docs/reference/verdicts.md: a rule takes the first case that fits; the worst one decides."""

import datetime as dt
from collections.abc import Mapping, Sequence

from cppol import phrases
from cppol.config import Config
from cppol.records.base import RuleName, Verdict
from cppol.records.history import Brief
from cppol.records.night import Measures, Record, Rule, Window
from cppol.records.rules import RULES, limits
from cppol.verdict import alarms
from cppol.verdict.sides import side
from cppol.windows.evidence import RuleEvidence

_WORST_FIRST: tuple[Verdict, ...] = ("breach", "undecided", "ok")


def judge(
    night: Measures, evidence: Mapping[RuleName, RuleEvidence], earlier: Sequence[Brief], config: Config
) -> Record:
    """The night's record, as yet with no revision, requests or advice."""
    draft = Record(
        **{field: getattr(night, field) for field in Measures.model_fields},
        revision=0,
        verdict="undecided",
        reason="",
        carried_from=None,
        rules={},
        label_free_method=config.novel_mass.method,
        next_action="",
        requests=(),
    )
    briefs = [*(brief for brief in earlier if brief.model.key == night.model.key), Brief.of(draft)]
    draft = draft.but(
        scores_refuted_on=alarms.refuted_on(evidence["novel_mass"].windows, briefs, night.date, config)
    )
    rules = {
        name: _Case(name, limit, draft, evidence[name], briefs, config).rule()
        for name, limit in limits(config.policy).items()
    }
    verdict = min((rule.verdict for rule in rules.values()), key=_WORST_FIRST.index)
    deciding = [rule for rule in rules.values() if rule.verdict == verdict]
    reasons = [rule.reason for rule in deciding]
    if any(found.windows for found in evidence.values()):
        reasons += _declared_errors(config)
    reasons += filter(None, [evidence["novel_mass"].note])
    if night.rows.other_model:
        reasons.append(
            f"This leaves out {phrases.plural(night.rows.other_model, 'pool row')} that another model scored."
        )
    reason = " ".join(dict.fromkeys(reasons))
    return draft.but(
        verdict=verdict, reason=reason, carried_from=_carried_from(verdict, deciding), rules=rules
    )


def held_back(record: Record, holds: Sequence[str]) -> Record:
    """The record with no ok in it, and with these reasons. A breach stands."""
    why = " ".join(holds)
    undecided = {"verdict": "undecided", "basis": "none", "carried_from": None, "window": None, "reason": why}
    rules = {
        name: rule.but(**undecided) if rule.verdict == "ok" else rule for name, rule in record.rules.items()
    }
    if record.verdict == "ok":
        return record.but(verdict="undecided", carried_from=None, rules=rules, reason=why)
    return record.but(rules=rules, reason=record.reason if why in record.reason else f"{record.reason} {why}")


def _carried_from(verdict: Verdict, deciding: Sequence[Rule]) -> dt.date | None:
    """An ok needs all its rules, so one carried rule makes it carried. A breach needs only one."""
    dates = [rule.carried_from for rule in deciding if rule.carried_from]
    return min(dates) if dates and (verdict == "ok" or len(dates) == len(deciding)) else None


def _declared_errors(config: Config) -> list[str]:
    missed, false = config.labeling.miss_rate, config.labeling.false_novel_rate
    sentence = (
        f"This allows for labelers who miss {phrases.limit(missed)} of novel rows, and call "
        f"{phrases.limit(false)} of known rows novel."
    )
    return [sentence] if missed or false else []


class _Case:
    """One rule on one night."""

    def __init__(
        self,
        name: RuleName,
        limit: float,
        night: Record,
        evidence: RuleEvidence,
        briefs: Sequence[Brief],
        config: Config,
    ) -> None:
        self._name, self._limit, self._kind = name, limit, RULES[name]
        self._night, self._evidence, self._briefs, self._config = night, evidence, briefs, config
        self._bounds = night.novel_mass.label_free
        self._bound: float = getattr(self._bounds, night.label_free_method) or 0.0
        self._scores_high = name == "novel_mass" and self._bound > limit

    def rule(self) -> Rule:
        windows = self._evidence.windows
        own = next((window for window in windows if window.first == self._night.date), None)
        if own and self._side(own) != "undecided":
            return self._proved(own)

        oks, breaches = ([w for w in windows if self._side(w) == verdict] for verdict in ("ok", "breach"))
        withdrawn, since = "", dt.date.min
        for window in oks:
            # Once an ok is withdrawn, only one from a later start can stand: an audit of the alarm's night.
            if window.first > since and not _replaced(window, breaches):
                if not (why := self._why_withdrawn(window)):
                    return self._proved(window)
                dates, since = phrases.dates(window.first, window.last), window.first
                withdrawn = withdrawn or f"The ok for {dates} is withdrawn: {why}."

        # Tonight's own labels, if they are many, end an older breach that they disagree with.
        calm = own and alarms.is_telling(own.labels, self._kind.bad(self._limit)) and self._looks_ok(own)
        breach = next((window for window in breaches if not _replaced(window, oks) and not calm), None)
        if breach and breach.last == self._night.date:
            return self._proved(breach)
        if self._scores_high and not self._why_scores_prove_nothing():
            share = phrases.at_least(min(self._bound, self._bounds.mix_robust))
            reason = (
                f"At least {share} of the pool is unlike the anchors, above the {phrases.limit(self._limit)} "
                "limit: novel classes, or drift within known classes."
            )
            reason += f" {self._says(breach)}." if breach else ""
            return Rule(
                verdict="breach", limit=self._limit, basis="label-free", reason=reason, alarm=not breach
            )
        return self._proved(breach) if breach else self._undecided(withdrawn)

    def _why_withdrawn(self, window: Window) -> str:
        if count := alarms.contrary(self._evidence.counts, window, self._kind.bad(self._limit)):
            share = phrases.percent(self._kind.bad(count.bad / count.labels))
            return (
                f"{phrases.plural(count.labels, 'label')} since {phrases.dates(count.night, count.night)} "
                f"suggest that {share} of traffic {self._kind.claim}"
            )
        inside = alarms.nights_of(window, self._briefs)
        policy = self._config.policy
        labeled = (
            min(window.upper, window.estimate + policy.rise_margin)
            if self._name == "novel_mass"
            else policy.max_novel_mass
        )
        if method := alarms.risen(self._bounds, inside, labeled, self._config):
            share = phrases.at_least(getattr(self._bounds, method))
            return f"the share of rows that are unlike the anchors has risen to at least {share}"
        return ""

    def _why_scores_prove_nothing(self) -> str:
        if self._night.accepted_labels:
            return "rows with accepted labels count in that"
        if refuted := self._night.scores_refuted_on:
            return f"labels up to {phrases.dates(refuted, refuted)} showed that this can be drift"
        if "scores" in self._night.doubted:
            return "the anchors' scores failed a data check"
        if self._night.novel_mass.drift.drifted:
            return "the newest anchors score higher too, so known classes may have drifted"
        if self._bounds.mix_robust <= self._limit:
            return "a change in the mix of known classes could explain that"
        return ""

    def _proved(self, window: Window) -> Rule:
        verdict, alone = self._side(window), window.first == self._night.date
        where = (
            ("within" if self._kind.ceiling else "above")
            if verdict == "ok"
            else "above"
            if self._kind.ceiling
            else "below"
        )
        reason = f"{self._says(window)}. That is {where} {self._the_limit()}."
        if verdict == "ok" and self._scores_high:
            cause = (
                "accepted labels or drift" if self._night.accepted_labels else "drift: the anchors look stale"
            )
            reason += f" {self._unlike()}, which is {cause}."
        return Rule(
            verdict=verdict,
            limit=self._limit,
            basis="labels" if alone else "carried",
            carried_from=None if alone else window.last,
            reason=reason,
            window=window,
        )

    def _undecided(self, withdrawn: str) -> Rule:
        best = min(self._evidence.windows, key=lambda window: window.upper - window.lower, default=None)
        reasons = [withdrawn] if withdrawn else []
        if best and not withdrawn:
            straddles = self._side(best) == "undecided"
            reasons.append(
                f"{self._says(best)}. "
                + (
                    f"That is on both sides of {self._the_limit()}."
                    if straddles
                    else "Newer labels disagree."
                )
            )
        elif not withdrawn:
            goal = f"{'at most' if self._kind.ceiling else 'at least'} {phrases.limit(self._limit)}"
            reasons.append(
                f"Only labels of sampled traffic can show that the {self._kind.title} is {goal}, "
                "and there are no recent ones."
            )
        if self._name == "novel_mass" and not self._night.rows.calibration:
            reasons.append("This model has no anchors of known classes yet, so the scores show nothing.")
        if self._scores_high:
            reasons.append(f"{self._unlike()}, but {self._why_scores_prove_nothing()}.")
        bad_limit = self._kind.bad(self._limit)
        labels_high = best and alarms.is_telling(best.labels, bad_limit) and not self._looks_ok(best)
        before = self._briefs[-2].windows.get(self._name) if len(self._briefs) > 1 else None
        if lapsed := before is not None and self._side(before) == "breach":
            reasons.append("The last breach is too old to stand, but no window has cleared it.")
        alarm = bool(
            withdrawn or lapsed or labels_high or (self._scores_high and not self._night.scores_refuted_on)
        )
        return Rule(
            verdict="undecided", limit=self._limit, basis="none", reason=" ".join(reasons), alarm=alarm
        )

    def _says(self, window: Window) -> str:
        when = f"{'On' if window.first == window.last else 'From'} {phrases.dates(window.first, window.last)}"
        when += (
            f", but for {phrases.plural(window.left_out, 'night')} with no record" if window.left_out else ""
        )
        share = phrases.span(window.lower, window.upper)
        return f"{when}, {share} of traffic {self._kind.claim} ({phrases.plural(window.labels, 'label')})"

    def _unlike(self) -> str:
        return f"At least {phrases.at_least(self._bound)} of the pool is unlike the anchors"

    def _the_limit(self) -> str:
        return f"the {phrases.limit(self._limit)} {'limit' if self._kind.ceiling else 'minimum'}"

    def _side(self, window: Window) -> Verdict:
        return side(self._name, window, self._limit)

    def _looks_ok(self, window: Window) -> bool:
        return self._kind.within(window.estimate, self._limit)


def _replaced(window: Window, opposed: Sequence[Window]) -> bool:
    """Whether a window with the other verdict starts and ends no earlier."""
    return any(other.first >= window.first and other.last >= window.last for other in opposed)
