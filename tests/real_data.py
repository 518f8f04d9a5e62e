"""The public tables with real model outputs, which are not part of the repository."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FOLDER = Path(os.environ.get("CPPOL_DATA", Path(__file__).parents[2] / "shared" / "data"))


def real_file(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"{name} is not here: set CPPOL_DATA to the folder of public tables")
    return FOLDER / name


@cache
def real_table(name):
    return pd.read_parquet(real_file(f"{name}.parquet"))


def draw(table, rows, novel_share, rng):
    """Row numbers drawn with replacement, each novel with the given chance."""
    novel = table["is_novel"].to_numpy()
    drawn = rng.choice(np.flatnonzero(~novel), rows)
    swap = rng.random(rows) < novel_share
    if swap.any():
        drawn[swap] = rng.choice(np.flatnonzero(novel), swap.sum())
    return drawn
