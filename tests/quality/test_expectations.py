import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest

from cppol.quality import helper
from cppol.quality.expectations import check_night

ANCHORS = pd.DataFrame({"id": list(map(str, range(30))), "label": ["a", "b"] * 15}).assign(
    top=np.linspace(0.51, 0.99, 30), total=1.0, known=True, correct=True, gap=False
)
BATCHES = pd.DataFrame({"rows": [40, 0, 9], "rejected": [0, 1, 0], "min_top": [1 / 3, np.nan, 0.5]}).assign(
    max_top=[0.9, np.nan, 1.00001]
)


def failed(anchors=ANCHORS, batches=BATCHES):
    return {check.name: check.detail for check in check_night(anchors, batches)[0] if not check.passed}


def test_a_clean_night_passes_however_it_was_batched():
    checks, results = check_night(ANCHORS, BATCHES)
    assert all(check.passed for check in checks)
    assert sum(len(suite["results"]) for suite in json.loads(json.dumps(results)).values()) == len(checks)
    whole = pd.DataFrame({"rows": [49], "rejected": [1], "min_top": [1 / 3], "max_top": [1.00001]})
    assert check_night(ANCHORS, whole)[0] == checks
    assert check_night(ANCHORS, BATCHES)[1] == results


@pytest.mark.parametrize("rows", [0, 1])
def test_few_anchors_are_ordinary(rows):
    assert failed(ANCHORS[:rows]) == {}


FAULTS = {
    "some label differs from the model's prediction": (ANCHORS.assign(top=1 / 3.1), BATCHES),
    "most anchors are of known classes": (ANCHORS.assign(known=False), BATCHES),
    "anchors have labels": (ANCHORS.assign(gap=True, known=False, label=""), BATCHES),
    "anchors are of several classes": (ANCHORS.assign(label=["A", "a"] * 15), BATCHES),
    "anchor probabilities sum to about 1": (ANCHORS.assign(total=np.nan), BATCHES),
    "anchors are as precise as the pool": (ANCHORS.round(2), BATCHES),
    "no novel label looks like a missing value": (
        ANCHORS.assign(label=["NaN", "a", "b"] * 10, known=[False, True, True] * 10),
        BATCHES,
    ),
    "pool scores vary": (ANCHORS, BATCHES.assign(min_top=1.0, max_top=1.0)),
}


def test_each_check_fails_on_its_own_fault_also_in_threads():
    with ThreadPoolExecutor(4) as threads:
        found = dict(zip(FAULTS, threads.map(lambda fault: failed(*fault), FAULTS.values()), strict=True))
    assert {name: list(failures) for name, failures in found.items()} == {name: [name] for name in FAULTS}
    assert "names probably don't match" in str(found["most anchors are of known classes"])


def test_the_helper_gives_the_same_checks_and_its_death_costs_only_time():
    here = check_night(ANCHORS, BATCHES)
    with helper.started():
        assert check_night(ANCHORS, BATCHES) == here
        assert (process := helper.call(os.getpid)) != os.getpid()
        with pytest.raises(ValueError, match="nonsense"):  # it ends the helper, and is raised again here
            helper.call(int, "nonsense")
        assert check_night(ANCHORS, BATCHES) == here
    assert not psutil.pid_exists(process)


def test_the_helper_imports_great_expectations_only_once_it_is_woken(tmp_path):
    (tmp_path / "great_expectations.py").write_text("")
    program = """
from cppol.quality import helper
with helper.started():
    for step in (lambda: None, helper.wake):
        step()
        print(helper.call(eval, "'great_expectations' in sys.modules"))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).split() == [
        b"False",
        b"True",
    ]
