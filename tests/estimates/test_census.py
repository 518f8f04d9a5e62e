import pickle

import numpy as np
import pytest

from cppol.estimates.audit_readings import AuditReader
from cppol.requests.audit_plan import plan_audit
from cppol.stats.sampling import weighted_draws
from tests.estimates import labeled_nights as nights


@pytest.fixture(autouse=True)
def each_bet_once(monkeypatch):
    """A gap counts at its worst, so an answer leaves the draws of one side as they were."""
    lower, found = weighted_draws._lower, {}

    def once(kinds, *rest):
        key = pickle.dumps((kinds.shares, kinds.weights, kinds.logits, rest))
        if key not in found:
            found[key] = lower(kinds, *rest)
        return found[key]

    monkeypatch.setattr(weighted_draws, "_lower", once)


@pytest.mark.parametrize(("share", "size", "half_way"), [(0.01, 500, "audit-betting"), (0.3, 30, "census")])
def test_the_interval_of_a_census_narrows_with_every_answer(share, size, half_way):
    rows = nights.traffic(nights.simulated_table(), size, share, np.random.default_rng(0))
    pool = nights.pool_of(rows)
    plan = plan_audit(pool.cells, nights.NO_PAST, size, seed=0)
    answers, lines, found = nights.picked(rows, plan), np.arange(size), []
    for count in lines + 1:
        audit = nights.audit_of(pool, plan, nights.with_gaps(answers, lines >= count))
        found.append(AuditReader(audit, pool.cells, lines, 0, "").rule("novel_mass"))
    ends = np.array([reading.ends[:4, 0] for reading in found])
    assert (np.diff(ends, axis=0) * [1, -1, 1, -1]).min() >= 0
    assert ends[-1] == pytest.approx(nights.truths(rows)["novel_mass"])
    assert (found[size // 2].method, found[-1].method) == (half_way, "census")
    # It is called a census only where the bets add nothing to counting the gaps at their worst.
    lower, upper = ends[size // 2, :2]
    assert (upper - lower == pytest.approx(found[size // 2].gaps / size)) == (half_way == "census")
