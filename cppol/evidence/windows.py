"""Windows: runs of recent nights, and what their one sample proves about each rule."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from cppol.config import Config, Labeling
from cppol.errors import DamagedStoreError
from cppol.evidence import labelers
from cppol.evidence.intervals import Share, window_share, window_wealth
from cppol.evidence.night import StoredNight
from cppol.evidence.outlook import Outlook, once_asked_again, outlook
from cppol.evidence.quantities import against
from cppol.evidence.releases import Change
from cppol.evidence.sample import Sample
from cppol.quality.trust import PREDICTION_CHECK, are_predictions
from cppol.records.base import RuleName
from cppol.records.estimates import Estimate
from cppol.records.history import Figure
from cppol.records.night import Measures, Window
from cppol.records.request_body import Aim
from cppol.records.rules import RULES, limits
from cppol.records.scan import VersionScan
from cppol.scan.whole import is_current
from cppol.stats.results import Floats
from cppol.store.store import Store

Found = Share | Figure | Estimate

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
    of_versions: Sequence[Window] = ()  # of one version's rows each, in the same order for each version
    waiting: Mapping[str, str] = field(default_factory=dict)  # by version: why it holds an ok back
    stood: Sequence[Window] = ()  # behind the verdicts of earlier nights


class Recent:
    """The nights whose labels a night's verdict may rest on, oldest first and ending with that night.

    They may be of any versions. One that is not current, or whose files in the store are gone, is left out.
    """

    def __init__(self, store: Store, config: Config, date: dt.date) -> None:
        self._store, self._config, nights = store, config, [StoredNight.of(store, config, date)]
        earlier = store.manifest.between(config.policy.first_night(date), date - dt.timedelta(1))
        for stored in reversed(earlier):
            with suppress(DamagedStoreError):
                if is_current(store, config, stored.brief.date):
                    night = StoredNight.of(store, config, stored.brief.date)
                    night.check_readable()
                    nights.insert(0, night)
        self.nights = believed(nights, config)
        self.tonight, self._anchors_are_predictions = self.nights[-1], self.nights != nights
        self.team = labelers.track_record(store, self.tonight)

    @cached_property
    def _allowing(self) -> Config:
        return self.team.allowed_for(self._config)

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
        """As they bear on an ok for tonight's versions."""
        return [self._at_worst(night, night.sample(self.uses_anchors(rule)), rule) for night in nights]

    def _at_worst(self, night: StoredNight, sample: Sample, rule: RuleName) -> Sample:
        return self._changes[night].at_worst(sample) if RULES[rule].rests_on == "classes" else sample

    @cached_property
    def _changes(self) -> dict[StoredNight, Change]:
        return {night: Change(night.scan, self.tonight.scan, self._config) for night in self.nights}

    @property
    def has_several_versions(self) -> bool:
        return len({one.key for night in self.nights for one in night.scan.models}) > 1

    def ends(self, rule: RuleName) -> list[StoredNight]:
        """The nights on which a window may end."""
        first = self._config.policy.first_end(self.tonight.date)
        return [
            night for night in self.nights if night.date >= first and self._has_tonights_sets(night, rule)
        ]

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
                if found and self._was_mended(night, found[-1], rule):
                    break
                found.insert(0, night)
        return found

    def _was_mended(self, night: StoredNight, last: StoredNight, rule: RuleName) -> bool:
        """Whether it was a breach of versions that have given way, which would hold the new ones back."""
        breached = self._store.manifest.nights[night.date].brief.verdicts.get(rule) == "breach"
        return breached and Change(night.scan, last.scan, self._config).supersedes(rule)

    def _has_tonights_sets(self, night: StoredNight, rule: RuleName) -> bool:
        return not RULES[rule].uses_sets or night.scan.recipe == self.tonight.scan.recipe

    def outlook(self, rule: RuleName) -> Outlook:
        """From the nights since the rule's last breach, which say little about healthy traffic."""
        nights = [night for night in self.nights if self._has_tonights_sets(night, rule)]
        verdicts = (self._store.manifest.nights[night.date].brief.verdicts.get(rule) for night in nights[:-1])
        since = max((at + 1 for at, verdict in enumerate(verdicts) if verdict == "breach"), default=0)
        samples, before = self.samples(nights[since:], rule), aim_before(self._store, nights[0], rule)
        anchors, judge = self.tonight.anchors, self.tonight.scan.screening
        return outlook(rule, self._allowing, samples, anchors, None if since else before, judge)

    def wealth(self, nights: Sequence[StoredNight], rule: RuleName) -> float:
        """How near a window is likely to be to an ok after second opinions, as log wealth."""
        limit = RULES[rule].bad(limits(self._config.policy)[rule])
        limit *= 1 - self.errors.lasting_misses if RULES[rule].errs else 1
        likely = once_asked_again(rule, self.samples(self.nights, rule))
        return window_wealth(self.samples(nights, rule), likely, self._aim(nights, rule), limit)

    def evidence(self, rule: RuleName, tonight: Measures) -> RuleEvidence:
        nights = [night for night in self.nights if self._has_tonights_sets(night, rule)]
        windows = []
        for night in reversed(self.ends(rule)):
            longest = self.window_to(night.date, rule)
            windows.append(self._of_all_rows([night], self._own(night, rule, tonight), rule))
            if len(longest) > 1:
                windows.append(self._of_all_rows(longest, self._pooled(longest, rule), rule))
        own = (night.own_draws or night.sample(self.uses_anchors(rule)) for night in nights)
        samples = [self._at_worst(night, sample, rule) for night, sample in zip(nights, own, strict=True)]
        answers = [found for sample in samples if len((found := _answers(sample, rule)).mass)]
        # More labels would bring as many rows that nobody can answer.
        asks = self._config.labeling.monthly_budget and not labelers.unanswerable(self.nights, self._config)
        obstacle = self.outlook(rule).obstacle(self._config) if asks else ""
        return RuleEvidence(
            list(filter(None, windows)),
            answers,
            _PREDICTIONS if self._anchors_are_predictions else "",
            obstacle,
            list(labelers.obstacles(self.nights, self._config)) if rule == "novel_mass" else (),
            labelers.errors_in_words(self._config.labeling, self.errors),
            self.team.only_chooses(self._config),
        )

    def _of_all_rows(
        self, nights: Sequence[StoredNight], found: Found | None, rule: RuleName
    ) -> Window | None:
        """Where the classes have changed since, the labels are read again."""
        changes, kind = [self._changes[night] for night in nights], RULES[rule]
        if found is None:
            return None
        if kind.rests_on != "classes" or not any(change.has_other_classes for change in changes):
            return self.window(nights, found, rule).but(superseded=changes[-1].supersedes(rule))
        samples, level = self._drawn(nights, rule)
        lacks = next((name for change in changes if (name := change.dropped_by) is not None), None)
        reread = (
            {} if lacks is None else {"read_for": lacks, "version": ""}
        )  # it is then no figure of their own

        def read(as_for: Callable[[Change, Sample], Sample]) -> Window | None:
            own = list(map(as_for, changes, samples))
            share = window_share(own, against(rule), level, self._aim(nights, rule))
            return self.window(nights, share, rule, (own, level)) if share else None

        if (best := read(Change.at_best)) and not kind.within(best.lower, limits(self._config.policy)[rule]):
            return best.but(**reread)
        worst = read(Change.at_worst)
        return worst and worst.but(superseded=True, **reread)

    def _drawn(self, nights: Sequence[StoredNight], rule: RuleName) -> tuple[list[Sample], float]:
        """A window's samples as their own nights read them, and their δ."""
        if len(nights) == 1 and (alone := nights[0].by_itself()):
            return [alone[0]], alone[1]
        return [night.sample(self.uses_anchors(rule)) for night in nights], self._config.novel_mass.delta

    @cached_property
    def _prove_no_ok(self) -> set[StoredNight]:
        if labelers.overturned(self.nights, self._config) or labelers.never_differ(self.nights, self._config):
            return set(self.nights)
        return labelers.guessed(self.nights, self._config)

    def window(
        self,
        nights: Sequence[StoredNight],
        found: Found,
        rule: RuleName,
        drawn: tuple[list[Sample], float] | None = None,
        version: VersionScan | None = None,
    ) -> Window:
        """It allows for the team's errors. `drawn` has the samples and the δ behind `found`."""
        kind, errors = RULES[rule], self.errors
        least, most = sorted(map(kind.bad, kind.allowing_for_errors(found.lower, found.upper, errors)))
        if errors.false_novel_rate and errors.asks_again and kind.errs and not kind.uses_sets:
            every = against(rule).where("model", version.name) if version else against(rule)
            least = min(
                most, labelers.least_after_slips(*(drawn or self._drawn(nights, rule)), every, errors)
            )
        if self._prove_no_ok.intersection(nights):
            most = 1.0
        lower, upper = sorted((kind.bad(least), kind.bad(most)))
        first, last = nights[0].date, nights[-1].date
        served = [
            one for night in nights for one in night.scan.models if not version or one.key == version.key
        ]
        return Window(
            first=first,
            last=last,
            rows=sum(one.rows for one in served),
            labels=found.labels,
            estimate=min(max(found.estimate, lower), upper),
            lower=lower,
            upper=upper,
            left_out=(last - first).days + 1 - len(nights),
            version=served[0].key if len({one.key for one in served}) == 1 else "",
            model=version and version.name,
        )

    def _own(self, night: StoredNight, rule: RuleName, tonight: Measures) -> Found | None:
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

        samples = self._drawn(nights, rule)[0]
        return self._store.remembered((rule, *samples), pooled)

    def _aim(self, nights: Sequence[StoredNight], rule: RuleName) -> Aim | None:
        return aim_before(self._store, nights[0], rule) if len(nights) > 1 else None


def aim_before(store: Store, night: StoredNight, rule: RuleName) -> Aim | None:
    """The newest stake and guess that were stored before this night, so its labels did not shape them."""
    for request in reversed(store.manifest.requests):
        if 0 < (night.date - request.night).days <= _AIM_DAYS:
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
