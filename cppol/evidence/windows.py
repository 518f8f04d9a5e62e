"""Windows: runs of recent nights, and what their one sample proves about each rule."""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cppol.config import Config, Labeling
from cppol.errors import DamagedStoreError
from cppol.evidence import labelers
from cppol.evidence.intervals import Share, window_share, window_wealth
from cppol.evidence.night import StoredNight
from cppol.evidence.outlook import Outlook, once_asked_again, outlook
from cppol.evidence.quantities import against
from cppol.evidence.sample import Sample
from cppol.quality.trust import PREDICTION_CHECK, are_predictions
from cppol.records.base import RuleName
from cppol.records.estimates import Estimate
from cppol.records.history import Figure
from cppol.records.night import Measures, Window
from cppol.records.request_body import Aim
from cppol.records.rules import RULES, limits
from cppol.scan.whole import is_current
from cppol.stats.results import Floats
from cppol.store.store import Store

_PREDICTIONS = (
    "The recent anchors' labels always equal the model's prediction, so they do not count. If they are true "
    f'labels, add "{PREDICTION_CHECK}" to data.vouch.'
)
_AIM_DAYS = 28  # an older aim is forgotten


@dataclass(frozen=True, eq=False)
class Answers:
    """What came back for one night. It guides alarms, and proves nothing.

    A row is *flagged* if it counts against the rule or is a gap, since a team may write `?` on novel rows.
    """

    night: dt.date
    pool: int
    favoured: Floats  # for each row that came back: 1 if it had the second clock
    mass: Floats
    flagged_at_first: Floats
    flagged: Floats  # after any further opinions


@dataclass(frozen=True)
class RuleEvidence:
    windows: Sequence[Window] = ()  # newest first; of those that end on one night, the shortest first
    answers: Sequence[Answers] = ()  # oldest first
    note: str = ""  # why some labels do not count
    obstacle: str = ""  # why the budget cannot settle the rule
    amiss: Sequence[str] = ()  # with the team's answers
    errors: str = ""  # of the team, that the windows allow for
    only_chooses: bool = False  # no answer has ever called a row novel


