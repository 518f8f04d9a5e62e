"""Simulated anchors whose labels name the classes in another way than the model does."""

import numpy as np
import pandas as pd
import pytest

from cppol.errors import InputError
from cppol.quality.agreement import AGREEMENT_CHECK, refuse_chance_agreement
from tests.inputs.support import config_of


def anchors(rng, rows, shares, accuracy, confidence=0.9):
    truth = rng.choice(len(shares), rows, p=shares)
    wrong = (truth + rng.integers(1, len(shares), rows)) % len(shares)
    predicted = np.where(rng.random(rows) < accuracy, truth, wrong)
    return pd.DataFrame({"label": truth, "predicted": predicted, "confidence": confidence})


@pytest.mark.parametrize(
    ("classes", "relabel", "cause"),
    [
        ("0123", lambda it: np.where(it < 3, it + 1, -1), 'count from 1.*"1" = "0".*"4" = "3"'),
        ("123", lambda it: it - 1, 'count from 0.*"0" = "1"'),
        ("01", lambda it: np.where(it < 1, 1, -1), "count from 1"),
        ("ab", lambda it: 1 - it, "another order.*'a' where it says 'b'"),
        ("abcd", lambda it: np.roll(it, 1), "beside its own row"),
    ],
)
def test_labels_at_chance_stop_the_night_with_their_cause(classes, relabel, cause):
    rows = anchors(np.random.default_rng(0), 100, [1 / len(classes)] * len(classes), 0.92)
    rows["label"] = relabel(rows["label"].to_numpy())
    with pytest.raises(InputError, match=cause):
        refuse_chance_agreement(rows, classes, config_of())
    refuse_chance_agreement(rows, classes, config_of({"vouch": [AGREEMENT_CHECK]}))


@pytest.mark.parametrize("rows", [3, 20, 100, 2000])
@pytest.mark.parametrize(
    ("shares", "accuracy", "confidence"),
    [([0.5, 0.5], 0.8, 1), ([0.5, 0.5], 0.55, 0.55), ([0.2] * 5, 0.6, 0.95), ([0.97, 0.03], 0.9, 1)],
)
def test_a_weak_model_or_a_few_rows_stop_nothing(rows, shares, accuracy, confidence):
    rng = np.random.default_rng(rows)
    for _ in range(20):
        refuse_chance_agreement(anchors(rng, rows, shares, accuracy, confidence), "abcde", config_of())
