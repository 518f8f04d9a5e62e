"""A cell's content is in no message that is stored. The terminal shows it."""

import json
import traceback

import numpy as np
import pytest

from cppol.errors import InputError, fit_for_a_log
from tests.monitors import Site, cppol, day, traffic

CARD = "4111111111111111"


def twice_in_the_pool(pool, anchors):
    pool.loc[:1, "id"] = CARD


def twice_in_the_anchors(pool, anchors):
    anchors.loc[:1, "id"] = CARD


def in_one_bad_row(pool, anchors):
    pool.loc[0, ["id", "p_login"]] = CARD, np.nan


def in_many_bad_rows(pool, anchors):
    in_one_bad_row(pool, anchors)
    pool.loc[:50, "p_login"] = np.nan


def as_every_label(pool, anchors):
    anchors["label"] = CARD


def stored(site):
    return [
        path
        for path in site.files()
        if path.endswith((".json", ".html")) and CARD.encode() in site.folder.read(path)
    ]


@pytest.mark.parametrize("report", [True], indirect=True)
@pytest.mark.parametrize(
    "plant", [twice_in_the_pool, twice_in_the_anchors, in_one_bad_row, in_many_bad_rows, as_every_label]
)
def test_a_bad_files_cell_reaches_only_the_terminal(tmp_path, monkeypatch, plant):
    monkeypatch.setattr("cppol.scan.checks.check_night", lambda *frames: ((), {}))
    site, rng = Site(tmp_path, labeling={"monthly_budget": 0}), np.random.default_rng(0)
    pool, anchors = traffic(rng, 2000), traffic(rng, 100, prefix="anchor")
    site.add_day(1, pool=2000, anchors=100)
    plant(pool, anchors)
    site.write_pool(2, pool)
    site.write_anchors(2, anchors)
    result, checked = site.backfill(1, 2), cppol("check", tmp_path, "--date", day(2))
    assert (CARD in result.err, CARD in checked.out + checked.err) == (result.status == 2, True)
    assert stored(site) == []


def test_a_suites_stored_results_hold_no_value(tmp_path):
    site = Site(tmp_path, labeling={"monthly_budget": 0}, expectations={"pool": "suite.json"})
    site.add_day(1, pool=200, anchors=100, card=CARD, serial=int(CARD))
    tests = {
        "expect_column_values_to_be_in_set": {"column": "card", "value_set": ["none"]},
        "expect_column_distinct_values_to_be_in_set": {"column": "card", "value_set": ["none"]},
        "expect_column_max_to_be_between": {"column": "serial", "max_value": 1},
    }
    suite = [{"type": kind, "kwargs": given, "severity": "warning"} for kind, given in tests.items()]
    site.folder.write("suite.json", json.dumps({"expectations": suite}).encode())
    warnings = site.run(1)["warnings"]
    assert (len(warnings), "4.111" in str(warnings), stored(site)) == (3, False, [])


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_logged_traceback_holds_no_other_librarys_message(wrapped):
    def step():
        try:
            float(CARD + "x")
        except ValueError as error:
            raise InputError("It is no number.") if wrapped else error  # noqa: B904

    with pytest.raises(InputError if wrapped else RuntimeError) as caught, fit_for_a_log():
        step()
    text = "".join(traceback.format_exception(caught.value))
    assert (CARD in text, "in step" in text) == (False, True)
