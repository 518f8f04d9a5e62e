"""The routine sheet: it takes the newest window's sample as far as its rules are likely to need."""

import datetime as dt
import math
from collections.abc import Mapping
from statistics import median_low

from cppol import phrases
from cppol.config import WEEKDAYS, Config, Labeling
from cppol.evidence import delta
from cppol.evidence.night import StoredNight
from cppol.evidence.outlook import Outlook, outlook
from cppol.evidence.windows import Recent
from cppol.records.base import RuleName
from cppol.records.night import Record
from cppol.records.request_body import FirstDraw
from cppol.requests import budget
from cppol.requests.draws import add_draws, first_rows, rows_to, time_for, unlisted
from cppol.requests.follow_ups import rows_to_ask_again
from cppol.requests.sheet_rows import Wanted
from cppol.requests.spot_checks import with_checks
from cppol.requests.versions import rows_for_versions
from cppol.stats.sampling.clocks import EVERY_ROW, NEARLY_EVERY_ROW
from cppol.store.store import Store
from cppol.verdict.sides import side

_MOST_FURTHER = 2  # a window that fell short is followed by one of at most so many times its ticks
_RECENT_SHEETS = 10  # that show how long the team takes


def open_sample(store: Store, config: Config, date: dt.date, today: dt.date) -> tuple[Store, str]:
    """Open the night's routine sheet; or say why it must wait, if the night needs it."""
    settings, requests, record = config.labeling, store.manifest.requests, store.record(date)
    recent = Recent(store, config, date)
    own = [sheet.request.id for sheet in recent.tonight.labels.sheets if sheet.request.purpose == "audit"]
    statuses = {request.status for request in store.manifest.requests_of(date) if request.id in own}
    proved = record.window is not None and record.window.last == date
    if (
        not recent.tonight.candidates
        or "open" in statuses
        or any(r.sample and r.night > date for r in requests)
    ):
        return store, ""
    if proved and (statuses or recent.tonight.anchors_lead):
        return store, ""

    outlooks = {rule: recent.outlook(rule) for rule in record.rules}
    wanted, first_draws, size = _plan(store, config, recent, record, outlooks, today)
    wanted += rows_for_versions(store, config, recent, record, wanted)
    again = [] if settings.daily else rows_to_ask_again(store, config, recent, record)
    if not wanted and not again:
        return store, ""
    remaining, held = budget.left(requests, today, settings), ""
    if not settings.monthly_budget:
        held = budget.NO_BUDGET
    elif statuses & {"cancelled", "expired"}:
        held = "this night's sheet was called off"
    elif (next_day := _next_sheet(store, date, settings)) > date:
        held = f"the next sheet goes out on {next_day + dt.timedelta(1)} (labeling.days)"
    elif wanted and not remaining:
        store, held = budget.run_out(store, today, settings)
    if held:
        needed = f"About {phrases.plural(len(wanted), 'label')} would likely settle it."
        return store, f"No audit is open: {held}. {needed}" if record.verdict == "undecided" else ""

    room, window = min(remaining, settings.max_per_request), recent.window_to(date, "novel_mass")
    why = (
        f"{phrases.plural(min(room, len(wanted)), 'label')} for the sample of "
        f"{phrases.dates(window[0].date, date)}, which has about {phrases.plural(size, 'row')}."
    )
    if len(wanted) > room:
        if room == remaining:
            store, _ = budget.run_out(store, today, settings)
        key = "monthly_budget" if room == remaining else "max_per_request"
        why += f" labeling.{key} is too small for the other {len(wanted) - room:,}."
    rows = wanted[:room] + again[: settings.max_per_request - len(wanted[:room])]
    rows = with_checks(store, config, recent, rows, today)
    # The first draws must fit the sheet, by a rule that no clock has a say in.
    fits = time_for(room, [night for night in window if night.date in first_draws], config)
    first_draws = {day: FirstDraw(time=min(first.time, fits)) for day, first in first_draws.items()}
    return add_draws(store, config, today, recent, rows, why, first_draws, outlooks, routine=True), ""


def _plan(
    store: Store,
    config: Config,
    recent: Recent,
    record: Record,
    outlooks: Mapping[RuleName, Outlook],
    today: dt.date,
) -> tuple[list[Wanted], dict[dt.date, FirstDraw], int]:
    """The rows to ask for, in the order of their ticks; the nights' first draws; and the window's rows."""
    date, tonight = record.date, recent.tonight
    times: dict[StoredNight, float] = {}  # by the pool rows' own clocks
    size = 0
    for rule, found in outlooks.items():
        window = recent.window_to(date, rule)
        rows = sum(night.scan.rows.pool for night in window)
        ticks, further = _ticks(store, config, recent, record, found, today)
        if len(window) == 1 and not further and not tonight.sample(recent.uses_anchors(rule)).labels:
            ticks = max(ticks, _affordable(found, config).settling_rows(config))
            size = max(size, round(ticks))
            continue
        size = max(size, min(rows, round(ticks * found.rows_per_tick)))
        for night in window:
            first, start = night.first_draw, night.sample(recent.uses_anchors(rule)).start
            time = (EVERY_ROW if ticks / rows > NEARLY_EVERY_ROW else ticks / rows) - start
            # A night that has been asked for goes further only with its whole window.
            times[night] = max(times.get(night, 0), time if further or not first else first.time)
    wanted = [one for night, time in times.items() for one in rows_to(night, time)]
    first_draws = {night.date: FirstDraw(time=time) for night, time in times.items() if time > 0}
    if tonight not in times:  # a night by itself is asked for by the count, which is known in advance
        wanted += first_rows(tonight, size)
        first_draws[date] = FirstDraw(time=time_for(size, [tonight], config))
    elif not wanted and not tonight.first_draw and not tonight.anchors_lead:
        wanted = first_rows(tonight, 1)  # so that a sheet records the first draw
    return unlisted(store, sorted(wanted, key=lambda one: one.tick)), first_draws, size


