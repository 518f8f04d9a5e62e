"""Asks again for sampled rows whose answer is missing, or could sway a verdict if wrong. They are free."""

import datetime as dt
import math
from statistics import median

import numpy as np

from cppol import phrases
from cppol.config import Config
from cppol.evidence.night import StoredNight
from cppol.evidence.quantities import against
from cppol.evidence.windows import Recent
from cppol.records.base import UNMEASURED
from cppol.records.cells import GAP, UNCLEAR
from cppol.records.night import Record
from cppol.records.request_body import RowKey
from cppol.records.rules import RULES
from cppol.requests.sheet_rows import Wanted, add_request
from cppol.store.store import Store

_MOST_SKIPS, _MOST_OPINIONS = 3, 3  # of one row
_CLEAR_BREACH = 0.02  # so far beyond the limit, a few wrong answers change nothing


def follow_up(store: Store, config: Config, today: dt.date) -> Store:
    """On a sheet of its own, which another labeler can take. A team with set days gets them on its sheet."""
    record, settings = store.record(), config.labeling
    own = [r for r in store.manifest.requests_of(record.date) if r.purpose == "follow-up"]
    proved = record.verdict == "ok" and record.window and record.window.last == record.date
    urgent = any(rule.alarm for rule in record.rules.values())
    asking = (settings.daily or urgent) and settings.monthly_budget and store.manifest.requests
    if proved or not asking or any(request.status not in ("answered", "settled") for request in own):
        return store
    recent = Recent(store, config, record.date)
    if not (rows := rows_to_ask_again(store, config, recent, record)[: settings.max_per_request]):
        return store
    why = f"{phrases.plural(len(rows), 'row')} of the sample, with no usable answer or no second one yet."
    return add_request(store, config, today, recent.tonight, "follow-up", rows, why, routine=True)


def rows_to_ask_again(store: Store, config: Config, recent: Recent, record: Record) -> list[Wanted]:
    """Gaps, and first answers against a rule. Two opinions that differ are a gap, which a third settles."""
    erring = [name for name in record.rules if RULES[name].errs and config.labeling.second_opinions]
    doubted = [name for name in erring if not _clear_breach(name, record)]
    # The last days of a window that has ended are not worth the team's time.
    days = max(config.policy.window_days, (record.date - config.policy.first_end(record.date)).days)
    nights = [night for night in recent.nights if (record.date - night.date).days <= days]
    settled = {night for night in nights if _is_settled(store, night)}
    # Of a night that is settled by itself, only the rows that longer windows reach still matter.
    times = [night.first_draw.time for night in nights if night.first_draw and night not in settled]
    reach = 2 * median(times or [0])
    found = []
    for night in nights:
        whole, waiting = night.own_draws or night.sample(anchors=False), waiting_rows(store, night)
        ids, drawn = set(), set(whole.rows["id"])
        for sample in {
            whole,
            *(night.sample(False, one.name) for one in night.scan.models if not night.own_draws),
        }:
            marked = np.any([against(name).values(sample) == 1 for name in doubted], axis=0)
            gaps = np.any([np.isnan(against(name).values(sample)) for name in record.rules], axis=0)
            doubtful = (marked & (sample.rows["opinions"] > 0)) | (gaps & (sample.rows["gap"] != UNCLEAR))
            reached = sample.rows["tick"] <= (reach if night in settled else math.inf)
            ids.update(sample.rows["id"][doubtful & reached])
        for sheet in night.labels.sheets if ids else ():
            for row in sheet.body.rows if sheet.request.purpose not in UNMEASURED else ():
                label = night.labels.rows.get(row.key)
                if (row.night or sheet.request.night) != night.date or row.id not in ids or not label:
                    continue
                ids.remove(row.id)
                real = sum(opinion.label != GAP for opinion in label.opinions)
                unsure = label.opinions and (real == 1 or not label.measured)
                if unsure and row.key not in waiting and _may_ask(real, len(label.opinions)):
                    found.append(
                        Wanted(night, row.but(night=None), again=True, for_version=row.id not in drawn)
                    )
    return found


def _may_ask(answers: int, opinions: int) -> bool:
    return answers < _MOST_OPINIONS and opinions - answers < _MOST_SKIPS


def _is_settled(store: Store, night: StoredNight) -> bool:
    brief = store.manifest.nights[night.date].brief
    bases = {brief.bases.get(rule) for rule, verdict in brief.verdicts.items() if verdict == brief.verdict}
    return bases == {"labels"}


def waiting_rows(store: Store, night: StoredNight) -> set[RowKey]:
    """The rows that an open sheet may yet give an answer for, or another one."""
    requests = {request.id: request for request in store.manifest.requests}
    return {
        key
        for sheet in night.labels.sheets
        if (request := requests[sheet.request.id]).status == "open"
        for key, item in sheet.lines(night.date).items()
        if item.item not in sheet.passed or not request.overdue
    }


def _clear_breach(name: str, record: Record) -> bool:
    rule, bad = record.rules[name], RULES[name].bad
    if rule.verdict != "breach":
        return False
    return (
        not rule.window
        or min(bad(rule.window.lower), bad(rule.window.upper)) > bad(rule.limit) + _CLEAR_BREACH
    )
