"""The judge's step of a night: it answers for a few hundred rows, and its suspects move up in the sample.

The suspects are fixed when the night is first stored, so the rows that were drawn keep their order and their
weights. A later scan only polls again, for the alarm, if no poll has seen the rows that it found.
"""

import datetime as dt
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cppol import phrases
from cppol.config import Config
from cppol.errors import CppolError
from cppol.inputs.guide import guide_key, read_guide
from cppol.judge import alarm, clock, prompt
from cppol.judge.endpoint import Endpoint
from cppol.judge.protocol import Absent, Column, Judge, Question, Reply
from cppol.names import ClassIndex
from cppol.records.base import digest
from cppol.records.rules import RULES, limits
from cppol.records.screening import Poll, Screening, Suspect
from cppol.scan.candidates import favoured_share, rows_to_keep
from cppol.scan.merge import NewScan
from cppol.store.folders import Folder
from cppol.store.store import Store
from cppol.store.tables import SHOWN

_REPLIES = "results/judge/"
_POLL_ROWS = 300
# The base ticks that a window is likely to need: for novelty, times its limit; and for another rule.
_NOVELTY_TICKS, _OTHER_TICKS = 10, 500
_SPARE = 1.5  # on a night's share of those, for a window that goes further
_LOST = "The judge's answers for this night were in a damaged file, so its sample is drawn without them."


def screen_night(store: Store, config: Config, night: dt.date, new: NewScan, may_call: bool) -> NewScan:
    """The scan, with its candidates in the order that the judge's answers give them."""
    screening, stored = store.screening(night), night in store.manifest.nights
    if screening is None and stored:
        return replace(new, scan=new.scan.but(warnings=(*new.scan.warnings, _LOST)))
    if config.judge and not (screening and screening.polled_rows == new.scan.rows_key):
        has_replies = not stored or night >= _first_with_replies(store, config)
        judge: Judge = Absent()
        if config.judge.column or (may_call and has_replies):
            judge = judge_for(store.folder, config, store.folder, f"{_REPLIES}{night}/")
        screener = _Screener(
            judge, config, new, "" if config.judge.column else guide_key(store.folder, config)
        )
        screening = screener.poll_again(screening) if screening else screener.screen(store, night)
    assert screening is not None
    flagged = {suspect.key for suspect in screening.flagged}
    suspects = np.array([key in flagged for key in _keys(new)], bool)
    ticks, weights = _clocks(new).draws(suspects, screening.rate, screening.until)
    lowest = new.kept.in_draw_order(ticks, weights)
    warnings = (*new.scan.warnings, *filter(None, [screening.problem]))
    scan = new.scan.but(screening=screening, lowest_rows=len(lowest), warnings=warnings)
    return replace(new, scan=scan, lowest=lowest)


def forget_replies(store: Store, config: Config) -> None:
    """Delete the endpoint's replies for the stored nights that no window holds any longer."""
    first = _first_with_replies(store, config)
    old = {str(night) for night in store.manifest.nights if night < first}
    with suppress(CppolError):  # litter does no harm
        for entry in store.folder.list(_REPLIES):
            if entry.path.removeprefix(_REPLIES).partition("/")[0] in old:
                store.folder.delete(entry.path)


def _first_with_replies(store: Store, config: Config) -> dt.date:
    return config.policy.first_night(max(store.manifest.nights, default=dt.date.max))


def judge_for(monitor: Folder, config: Config, replies: Folder, prefix: str) -> Judge:
    assert config.judge is not None

    def instructions(classes: ClassIndex) -> str:
        return prompt.instructions(classes, config.policy.accepted, read_guide(monitor, config, classes))

    column = config.judge.column
    return Column(column) if column else Endpoint(config.judge, instructions, replies, prefix)


