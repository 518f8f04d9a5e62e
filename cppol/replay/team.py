"""A simulated labeling team, which works through the same sheets and folders as a real one."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cppol.errors import InputError
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.replay.days import Table
from cppol.stats.results import Ints


@dataclass(frozen=True)
class Team:
    """It errs afresh on each line, so a second opinion is independent of the first."""

    delay: int = 1  # the working days that a sheet takes
    skip_rate: float = 0.0
    error_rate: float = 0.0  # a wrong answer is the label of a row drawn at random from the night's pool
    false_novel_rate: float = 0.0  # the share of rows to which it gives the name of no class
    weekdays: bool = False  # it does not work on Saturdays and Sundays

    def __post_init__(self) -> None:
        rates = self.skip_rate, self.error_rate, self.false_novel_rate
        if not 1 <= self.delay <= 10**5 or not all(0 <= rate <= 1 for rate in rates):
            raise InputError(
                "--delay must lie in [1, 100000], and --skip-rate, --error-rate and --false-novel-rate "
                "in [0, 1]."
            )

    def done_by(self, night: dt.date) -> dt.date:
        """The night whose run finds the answers to this night's sheet.

        A night is run early on the next morning, so the team starts on that day, and what it does on
        a day is found by the run of that day's night.
        """
        week = "1111100" if self.weekdays else "1111111"
        start = np.datetime64(night + dt.timedelta(1))
        return dt.date.fromisoformat(str(np.busday_offset(start, self.delay - 1, "forward", week)))

    def answer(
        self, table: Table, pool: Ints, places: Ints, rng: np.random.Generator
    ) -> tuple[NDArray[np.object_], Ints]:
        """What it writes for these places of a pool, and the same as a class's index, novel or a gap."""
        wrong, false, skipped = (
            rng.random(len(places)) < rate
            for rate in (self.error_rate, self.false_novel_rate, self.skip_rate)
        )
        rows = np.where(wrong, rng.choice(pool, len(places)), pool[places])
        names, codes = table.rows["label"].iloc[rows].to_numpy(object, copy=True), table.labels[rows]
        names[false], codes[false] = "something unheard of", NOVEL_LABEL
        names[skipped], codes[skipped] = "?", GAP
        return names, codes
