"""The table in docs/reference/verdicts.md: a rule takes the first case that fits; the worst one decides."""

import datetime as dt
from collections.abc import Mapping, Sequence

from cppol import phrases
from cppol.config import Config
from cppol.evidence.windows import RuleEvidence
from cppol.records.base import RuleName, Verdict
from cppol.records.history import Brief
from cppol.records.labelers import LIST_CHECK
from cppol.records.night import Measures, Record, Rule, Window
from cppol.records.rules import RULES, limits
from cppol.verdict import alarms
from cppol.verdict.breaches import Breaches
from cppol.verdict.sides import ENOUGH_ROWS
from cppol.verdict.withdrawals import Withdrawal, withdrawn

_ONLY_CHOOSES = (
    "Labels do not refute that, since no answer has ever named a new class. See that the team can; or, if it "
    f'can, add "{LIST_CHECK}" to data.vouch.'
)
_RISEN = "The judge's share of suspects has risen from {}, and that judge has not seen it fall back."
_UNPOLLED = "The judge's polls broke off on {}, so no earlier ok carries. That night's labels can settle it."
_WORST_FIRST: tuple[Verdict, ...] = ("breach", "undecided", "ok")
_VERSIONS_NAMED = 2


def judge(
    night: Measures,
    evidence: Mapping[RuleName, RuleEvidence],
    earlier: Sequence[Brief],
    holds: Sequence[str],
    config: Config,
) -> Record:
    """The night's record, as yet with no revision, requests or advice. `holds` keep it from being ok."""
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
        holds=tuple(holds),
    )
    briefs = [*earlier, Brief.of(draft)]
    novelty = evidence["novel_mass"]
    refuting = () if novelty.only_chooses else novelty.windows
    if unclear := evidence.get("unclear"):  # such rows may be the novel ones that the scores show
        most = {(one.first, one.last): one.upper for one in unclear.windows}
        refuting = [one.but(upper=one.upper + most.get((one.first, one.last), 1)) for one in refuting]
    draft = draft.but(scores_refuted_on=alarms.refuted_on(refuting, briefs, night.date, config))
    if novelty.only_chooses:
        draft = draft.but(judge_rose_from=alarms.judge_rose_from(briefs, config.policy.rise_margin))
    cases = {
        name: _Case(name, limit, draft, evidence[name], briefs, config)
        for name, limit in limits(config.policy).items()
    }
    rules = {name: case.rule() for name, case in cases.items()}
    models = [
        line.but(
            breaches={
                name: one for name, case in cases.items() if (one := case.breaches.of_versions.get(line.key))
            }
        )
        for line in night.models
    ]
    verdict = min((rule.verdict for rule in rules.values()), key=_WORST_FIRST.index)
    deciding = [rule for rule in rules.values() if rule.verdict == verdict]
    reasons = [rule.reason for rule in deciding]
    if holds and verdict == "undecided":  # each rule that would be ok gives them as its reason
        reasons.insert(0, " ".join(holds))
    if any(found.windows for found in evidence.values()):
        reasons.append(novelty.errors)
    reasons += [novelty.note, *(() if verdict == "ok" else novelty.amiss)]
    if verdict == "breach":
        reasons += holds
    reason = " ".join(dict.fromkeys(filter(None, reasons)))
    return draft.but(
        verdict=verdict,
        reason=reason,
        carried_from=_carried_from(verdict, deciding),
        rules=rules,
        models=models,
    )


