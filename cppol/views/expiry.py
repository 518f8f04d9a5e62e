"""When a page stops being current."""

import datetime as dt
from contextlib import suppress

from croniter import CroniterError, croniter

from cppol.config import Config


def next_night_due(config: Config, now: dt.datetime) -> dt.datetime:
    """The schedule's first run after today, which is the first to measure a night that is not over yet."""
    midnight = dt.datetime.combine(
        now.astimezone(config.zone).date() + dt.timedelta(1), dt.time(), config.zone
    )
    with suppress(CroniterError):  # Prefect runs a copy of this library, on the zone's wall clock
        runs = croniter(config.schedule.cron, midnight.replace(tzinfo=None) - dt.timedelta(seconds=1))
        due: dt.datetime = runs.get_next(dt.datetime)
        return due.replace(tzinfo=config.zone)
    return midnight
