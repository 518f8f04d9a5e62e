"""What the month has spent, and whether the settings can hold the sample."""

import pytest

from cppol.config import Config, Labeling
from cppol.records.ledger import Request
from cppol.requests import budget
from cppol.requests.forecast import forecast
from cppol.store.folders import open_folder
from cppol.store.store import Store
from tests.monitors import day


def audit(number, status, **fields):
    blank = dict.fromkeys(("id", "model", "sheet", "why", "body"), "")
    return Request(
        purpose="audit",
        night=day(number),
        opened=day(number),
        rows=300,
        charged=300,
        status=status,
        **blank,
        **fields,
    )


def test_a_request_that_was_called_off_pays_only_for_its_answers():
    requests = [audit(1, "expired", answered=40, gaps=2), audit(2, "settled", answered=10), audit(32, "open")]
    assert budget.spent(requests, day(15)) == 342


def test_nothing_after_its_month_changes_what_a_request_paid():
    late = audit(1, "cancelled", closed=day(2), answered=90, late=50, price=0.5)
    requests = [late, audit(30, "expired", closed=day(44), answered=10), audit(32, "open")]
    assert budget.spent(requests, day(15)) == 40 + 300
    assert budget.spent_money(requests, day(15), Labeling(price=2)) == 40 * 0.5 + 300 * 2


@pytest.mark.parametrize(
    ("labeling", "policy", "remedy"),
    [
        ({}, {}, ""),
        ({"monthly_budget": 0}, {}, ""),
        (
            {"monthly_budget": 600},
            {},
            "monthly_budget to 1,300, or policy.evidence_days to 19, or move that limit.",
        ),
        ({"monthly_budget": 600}, {"evidence_days": 19}, ""),
        ({"monthly_budget": 1300}, {}, ""),
        ({"days": ["Monday"]}, {}, "Raise policy.max_lag_days to 9."),
        ({"days": ["mon"]}, {"max_lag_days": 9}, ""),
        ({"max_per_request": 20}, {}, "Raise it to 29."),
    ],
)
def test_a_setting_that_cannot_hold_the_sample_comes_with_one_that_can(tmp_path, labeling, policy, remedy):
    config = Config(name="m", data={"anchor_sampling": "random"}, labeling=labeling, policy=policy)
    lines = forecast(Store.open(open_folder(str(tmp_path))), config, None)
    assert [line[-len(remedy) :] for line in lines if line.startswith("Warning")] == (
        [remedy] if remedy else []
    )
