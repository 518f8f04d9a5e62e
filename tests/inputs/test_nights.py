"""What the reading of files means for a whole night."""

import numpy as np
import pytest

from cppol.pipeline.monitor import open_monitor
from cppol.pipeline.schedule import wait_for_pool
from tests.monitors import CLASSES, Site, day, traffic


def two_days(folder, **data):
    site = Site(folder, "random", data=data)
    for number in (1, 2):
        site.add_day(number, anchors=100, pool=200)
    return site


def test_a_date_in_capitals_gives_the_whole_window(tmp_path):
    site = two_days(tmp_path, anchors="anchors/{DATE}/*", pools="pools/{Date}/*")
    assert (
        site.run(2)["rows"]["calibration"] == two_days(tmp_path / "plain").run(2)["rows"]["calibration"] > 100
    )
    assert f"no file matches pools/{day(3)}/*" in site.try_run(3).err


@pytest.mark.parametrize("role", ["pools", "anchors"])
def test_a_scheduled_run_waits_for_a_folder_that_is_being_written(tmp_path, role):
    site, pauses = two_days(tmp_path), []
    site.folder.write(f"{role}/{day(2)}/_temporary/0/part-1.parquet", b"")
    result = site.try_run(2)
    assert (result.status, "not complete yet" in result.err) == (2, True)

    def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) == 3:
            site.folder.write(f"{role}/{day(2)}/_SUCCESS", b"")

    wait_for_pool(site.folder, open_monitor(site.location).config, day(2), 3600, sleep)
    assert len(pauses) == 3 + (role == "pools")  # one more, to see that the pool has stopped changing


def test_incomplete_anchors_stop_only_their_own_night_and_count_once_whole(tmp_path):
    site = two_days(tmp_path)
    site.folder.write(f"anchors/{day(1)}/_temporary/0/part-1.parquet", b"")
    assert "not complete yet" in site.try_run(1).err
    without = site.run(2)
    assert any("not complete yet" in warning for warning in without["warnings"])
    site.folder.write(f"anchors/{day(1)}/_SUCCESS", b"")
    assert site.run(2)["rows"]["calibration"] > without["rows"]["calibration"]


def test_a_class_named_consumer_is_not_taken_for_a_wrong_sum(tmp_path):
    site = Site(tmp_path)
    site.add_day(1, anchors=100, pool=200)
    other = traffic(np.random.default_rng(0), 100, classes=["consumer", *CLASSES[:2]], prefix="other")
    site.write_anchors(1, other.assign(p_consumer=other["p_consumer"].mask(other.index < 5)), "other")
    assert any("or one with other classes" in warning for warning in site.run(1)["warnings"])
