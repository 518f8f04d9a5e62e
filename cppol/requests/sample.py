"""The standing sample: each sheet asks for the newest window's first rows that are not yet asked for."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_low

import numpy as np

from cppol import phrases
from cppol.config import WEEKDAYS, Config, Labeling
from cppol.estimates.stored_night import StoredNight
from cppol.records.ledger import Request
from cppol.records.night import Record
from cppol.records.rules import limits
from cppol.requests import budget
from cppol.requests.follow_ups import sample_rows_to_ask_again
from cppol.requests.sample_size import chances, nightly_cost
from cppol.requests.sheet_rows import Wanted, add_request, listed_rows
from cppol.store.store import Store
from cppol.windows.evidence import counts
from cppol.windows.nights import order_of, recent_nights, window_to
from cppol.windows.opinions import believed, marks_of
from cppol.windows.order import ANCHOR, stages

# While a fresh verdict stands, a stage that fails can still be topped up, so this chance to decide will do.
_WITH_TIME = 0.4
_WORTH_TRYING = 0.4
_UPKEEP = 0.15  # a stage that lacks more than this share of its rows on earlier nights is a step up

Place = tuple[int, int]  # a night's day number, and a row's place among its lowest


@dataclass(frozen=True)
class _Stage:
    size: int
    chance: float
    places: list[Place]  # of its pool rows, in order


def open_sample(store: Store, config: Config, date: dt.date, today: dt.date) -> tuple[Store, str]:
    """Open the night's sheet of the standing sample; or say why it must wait, if the night needs it."""
    settings, requests, record = config.labeling, store.manifest.requests, store.record(date)
    tonight = StoredNight.of(store, config, date)
    if not tonight.scan.lowest_rows or any(r.sample and r.night > date for r in requests):
        return store, ""
    nights = recent_nights(store, config, tonight)
    alone = len(window_to(date, nights, "novel_mass", config)) == 1
    counting = {one.request.id for one in tonight.asked}
    own = [
        r for r in store.manifest.requests_of(date) if r.id in counting and r.sample and r.purpose == "audit"
    ]
    if any(r.status == "open" for r in own) or (alone and tonight.audit):
        return store, ""
    if (
        record.verdict != "undecided"
        and record.window
        and record.window.last == date
        and (own or _by_anchors(record))
    ):
        return store, ""

    by_day = {night.date.toordinal(): night for night in nights}
    taken = {day: listed_rows(store, night) for day, night in by_day.items()}

    def missing(places: Sequence[Place]) -> list[Place]:
        return [(day, at) for day, at in places if by_day[day].lowest_keys[at] not in taken[day]]

    delay = _team_delay(requests)
    remaining, chosen = budget.left(requests, today, settings), list[_Stage]()
    for rule in limits(config.policy):
        climb = _stages(store, config, nights, rule)
        spare = remaining - nightly_cost(climb[0].size, config) * budget.days_after(today)
        spare -= budget.reserve(settings) if record.verdict == "ok" else 0
        affordable = [climb[0]]
        for stage in climb[1:]:
            rows_to_ask = missing(stage.places)
            climbs = sum(day != date.toordinal() for day, _ in rows_to_ask) > _UPKEEP * stage.size
            lasts = alone or 31 * nightly_cost(stage.size, config) <= settings.monthly_budget
            waits = climbs and _can_wait(record, requests, delay, config)
            if len(rows_to_ask) <= spare and lasts and not waits:
                affordable.append(stage)
        chosen.append(_choose(affordable, record, delay, config))
    places = list(dict.fromkeys(place for stage in chosen for place in stage.places))
    wanted = missing(places)
    again = [] if settings.daily else sample_rows_to_ask_again(store, config, nights, record)
    if not wanted and not again:
        return store, ""

    held = ""
    if not settings.monthly_budget:
        held = "labeling.monthly_budget is 0, so cppol never asks"
    elif any(r.status in ("cancelled", "expired") for r in own):
        held = "this night has had its one audit"
    elif (next_day := _next_sheet(store, date, settings)) > date:
        held = f"the next sheet goes out on {next_day + dt.timedelta(1)} (labeling.days)"
    elif wanted and not remaining:
        store, held = budget.run_out(store, today, settings)
    if held:
        needed = f"About {phrases.plural(len(wanted), 'label')} would likely settle it."
        return store, f"No audit is open: {held}. {needed}" if record.verdict == "undecided" else ""

    cut = wanted[: min(remaining, settings.max_per_request)]
    if len(cut) < len(wanted) and len(cut) == remaining:
        store, _ = budget.run_out(store, today, settings)
    found = {
        day: iter(by_day[day].stored.lowest_rows([at for its_day, at in cut if its_day == day]))
        for day in {day for day, _ in cut}
    }
    rows = [Wanted(by_day[day], next(found[day])) for day, _ in cut]
    own_sizes = _own_sizes(
        by_day, set(places) - set(wanted[len(cut) :]), _sizes(store, config, nights) if alone else ()
    )
    first = window_to(date, nights, "novel_mass", config)[0].date
    why = (
        f"{phrases.plural(len(cut), 'label')} for the standing sample of {phrases.dates(first, date)}, "
        f"which has {phrases.plural(max(stage.size for stage in chosen), 'row')}."
    )
    if len(cut) < len(wanted):
        key = "monthly_budget" if len(cut) == remaining else "max_per_request"
        why += f" labeling.{key} is too small for the other {len(wanted) - len(cut):,}."
    rows += again[: settings.max_per_request - len(rows)]
    return add_request(
        store, config, today, tonight, "audit", rows, why, sample=True, own_sizes=own_sizes
    ), ""


