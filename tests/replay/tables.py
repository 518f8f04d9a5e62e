"""A simulated table to replay."""

import numpy as np

from cppol.replay import bank


def bank_table(rows=20_000):
    """A fifth of its rows are novel."""
    rng = np.random.default_rng(0)
    return bank.as_table(bank.served(rng, bank.draw_labels(rng, rows, 0.15, 0.05), bank.CLASSES))