class Recent:
    """The nights whose labels a night's verdict may rest on, oldest first and ending with that night.

    They are of one model. One that is not current, or whose files in the store are gone, is left out.
    """

    def __init__(self, store: Store, config: Config, date: dt.date) -> None:
        self._store, self._config, nights = store, config, [StoredNight.of(store, config, date)]
        earlier = store.manifest.between(config.policy.first_night(date), date - dt.timedelta(1))
        for stored in reversed(earlier):
            if stored.brief.model.key != nights[-1].scan.model.key:
                break
            with suppress(DamagedStoreError):
                if is_current(store, config, stored.brief.date):
                    night = StoredNight.of(store, config, stored.brief.date)
                    night.check_readable()
                    nights.insert(0, night)
        self.nights = believed(nights, config)
        self.tonight, self._anchors_are_predictions = self.nights[-1], self.nights != nights
        self.team = labelers.track_record(store, self.tonight)
        self._allowing = self.team.allowed_for(config)

    @property
    def errors(self) -> Labeling:
        """The team's settings, with its measured misses."""
        return self._allowing.labeling

    @property
    def week(self) -> list[StoredNight]:
        """Those of the last `policy.window_days` days."""
        days = self._config.policy.window_days
        return [night for night in self.nights if (self.tonight.date - night.date).days < days]

    def uses_anchors(self, rule: RuleName) -> bool:
        """Anchors set their own night's thresholds, so they say nothing fair about its sets."""
        return not RULES[rule].uses_sets

    def samples(self, nights: Sequence[StoredNight], rule: RuleName) -> list[Sample]:
        return [night.sample(self.uses_anchors(rule)) for night in nights]

    def window_to(self, last: dt.date, rule: RuleName) -> list[StoredNight]:
        """The longest window that ends on this night."""
        found: list[StoredNight] = []
        for night in reversed(self.nights):
            if 0 <= (last - night.date).days < self._config.policy.window_days:
                if not night.candidates or not self._has_tonights_sets(night, rule):
                    break
                # A row's outcome must not depend on the window's own sample.
                if RULES[rule].uses_sets and any(night.date <= later.calibrated_up_to for later in found):
                    break
                found.insert(0, night)
        return found

    def _has_tonights_sets(self, night: StoredNight, rule: RuleName) -> bool:
        return (
            not RULES[rule].uses_sets or night.scan.conformal.recipe() == self.tonight.scan.conformal.recipe()
        )

    def outlook(self, rule: RuleName) -> Outlook:
        """From the nights since the rule's last breach, which say little about healthy traffic."""
        nights = [night for night in self.nights if self._has_tonights_sets(night, rule)]
        verdicts = (self._store.manifest.nights[night.date].brief.verdicts.get(rule) for night in nights[:-1])
        since = max((at + 1 for at, verdict in enumerate(verdicts) if verdict == "breach"), default=0)
        samples, before = self.samples(nights[since:], rule), aim_before(self._store, nights[0], rule)
        return outlook(rule, self._allowing, samples, self.tonight.anchors, None if since else before)

    def wealth(self, nights: Sequence[StoredNight], rule: RuleName) -> float:
        """How near a window is likely to be to an ok after second opinions, as log wealth."""
        limit = RULES[rule].bad(limits(self._config.policy)[rule])
        limit *= 1 - self.errors.lasting_misses if RULES[rule].errs else 1
        likely = once_asked_again(rule, self.samples(self.nights, rule))
        return window_wealth(self.samples(nights, rule), likely, self._aim(nights, rule), limit)

    def evidence(self, rule: RuleName, tonight: Measures) -> RuleEvidence:
        nights = [night for night in self.nights if self._has_tonights_sets(night, rule)]
        first_end, windows = self._config.policy.first_end(self.tonight.date), []
        guessed = labelers.guessed(self.nights, self._config)
        for night in reversed([night for night in nights if night.date >= first_end]):
            longest = self.window_to(night.date, rule)
            if own := self._own(night, rule, tonight):
                windows.append(self._window([night], own, rule, guessed))
            if len(longest) > 1 and (pooled := self._pooled(longest, rule)):
                windows.append(self._window(longest, pooled, rule, guessed))
        samples = [night.own_draws or night.sample(self.uses_anchors(rule)) for night in nights]
        answers = [found for sample in samples if len((found := _answers(sample, rule)).mass)]
        # More labels would bring as many rows that nobody can answer.
        asks = self._config.labeling.monthly_budget and not labelers.unanswerable(self.nights, self._config)
        obstacle = self.outlook(rule).obstacle(self._config) if asks else ""
        return RuleEvidence(
            windows,
            answers,
            _PREDICTIONS if self._anchors_are_predictions else "",
            obstacle,
            list(labelers.obstacles(self.nights, self._config)) if rule == "novel_mass" else (),
            labelers.errors_in_words(self._config.labeling, self.errors),
            self.team.only_chooses(self._config),
        )

    def _window(
        self,
        nights: Sequence[StoredNight],
        found: Share | Figure | Estimate,
        rule: RuleName,
        guessed: set[StoredNight],
    ) -> Window:
        """It allows for the team's errors."""
        kind, errors = RULES[rule], self.errors
        least, most = sorted(map(kind.bad, kind.allowing_for_errors(found.lower, found.upper, errors)))
        if errors.false_novel_rate and errors.asks_again and kind.errs and not kind.uses_sets:
            alone = nights[0].by_itself() if len(nights) == 1 else None
            samples = [alone[0]] if alone else self.samples(nights, rule)
            level = alone[1] if alone else self._config.novel_mass.delta
            least = min(most, labelers.least_after_slips(samples, level, rule, errors))
        if guessed.intersection(nights):
            most = 1.0
        lower, upper = sorted((kind.bad(least), kind.bad(most)))
        first, last = nights[0].date, nights[-1].date
        return Window(
            first=first,
            last=last,
            rows=sum(night.scan.rows.pool for night in nights),
            labels=found.labels,
            estimate=min(max(found.estimate, lower), upper),
            lower=lower,
            upper=upper,
            left_out=(last - first).days + 1 - len(nights),
        )

    def _own(self, night: StoredNight, rule: RuleName, tonight: Measures) -> Share | Figure | Estimate | None:
        """The night's figure as it was measured, unless that may rest on anchors that no longer count."""
        if self._anchors_are_predictions:
            alone = night.by_itself()
            share = alone and window_share([alone[0]], against(rule), alone[1])
            return share and share.turned(RULES[rule].bad)
        if night is self.tonight:
            return tonight.labeled().get(rule)
        return self._store.manifest.nights[night.date].brief.labeled.get(rule)

    def _pooled(self, nights: Sequence[StoredNight], rule: RuleName) -> Share | None:
        def pooled() -> Share | None:
            share = window_share(
                samples, against(rule), self._config.novel_mass.delta, self._aim(nights, rule)
            )
            return share and share.turned(RULES[rule].bad)

        samples = self.samples(nights, rule)
        return self._store.remembered((rule, *samples), pooled)

    def _aim(self, nights: Sequence[StoredNight], rule: RuleName) -> Aim | None:
        return aim_before(self._store, nights[0], rule) if len(nights) > 1 else None


def aim_before(store: Store, night: StoredNight, rule: RuleName) -> Aim | None:
    """The newest stake and guess that were stored before this night, so its labels did not shape them."""
    for request in reversed(store.manifest.requests):
        if 0 < (night.date - request.night).days <= _AIM_DAYS and request.model == night.scan.model.key:
            with suppress(DamagedStoreError):
                if request.purpose == "audit" and (aim := store.body(request).bets.get(rule)):
                    return aim
    return None


def believed(nights: Sequence[StoredNight], config: Config) -> list[StoredNight]:
    """The nights, without their anchors if those together prove to be the model's predictions."""
    copied = _are_predictions(nights, config)
    return [night.without_anchors if copied else night for night in nights]


def _are_predictions(nights: Sequence[StoredNight], config: Config) -> bool:
    """Whether the anchors' labels just copy the model's predictions. One night may have too few to tell."""
    frames = [night.anchors_as_written for night in nights if len(night.fair_anchors)]
    if not frames or PREDICTION_CHECK in config.data.vouch:
        return False
    failed = any(PREDICTION_CHECK in night.doubts for night in nights)
    return failed or are_predictions(
        pd.concat([frame[["label", "predicted", "confidence"]] for frame in frames])
    )


def _answers(sample: Sample, rule: RuleName) -> Answers:
    rows, values = sample.rows, against(rule).values
    back = rows["opinions"] > 0
    first, now = (np.nan_to_num(values(one), nan=1)[back] for one in (sample.at_first(), sample))
    favoured = (rows["weight"][back] >= 2).astype(np.float64)
    return Answers(sample.date, sample.pool, favoured, rows["mass"][back], first, now)