def poll_rows(config: Config) -> int:
    assert config.judge is not None
    return _POLL_ROWS if config.judge.column else min(_POLL_ROWS, (config.judge.max_rows + 1) // 2)


def planned_ticks(config: Config, share_of_window: float) -> float:
    """The base ticks for which a night's judge is asked. They must owe nothing to the team's answers."""
    assert config.judge is not None
    if not favoured_share(config):
        return 0
    if config.judge.column:  # its answers are free
        return rows_to_keep(config) / 2
    needs = (
        _NOVELTY_TICKS / max(limit, 1e-6) if RULES[name].rare else _OTHER_TICKS
        for name, limit in limits(config.policy).items()
    )
    return min(max(needs), rows_to_keep(config) / 2) * min(1, _SPARE * share_of_window)


def _clocks(new: NewScan) -> clock.Clocks:
    base, second, third = map(new.kept.times, ("pool", "score", "judge"))
    return clock.Clocks(base, second, third, new.kept.score_rates)


def _keys(new: NewScan) -> list[tuple[str, float]]:
    confidence = new.kept.rows["confidence"].to_numpy().astype(np.float32).tolist()
    return list(zip(new.kept.rows["id"].to_pylist(), confidence, strict=True))


class _Screener:
    """Asks the judge about a new scan's rows, each by its place among the kept ones."""

    def __init__(self, judge: Judge, config: Config, new: NewScan, guide: str) -> None:
        assert config.judge is not None
        self._judge, self._config, self._settings, self._new = judge, config, config.judge, new
        self._errors_count = not all(RULES[name].rare for name in limits(config.policy))
        own = config.judge.model_dump(include={"model", "options", "max_characters"})
        self._judge_key = digest(own, config.judge_columns, guide, config.policy.accepted, self._errors_count)
        self._keys, self._replies = _keys(new), list[Reply]()
        self._calls: dict[int, prompt.Call | None] = {}  # None where no answer came
        self._suspects: dict[int, Suspect] = {}

    def screen(self, store: Store, night: dt.date) -> Screening:
        config, pool = self._config, self._new.scan.rows.pool
        poll, rate, until, risen, lasts = self.poll(), 0.0, 0.0, False, False
        if poll:
            first = night - dt.timedelta(config.policy.window_days - 1)
            earlier = store.manifest.briefs(first, night - dt.timedelta(1))
            before = alarm.pooled((brief.poll for brief in earlier), poll)
            risen = alarm.has_risen(poll, before, config.policy.rise_margin)
            window = pool if risen else pool + sum(brief.pool for brief in earlier)
            rate = clock.rate_for(poll.share, risen)
            ticks = planned_ticks(config, pool / window)
            lasts = 0 < (1 + rate) * min(ticks, pool) / 2 <= self._room and not self._judge.problem
            until = self._run_clock(rate, ticks / pool)
        return Screening(
            rows=len(self._calls),
            failed=self._failed,
            tokens=sum(reply.tokens for reply in self._replies),
            problem=self._problem(used=poll is not None),
            poll=poll,
            rate=rate if until else 0,
            until=until,
            lasts=lasts,
            risen=risen,
            polled_rows=self._new.scan.rows_key if poll else "",
            flagged=tuple(self._suspects.values()) if poll else (),
        )

    def poll_again(self, earlier: Screening) -> Screening:
        """If this poll fails, the earlier one stays, since a rise that it saw still counts."""
        poll, paid = self.poll(), [reply for reply in self._replies if not reply.reused]
        tokens = earlier.tokens + sum(reply.tokens for reply in paid)
        used = earlier.but(rows=earlier.rows + len(paid), tokens=tokens)
        return used.but(later_poll=poll, polled_rows=self._new.scan.rows_key) if poll else used

    @property
    def _failed(self) -> int:
        return sum(not (call and call.readable) for call in self._calls.values())

    @property
    def _room(self) -> int:
        """The further rows that it may be asked about."""
        return sys.maxsize if self._settings.column else self._settings.max_rows - len(self._calls)

    def poll(self) -> Poll | None:
        """None unless most rows get an answer: a judge that is out of order is worse than the score."""
        self._ask(places := self._new.kept.polled[: poll_rows(self._config)].tolist())
        if 2 * (len(self._calls) - self._failed) <= len(places):
            return None
        answered = sum(map(bool, self._calls.values()))
        return Poll(judge=self._judge_key, rows=answered, suspects=len(self._suspects))

    def _run_clock(self, rate: float, until: float) -> float:
        """Ask about the rows in the order that they are needed. It stops at the first that is not asked."""
        until = min(until, self._new.kept.complete_to)
        order, times = _clocks(self._new).questions(rate, until)
        lacking = [at for at in order.tolist() if at not in self._calls]
        self._ask(lacking[: self._room])
        unasked = (time for at, time in zip(order, times.tolist(), strict=True) if at not in self._calls)
        return float(next(unasked, until))

    def _ask(self, places: Sequence[int]) -> None:
        kept, scan = self._new.kept.rows, self._new.scan
        names = [name for name in self._config.judge_columns if SHOWN + name in kept.column_names]
        columns = ["model", "predicted", *(SHOWN + name for name in names)]
        rows = kept.select(columns).take(np.array(places, np.int64)).to_pylist()
        classes = {one.name: self._config.class_index(one.classes) for one in scan.models}
        questions = [
            Question(classes[row["model"]], {name: row[SHOWN + name] or "" for name in names}) for row in rows
        ]
        for at, row, reply in zip(places, rows, self._judge.ask(questions), strict=False):
            self._replies.append(reply)
            call = None if reply.text is None else prompt.read(reply.text, classes[row["model"]])
            self._calls[at], (row_id, confidence) = call, self._keys[at]
            if call and call.is_flag:
                self._suspects[at] = Suspect(id=row_id, confidence=confidence, new=True, topic=call.name)
            elif call and self._errors_count and call.name != scan.classes[row["predicted"]]:
                self._suspects[at] = Suspect(id=row_id, confidence=confidence, new=False)

    def _problem(self, used: bool) -> str:
        """A few blank cells or odd replies are no news."""
        if used and not self._judge.problem:
            return ""
        said = "The judge was used in part" if used else "The judge was not used"
        said += f": {self._judge.problem}." if self._judge.problem else "."
        if failed := self._failed:
            said += (
                f" It gave no readable answer for {failed:,} of {phrases.plural(len(self._calls), 'row')}."
            )
        return f"{said} That can cost labels, and changes no proof."