def _by_anchors(record: Record) -> bool:
    """Whether the night's random anchors have decided it, with no row asked for."""
    return all(rule.basis == "labels" for rule in record.rules.values() if rule.verdict == record.verdict)


def _delta(nights: Sequence[StoredNight], config: Config) -> float:
    return nights[-1].delta_of_each_sample if len(nights) == 1 else config.novel_mass.delta


def _sizes(
    store: Store, config: Config, nights: Sequence[StoredNight], rule: str = "novel_mass"
) -> tuple[int, ...]:
    window = window_to(nights[-1].date, nights, rule, config)
    fixed = window[0].own_sizes if len(window) == 1 else ()
    return fixed or stages(order_of(store, window, nights, rule, config), config, _delta(window, config))


def _stages(store: Store, config: Config, nights: Sequence[StoredNight], rule: str) -> list[_Stage]:
    window = window_to(nights[-1].date, nights, rule, config)
    order, sizes = order_of(store, window, nights, rule, config), _sizes(store, config, nights, rule)
    own = {night.date: store.manifest.nights[night.date].brief.labeled.get(rule) for night in nights}
    every, expected = [marks_of(store, night, rule) for night in nights], order.marks.copy()
    for night, given, marks in zip(nights, every, believed(every), strict=True):
        # What each answer will count as once it has been asked for again. A weekly team takes too long.
        lasting = (
            np.where(given.stuck, 1, marks) if config.labeling.daily else np.nan_to_num(given.marks, nan=1)
        )
        by_place = np.full(night.scan.lowest_rows, np.nan)
        by_place[night.answered_lowest.index] = lasting
        at = (order.nights == night.date.toordinal()) & (order.places != ANCHOR)
        expected[at] = by_place[order.places[at]]
    gaps = sum((given.stuck if config.labeling.daily else np.isnan(given.marks)).sum() for given in every)
    stuck = gaps / max(1, sum(len(given.marks) for given in every))
    found = chances(
        replace(order, marks=expected),
        sizes,
        rule,
        counts(store, nights, own, rule),
        stuck,
        config,
        _delta(window, config),
    )
    places = list(zip(order.nights[: sizes[-1]].tolist(), order.places[: sizes[-1]].tolist(), strict=True))
    return [
        _Stage(size, chance, [place for place in places[:size] if place[1] != ANCHOR])
        for size, chance in zip(sizes, found, strict=True)
    ]


def _spare_nights(record: Record, config: Config) -> int:
    """How many more nights the verdict's window can serve."""
    return config.policy.max_lag_days - (record.date - record.window.last).days if record.window else 0


def _team_delay(requests: Sequence[Request]) -> int:
    """The nights that the team usually takes over a sheet of the sample."""
    taken = [(r.closed - r.opened).days for r in requests if r.sample and r.purpose == "audit" and r.closed]
    return max(1, median_low(taken[-7:] or [1]))


def _can_wait(record: Record, requests: Sequence[Request], delay: int, config: Config) -> bool:
    """Whether a higher stage should wait, because labels that are on their way may make it needless."""
    waiting = [request for request in requests if request.status == "open" and request.purpose == "audit"]
    if any(not request.sample for request in waiting):
        return True  # an alarm's audit is the quicker way
    spare = _spare_nights(record, config)
    if record.verdict == "breach":
        return spare > delay
    return spare >= delay and any(not request.overdue for request in waiting)


def _choose(affordable: Sequence[_Stage], record: Record, delay: int, config: Config) -> _Stage:
    """The first stage that is likely to decide; or else the likeliest, if that is worth its rows."""
    enough = (
        _WITH_TIME
        if _spare_nights(record, config) > delay and config.labeling.daily
        else config.labeling.settle_chance
    )
    if likely := [stage for stage in affordable if stage.chance >= enough]:
        return likely[0]
    best = max(affordable, key=lambda stage: stage.chance)
    alarmed = record.verdict == "breach" or any(rule.alarm for rule in record.rules.values())
    return best if best.chance >= _WORTH_TRYING and not alarmed else affordable[0]


def _own_sizes(
    by_day: dict[int, StoredNight], places: set[Place], climb: Sequence[int]
) -> dict[dt.date, tuple[int, ...]]:
    """For each night that the sample first reaches, its first stage: as many of its lowest rows as it has."""
    found = {}
    for day, night in by_day.items():
        first = next(at for at in range(len(places) + 1) if (day, at) not in places)
        if first and not night.own_sizes and not night.audit and (climb or not len(night.usable_anchors)):
            found[night.date] = (first, *(size for size in climb[1:] if size > first))
    return found


def _next_sheet(store: Store, date: dt.date, settings: Labeling) -> dt.date:
    """The first night, since the last sheet's, whose run falls on one of the team's days."""
    sheets = [
        request.night for request in store.manifest.requests if request.sample and request.purpose == "audit"
    ]
    night = max(sheets) + dt.timedelta(1) if sheets else min(store.manifest.nights)
    if settings.daily:
        return date
    while WEEKDAYS[(night.weekday() + 1) % 7] not in settings.days:  # a night is run on the next morning
        night += dt.timedelta(1)
    return night