def _affordable(found: Outlook, config: Config) -> Outlook:
    """A rule that the budget cannot settle gets only the sample that healthy novelty would."""
    return found if not found.obstacle(config) else outlook("novel_mass", config)


def _ticks(
    store: Store, config: Config, recent: Recent, record: Record, found: Outlook, today: dt.date
) -> tuple[float, bool]:
    """The base ticks that the rule's newest window should have, and whether that is more than is usual."""
    rule, settings = record.rules[found.rule], config.labeling
    if rule.verdict == "breach":
        # More rows cannot clear it until the answers since its first night look healthy.
        since = [night for night in recent.week if not rule.window or night.date >= rule.window.first]
        if not (found.hopeful and outlook(found.rule, config, recent.samples(since, found.rule)).hopeful):
            return outlook("novel_mass", config).aim.ticks, False
    sized = _affordable(found, config)
    usual = sized.aim.ticks
    if not _has_time_to_go_further(store, config):
        usual = max(usual, min(sized.settling_rows(config, tries=2), sized.most_ticks(config)))
    # An alarm's sheet is the quicker way.
    if found.obstacle(config) or any(r.is_alarm and r.status == "open" for r in store.manifest.requests):
        return usual, False
    upkeep = found.nightly(config) * budget.days_after(today)
    spare = budget.left(store.manifest.requests, today, settings) - upkeep
    spare -= settings.reserve if record.verdict == "ok" else 0
    most = min(found.most_ticks(config), usual + spare / found.rows_per_tick)
    further = _after_shortfall(store, config, recent, found)
    if len(recent.window_to(record.date, found.rule)) == 1:  # a night by itself has no upkeep
        most = math.inf
    return (max(usual, min(further, most)), True) if further else (usual, False)


def _has_time_to_go_further(store: Store, config: Config) -> bool:
    """Whether a second sheet for a window that fell short would be back before the last ok lapses."""
    sheets = [r for r in store.manifest.requests if r.sample and r.purpose == "audit"]
    delays = [(r.closed - r.opened).days for r in sheets[-_RECENT_SHEETS:] if r.closed]
    return config.labeling.daily and 2 * median_low(delays or [0]) <= config.policy.max_lag_days


def _after_shortfall(store: Store, config: Config, recent: Recent, found: Outlook) -> float:
    """The ticks that would make up for the newest answered window; 0 if that one is settled."""
    waiting = {r.id for r in store.manifest.requests if r.status == "open" and r.purpose == "audit"}
    goal = -math.log(delta.of_one_end(config.novel_mass.delta))
    for night in reversed(recent.nights):
        window = recent.window_to(night.date, found.rule)
        samples = recent.samples(window, found.rule)
        firsts = {one.first_sheet.request.id for one in window if one.first_sheet}
        if not window or not all(one.first_draw for one in samples) or firsts & waiting:
            continue
        brief = store.manifest.nights[recent.tonight.date].brief
        proved, own = brief.windows.get(found.rule), brief.labeled.get(found.rule)
        wealth = recent.wealth(window, found.rule)
        if (
            window == [recent.tonight]
            and own
            and side(found.rule, own, brief.limits[found.rule]) == "undecided"
        ):
            wealth = min(wealth, 0.8 * goal)  # a night with many anchors plays other bets than a window does
        if (proved and proved.last >= night.date) or wealth >= goal:
            return 0
        reached = min(NEARLY_EVERY_ROW, *(sample.complete_to for sample in samples))
        return reached * sum(sample.pool for sample in samples) * min(_MOST_FURTHER, goal / max(wealth, 1e-9))
    return 0


def _next_sheet(store: Store, date: dt.date, settings: Labeling) -> dt.date:
    """The first night, since the last routine sheet's, whose run falls on one of the team's days."""
    if settings.daily:
        return date
    sheets = [r.night for r in store.manifest.requests if r.sample and r.purpose == "audit"]
    night = max(sheets) + dt.timedelta(1) if sheets else min(store.manifest.nights)
    while WEEKDAYS[(night.weekday() + 1) % 7] not in settings.days:  # a night is run on the next morning
        night += dt.timedelta(1)
    return night