def _carried_from(verdict: Verdict, deciding: Sequence[Rule]) -> dt.date | None:
    """An ok needs all its rules, so one carried rule makes it carried. A breach needs only one."""
    dates = [rule.carried_from for rule in deciding if rule.carried_from]
    return min(dates) if dates and (verdict == "ok" or len(dates) == len(deciding)) else None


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
        self.breaches = Breaches(name, limit, evidence)
        self._bounds = night.novel_mass.label_free
        self._bound: float = getattr(self._bounds, night.label_free_method) or 0.0
        self._scores_high = name == "novel_mass" and self._bound > limit

    def rule(self) -> Rule:
        hardest_to_clear = max(self.breaches.of_all_rows, key=lambda window: window.mean_night, default=None)
        return self._decided().but(uncleared=hardest_to_clear)

    def _decided(self) -> Rule:
        oks, breaches = self.breaches.oks, self.breaches.of_all_rows
        pool, worst = self._night.rows.pool, self.breaches.worst_version(self._night.models)
        if standing := self.breaches.standing(pool):
            rule, several = self._proved(standing), len(self._night.models) > 1
            return rule.but(reason=f"{rule.reason} {self._says(worst)}.") if worst and several else rule
        if worst:
            return self._proved(worst).but(nearest=self._narrowest())
        if small := list(self.breaches.of_versions.values()):  # as of a canary that has been promoted
            reason = f"{self._says(small[0])}. That is a breach, of too few rows to speak for this night."
            return self._no_verdict(reason, alarm=True)
        withdrawals = withdrawn(oks, self._name, self._evidence.answers, self._briefs, self._config)
        for window in (ok for ok in oks if all(ok.last >= breach.last for breach in breaches)):
            if window.rows >= ENOUGH_ROWS * pool and all(one.is_ended_by(window) for one in withdrawals):
                if self._cannot_refute_scores() and (by_scores := self._by_scores()):
                    return by_scores
                if held := " ".join(self._holds(window)):
                    return self._no_verdict(held, nearest=window)
                return self._proved(window)
        return self._by_scores() or self._undecided(withdrawals, suspect=bool(breaches))

    def _holds(self, ok: Window) -> Sequence[str]:
        """Why this ok does not speak for the night. They raise no alarm, since that would not lift them."""
        if self._cannot_refute_scores():
            return [f"{self._unlike()}.", _ONLY_CHOOSES]
        if self._name == "novel_mass" and (before := self._night.judge_rose_from):
            return [_RISEN.format(phrases.percent(before.share)), _ONLY_CHOOSES]
        if self._config.judge and (date := alarms.unpolled(ok, self._briefs)):
            return [*self._night.holds, _UNPOLLED.format(date)]
        waiting = [why for key, why in self._evidence.waiting.items() if key != ok.version]
        return self._night.holds or waiting[:_VERSIONS_NAMED]

    def _by_scores(self) -> Rule | None:
        if not self._scores_high or self._why_scores_prove_nothing():
            return None
        share = phrases.at_least(min(self._bound, self._bounds.mix_robust))
        reason = (
            f"At least {share} of the pool is unlike the anchors, above the {phrases.limit(self._limit)} "
            "limit: novel classes, or drift within known classes."
        )
        reason += f" {_ONLY_CHOOSES}" if self.breaches.oks and self._evidence.only_chooses else ""
        return Rule(verdict="breach", limit=self._limit, basis="label-free", reason=reason, alarm=True)

    def _cannot_refute_scores(self) -> bool:
        """A team that can only choose from the list cannot tell drift from novelty."""
        unlike = self._scores_high and self._bounds.mix_robust > self._limit
        return unlike and self._evidence.only_chooses and not self._night.accepted_labels

    def _narrowest(self) -> Window | None:
        return min(self._evidence.windows, key=lambda window: window.upper - window.lower, default=None)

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
        verdict, alone = self.breaches.side(window), window.first == self._night.date
        sides = ("within", "above") if self._kind.ceiling else ("above", "below")
        where = sides[0] if verdict == "ok" else sides[1]
        reason = f"{self._says(window)}. That is {where} {self._the_limit()}."
        if verdict == "breach" and window.last < self._night.date:
            reason += " No later labels have cleared it."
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

    def _no_verdict(self, reason: str, nearest: Window | None = None, alarm: bool = False) -> Rule:
        rule = Rule(verdict="undecided", limit=self._limit, basis="none", reason=reason)
        return rule.but(nearest=nearest, alarm=alarm)

    def _undecided(self, withdrawals: Sequence[Withdrawal], suspect: bool) -> Rule:
        """`suspect`: a window is a breach that is too small to speak for this night, or of other versions."""
        best = self._narrowest()
        if withdrawals:
            window, why, _ = withdrawals[0]
            reasons = [f"The ok for {phrases.dates(window.first, window.last)} is withdrawn: {why}."]
        elif best and self.breaches.side(best) == "undecided":
            reasons = [
                f"{self._says(best)}. That is on both sides of {self._the_limit()}.",
                self._evidence.obstacle,
            ]
        elif best and best.superseded and self.breaches.side(best) == "breach":
            reasons = [
                f"{self._says(best)}. Other versions serve now, and only their own labels can clear that."
            ]
        elif best:
            reasons = [
                f"{self._says(best)}. Its {phrases.plural(best.rows, 'row')} cannot speak for this night."
            ]
        else:
            goal = f"{'at most' if self._kind.ceiling else 'at least'} {phrases.limit(self._limit)}"
            reasons = [
                f"Only labels of sampled traffic can show that the {self._kind.title} is {goal}, "
                "and there are no recent ones."
            ]
        reasons += list(self._evidence.waiting.values())[:_VERSIONS_NAMED] if self._night.models[1:] else []
        if self._name == "novel_mass" and not self._night.rows.calibration:
            reasons.append("This model has no anchors of known classes yet, so the scores show nothing.")
        if self._scores_high:
            reasons.append(f"{self._unlike()}, but {self._why_scores_prove_nothing()}.")
        labels_high = (
            best
            and alarms.is_telling(best.labels, self._kind.bad(self._limit))
            and not self._kind.within(best.estimate, self._limit)
        )
        scores_high = self._scores_high and not self._night.scores_refuted_on
        alarm = bool(withdrawals or suspect or labels_high or scores_high)
        return self._no_verdict(" ".join(filter(None, reasons)), None if withdrawals else best, alarm)

    def _says(self, window: Window) -> str:
        when = f"{'On' if window.first == window.last else 'From'} {phrases.dates(window.first, window.last)}"
        when += (
            f", but for {phrases.plural(window.left_out, 'night')} missing or not whole"
            if window.left_out and window.model is None
            else ""
        )
        share = phrases.span(window.lower, window.upper)
        whose = "traffic" if window.model is None else f"the traffic of {phrases.version(window.model)}"
        claim = self._kind.claim
        if window.read_for is not None:
            claim += f" to {phrases.version(window.read_for)}, which serves now"
        return f"{when}, {share} of {whose} {claim} ({phrases.plural(window.labels, 'label')})"

    def _unlike(self) -> str:
        return f"At least {phrases.at_least(self._bound)} of the pool is unlike the anchors"

    def _the_limit(self) -> str:
        return f"the {phrases.limit(self._limit)} {'limit' if self._kind.ceiling else 'minimum'}"
