"""An ok accounts for every row, and stands only while its traffic is whole. All data is simulated."""

import numpy as np
import pytest

from tests.monitors import CLASSES, Site, day, traffic


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Its anchors settle each night. cppol's own data checks are slow, and play no part here."""
    monkeypatch.setattr("cppol.scan.checks.check_night", lambda *frames: ((), {}))
    return Site(tmp_path, "random", policy={"max_novel_mass": 0.1})


def healthy(site, numbers, pool=2000, anchors=200, **columns):
    for number in numbers:
        site.add_day(number, pool=pool, anchors=anchors, **columns)
        assert site.run(number)["verdict"] == "ok"


def window(record):
    return record["rules"]["novel_mass"]["window"]


@pytest.mark.parametrize("rows", [100, 1])
def test_a_far_smaller_day_is_measured_and_is_ok_only_when_vouched_for(site, rows):
    healthy(site, [1, 2])
    site.add_day(3, pool=rows, anchors=0)
    record = site.run(3)
    assert (record["verdict"], record["rows"]["pool"]) == ("undecided", rows)
    assert f'"{day(3)} is whole" to data.vouch' in record["reason"]
    site.configure(data={"vouch": [f"{day(3)} is whole"]})
    assert site.run(3)["verdict"] == "ok"


def test_a_small_day_can_be_a_breach_and_lies_in_no_later_ok(site):
    healthy(site, [1, 2])
    site.add_day(3, 0.6, pool=150, anchors=100)
    assert site.run(3)["verdict"] == "breach"
    site.add_day(4, pool=150, anchors=100)
    assert site.run(4)["verdict"] == "undecided"
    site.add_day(5, pool=2000, anchors=0)
    found = window(site.run(5))
    assert found is None or found["rows"] % 2000 == 0


def test_a_class_named_other_allows_no_ok_until_catch_all_is_set(site, rng):
    classes = [*CLASSES, "other"]
    site.write_pool(1, traffic(rng, 1000, classes=classes))
    site.write_anchors(1, traffic(rng, 200, classes=classes, prefix="anchor"))
    record = site.run(1)
    assert record["verdict"] == "undecided"
    assert 'data.columns.catch_all = ["other"], or []' in record["reason"]
    site.configure(data={"columns": {"catch_all": []}})
    assert site.run(1)["verdict"] == "ok"


def test_rows_of_another_model_allow_no_ok_until_vouched_for(site, rng):
    site.add_day(1, pool=1000, anchors=200, model="v1")
    site.write_pool(1, traffic(rng, 600, 0.5, prefix="new").assign(model="v2"), "canary")
    record = site.run(1)
    assert (record["verdict"], record["rows"]["read"]) == ("undecided", 1600)
    assert record["rows"]["left_out"] == {"other_model": 600}
    site.configure(data={"vouch": ["other models need no verdict"]})
    assert site.run(1)["verdict"] == "ok"


def test_an_ok_does_not_carry_to_other_traffic(site, rng):
    healthy(site, [1, 2])
    other = traffic(rng, 2000, 0.4, visible=False).drop(columns="label")
    site.folder.write(f"loans/{day(3)}/pool.parquet", other.to_parquet())
    site.configure(data={"pools": "loans/{date}/*"})
    assert site.run(3)["verdict"] == "undecided"
