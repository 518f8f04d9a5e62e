"""Whether the budget and the team's days can keep a window proved."""

import math
from itertools import pairwise

from cppol import phrases
from cppol.config import WEEKDAYS, Config
from cppol.requests.sample_size import first_stage, nightly_cost

_TOP_UPS = 1.2  # healthy traffic sometimes needs a second stage
_TURNAROUND = 3  # nights, with a weekend


def sample_cost(config: Config) -> str:
    rows, price = nightly_cost(first_stage(config), config) * _TOP_UPS, config.labeling.price
    cost = f", or {31 * rows * price:,.0f} a month at your price" if price else ""
    return f"about {math.ceil(rows):,} labels a night while traffic is healthy{cost}"


def misfits(config: Config) -> list[str]:
    """Each setting that would leave healthy nights undecided, with the value that would not."""
    policy, labeling, size = config.policy, config.labeling, first_stage(config)
    nightly, found = nightly_cost(size, config) * _TOP_UPS, []
    monthly = math.ceil(31 * nightly / 10) * 10
    if 0 < labeling.monthly_budget < monthly:
        days = math.ceil(policy.window_days * monthly / labeling.monthly_budget)
        longer = f", or policy.evidence_days to {days}" if days <= 366 and policy.window_days > 1 else ""
        found.append(
            f"labeling.monthly_budget is {labeling.monthly_budget:,} rows, too few for the standing sample, "
            f"so nights will be undecided once it is spent. Raise it to {monthly:,}{longer}."
        )
    days_of_week = sorted({WEEKDAYS.index(day) for day in labeling.days})
    longest = max(later - day for day, later in pairwise([*days_of_week, days_of_week[0] + 7]))
    if (
        policy.evidence_days
        and not labeling.daily
        and policy.max_lag_days < (lag := longest + _TURNAROUND - 1)
    ):
        found.append(
            f"Up to {phrases.plural(longest, 'day')} pass between sheets (labeling.days), so an ok lapses "
            f"before the next is back. Raise policy.max_lag_days to {lag}."
        )
    if labeling.max_per_request < (sheet := min(size, math.ceil(nightly * longest))):
        found.append(f"labeling.max_per_request is too small for a sheet. Raise it to {sheet:,}.")
    return found
