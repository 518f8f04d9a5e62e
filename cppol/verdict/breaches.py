"""The breaches that labels have proved, and that no later labels have cleared."""

from collections.abc import Sequence

from cppol.evidence.versions import chance_of_as_many
from cppol.evidence.windows import RuleEvidence
from cppol.records.base import RuleName, Verdict
from cppol.records.night import ModelLine, Window
from cppol.records.rules import RULES
from cppol.verdict.sides import ENOUGH_FOR_A_BREACH, ENOUGH_ROWS, side

_MENDED_BY_CHANCE = 0.1


class Breaches:
    """Of one rule on one night."""

    def __init__(self, name: RuleName, limit: float, evidence: RuleEvidence) -> None:
        self._name, self._limit, self._kind, self._evidence = name, limit, RULES[name], evidence
        self.oks = [window for window in evidence.windows if self.side(window) == "ok"]
        self.of_all_rows = [w for w in self._breaches(of_a_version=False) if not self._cleared(w)]
        self.of_versions: dict[str, Window] = {}  # by key: the newest, unless an older one is far larger
        for window in self._breaches(of_a_version=True):
            newer = self.of_versions.get(window.version)
            if not self._cleared(window) and not (newer and newer.rows >= ENOUGH_ROWS * window.rows):
                self.of_versions[window.version] = window

    def standing(self, pool: int) -> Window | None:
        """The newest one of all rows, unless it is so small that a few rows would take a week's place."""
        found = [w for w in self.of_all_rows if w.rows >= ENOUGH_FOR_A_BREACH * pool and not w.superseded]
        return next((w for w in found if w.rows >= ENOUGH_FOR_A_BREACH * found[-1].mean_night), None)

    def worst_version(self, models: Sequence[ModelLine]) -> Window | None:
        """Among the versions' own breaches that are large enough to speak for tonight's rows of theirs."""
        rows = {line.key: line.rows for line in models}
        found = (w for key, w in self.of_versions.items() if w.rows >= ENOUGH_FOR_A_BREACH * rows[key])
        return max(found, key=lambda window: self._kind.bad(window.estimate), default=None)

    def _breaches(self, *, of_a_version: bool) -> list[Window]:
        """Of the recent windows, and of those that stood before: a breach never lapses by age."""
        found, evidence = dict[tuple[object, ...], Window](), self._evidence
        stood = sorted(evidence.stood, key=lambda window: window.superseded)
        for window in (*evidence.windows, *evidence.of_versions, *stood):
            if (window.model is not None) == of_a_version:
                found.setdefault((window.first, window.last, of_a_version and window.version), window)
        return [window for window in found.values() if self.side(window) == "breach"]

    def _cleared(self, breach: Window) -> bool:
        """By an ok that is large enough, and starts and ends no earlier. An earlier start may dilute it.

        Other versions' answers clear no breach of tonight's. A version's own breach also takes labels of its
        own that point clearly within the limit, since the others' rows may hide it.
        """

        def follows(window: Window) -> bool:
            is_later = window.first >= breach.first and window.last >= breach.last
            return is_later and window.rows >= ENOUGH_ROWS * breach.mean_night

        oks = [ok for ok in self.oks if follows(ok)]
        if breach.model is not None:
            own = (w for w in self._evidence.of_versions if w.version == breach.version and follows(w))
            mended = any(self.side(w) == "ok" or self._points_within(w) for w in own)
            return any(mended or ok.version == breach.version for ok in oks)
        return any(breach.superseded or not ok.superseded or self._kind.rests_on != "answers" for ok in oks)

    def _points_within(self, window: Window) -> bool:
        rate, limit = self._kind.bad(window.estimate), self._kind.bad(self._limit)
        return chance_of_as_many(1 - rate, window.labels, 1 - limit) < _MENDED_BY_CHANCE

    def side(self, window: Window) -> Verdict:
        return side(self._name, window, self._limit)
