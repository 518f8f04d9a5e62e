"""How a monitor stands now: as its newest night does, unless a later one has failed or is missing."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from croniter import croniter

from cppol import phrases
from cppol.config import Config
from cppol.records.manifest import Manifest
from cppol.views import advice
from cppol.views.night import SETTINGS_CHANGED, NightView, State

_DAY = dt.timedelta(1)


@dataclass(frozen=True)
class Standing:
    state: State | Literal["missing"]
    night: dt.date  # that the state is of
    why: str = ""  # there is no verdict; "" if there is one
    action: str = ""  # that brings one

    @classmethod
    def of(cls, newest: NightView | None, failures: Mapping[dt.date, str], due: dt.date) -> "Standing":
        if failed := max((date for date in failures if not newest or date >= newest.date), default=None):
            return cls("failed", failed, failures[failed], advice.after_failure(failed))
        if newest is None:
            why = "No night has been stored yet, so nothing is known about this model's traffic."
            test = "Test the config and the input with `cppol check DIR`"
            return cls("missing", due, why, f"{test}, and run `cppol run DIR`.")
        if (first := newest.date + _DAY) <= due:
            nights = phrases.plural((due - newest.date).days, "night is", "nights are")
            dates = f"{first} to {due}" if first < due else f"{due}"
            why = f"{nights} missing: {dates}. No run has finished for {'them' if first < due else 'it'}."
            return cls("missing", due, why, f"Run `cppol backfill DIR --from {first} --to {due}`.")
        if newest.outdated:
            return cls("outdated", newest.date, SETTINGS_CHANGED, advice.when_outdated(newest.date))
        return cls(newest.verdict, newest.date)


def failures_of(manifest: Manifest, config: Config, now: dt.datetime) -> dict[dt.date, str]:
    """Why each night's last run failed. A try at a day that is not over yet says nothing of the monitor."""
    last = max(config.night_before(now), *manifest.nights, dt.date.min)
    return {date: failure.cause for date, failure in sorted(manifest.failures.items()) if date <= last}


def last_scheduled(config: Config, now: dt.datetime) -> dt.date:
    """The night of the schedule's last run. Later ones are not missing, since their time has not come."""
    start = now.astimezone(config.zone).replace(tzinfo=None, microsecond=0) + dt.timedelta(seconds=1)
    last: dt.datetime = _runs(config, start).get_prev(dt.datetime)
    return last.date() - _DAY


def expiry(manifest: Manifest, config: Config, now: dt.datetime) -> dt.datetime:
    """When the schedule first runs a night that is neither stored nor due yet."""
    night = max(last_scheduled(config, now), *manifest.nights, dt.date.min) + _DAY
    first: dt.datetime = _runs(config, dt.datetime.combine(night, dt.time.max)).get_next(dt.datetime)
    return first.replace(tzinfo=config.zone)


def _runs(config: Config, start: dt.datetime) -> croniter:
    """Prefect runs a copy of this library, on the zone's wall clock. Only `serve` refuses a bad schedule."""
    return croniter(config.schedule.cron if croniter.is_valid(config.schedule.cron) else "0 0 * * *", start)
