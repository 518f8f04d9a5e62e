"""When a page stops being current."""

import datetime as dt
from contextlib import suppress

from cronsim import CronSim, CronSimError

from cppol.config import Config


def next_night_due(config: Config, now: dt.datetime) -> dt.datetime:
    """The schedule's first run after today, which is the first to measure a night that is not over yet."""
    midnight = dt.datetime.combine(
        now.astimezone(config.zone).date() + dt.timedelta(1), dt.time(), config.zone
    )
    fields = config.schedule.cron.split()[:5]  # Prefect takes a sixth, for seconds
    with suppress(CronSimError, StopIteration):
        return next(CronSim(" ".join(fields), midnight - dt.timedelta(seconds=1)))
    return midnight
