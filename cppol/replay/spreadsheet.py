"""The habit that cppol is compared with: a fixed uniform sample of each week's traffic."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence

import numpy as np

from cppol.config import Config
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.replay.days import Day, Table
from cppol.replay.score import Claim, Conduct
from cppol.replay.team import Team
from cppol.stats.sampling.binomial import clopper_pearson

ROWS, NIGHTS = 231, 7


def spreadsheet(table: Table, days: Sequence[Day], team: Team, config: Config, seed: int) -> Conduct:
    """A sheet goes out on the first night, as a monitor's does, and then on every seventh.

    Each holds rows of the nights since the last one, and its verdict stands until the next is back.
    """
    first, last = days[0].night, days[-1].night
    verdicts, labels, charged, sheets = dict[dt.date, Claim | None](), Counter[dt.date](), 0, 0
    for offset in range(0, (last - first).days + 1, NIGHTS):
        night, rng = first + dt.timedelta(offset), np.random.default_rng([seed, offset, 0, 2])
        if not (week := [day for day in days if 0 <= (night - day.night).days < NIGHTS]):
            continue
        pool = np.concatenate([day.pool.truth for day in week])
        places = rng.choice(len(pool), min(ROWS, len(pool)), replace=False)
        charged, sheets = charged + len(places), sheets + 1
        if (back := team.done_by(night)) <= last:
            _, codes = team.answer(table, pool, places, rng)
            lower, upper = _bounds(
                int((codes == NOVEL_LABEL).sum()), int((codes == GAP).sum()), len(pool), config
            )
            limit, ends = config.policy.max_novel_mass, (week[0].night, week[-1].night)
            verdicts[back] = (
                Claim("ok", *ends) if upper <= limit else Claim("breach", *ends) if lower > limit else None
            )
            labels[back] += len(places)
    given = {
        day.night: next((verdicts[back] for back in reversed(verdicts) if back <= day.night), None)
        for day in days
    }
    return Conduct(given, frozenset(filter(None, verdicts.values())), labels, charged, sheets)


def _bounds(novel: int, skipped: int, population: int, config: Config) -> tuple[float, float]:
    """A skipped row counts at its worst for each end, as in cppol. A week that is labeled whole is exact."""
    if population <= ROWS:
        return novel / population, (novel + skipped) / population
    lower, upper = clopper_pearson(novel, skipped, ROWS, config.novel_mass.delta)
    return float(lower), float(upper)
