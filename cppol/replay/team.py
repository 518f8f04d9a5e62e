"""A simulated labeling team, which works through the same sheets and folders as a real one."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cppol.errors import InputError
from cppol.replay.traffic import Table
from cppol.stats.results import Ints
from cppol.store.folders import Folder


@dataclass(frozen=True)
class Team:
    delay: int = 1  # nights from a request to the run that finds its answers
    skip_rate: float = 0.0
    error_rate: float = 0.0  # a wrong answer is the label of a row drawn at random from the night's pool

    def __post_init__(self) -> None:
        if self.delay < 1 or not (0 <= self.skip_rate <= 1 and 0 <= self.error_rate <= 1):
            raise InputError(
                "--delay must be at least 1, and --skip-rate and --error-rate must lie in [0, 1]."
            )

    def fill(self, folder: Folder, sheet: str, table: Table, pool: Ints, seed: Sequence[int]) -> None:
        rng = np.random.default_rng(seed)
        lines = pd.read_csv(io.BytesIO(folder.read(sheet)), dtype=str, keep_default_na=False)
        rows = pool[lines["id"].str.rsplit("-", n=1).str[-1].astype(int).to_numpy()]
        wrong = rng.random(len(rows)) < self.error_rate
        rows[wrong] = rng.choice(pool, wrong.sum())
        lines["label"] = np.where(
            rng.random(len(rows)) < self.skip_rate, "?", table.rows["label"].to_numpy()[rows]
        )
        folder.write(sheet.replace("requests/", "labels/"), lines.to_csv(index=False).encode())
