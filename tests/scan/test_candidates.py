"""The rows that a night keeps for its sample are those whose clocks tick first."""

import numpy as np
import pandas as pd
import pytest

from cppol.evidence.night import StoredNight
from cppol.pipeline.monitor import open_monitor
from cppol.records.row_keys import clock_times
from cppol.scan.candidates import sample_keys
from tests.monitors import Site, day, traffic

POOL = traffic(np.random.default_rng(0), 20_000, 0.02)


def candidates(folder, files=1, pool=POOL, **sections):
    site = Site(folder, **sections)
    for number in range(files):
        site.write_pool(1, pool[number::files], f"part{number}")
    site.run(1)
    monitor = open_monitor(site.location)
    kept = StoredNight(monitor.store, monitor.config, day(1)).stored.candidates
    return kept.select(["id", "tick", "weight"]).to_pandas(), site.predictions(1)


def test_they_are_the_first_ticks_of_the_whole_pool_however_it_is_split(tmp_path):
    kept, rows = candidates(tmp_path / "whole")
    pd.testing.assert_frame_equal(kept, candidates(tmp_path / "split", files=7)[0])
    favoured = rows["score"] >= rows["score"][rows["id"].isin(kept["id"][kept["weight"] == 3])].min()
    assert favoured.mean() == pytest.approx(0.05, abs=0.01)
    base, second = (
        clock_times(sample_keys(rows["id_key"].to_numpy(), "test", day(1), kind))
        for kind in ("pool", "score")
    )
    ticks = pd.Series(np.where(favoured, np.minimum(base, second / 2), base), rows["id"]).sort_values()
    assert len(kept) >= 2000
    assert kept["id"].tolist() == ticks.index[: len(kept)].tolist()
    assert kept["tick"].to_numpy() == pytest.approx(ticks.to_numpy()[: len(kept)])


def test_another_monitors_rows_in_the_file_take_none_of_their_places(tmp_path):
    pool = POOL.assign(app=["ours", "theirs", "theirs", "theirs"] * 5000)
    shared = candidates(tmp_path / "shared", pool=pool, data={"where": {"app": "ours"}})[0]
    pd.testing.assert_frame_equal(shared, candidates(tmp_path / "own", pool=pool[::4])[0])


@pytest.mark.parametrize("labeling", [{"sampling": "uniform"}, {"monthly_budget": 0}])
def test_no_row_is_favoured_if_the_sample_is_uniform_or_nobody_will_label_it(tmp_path, labeling):
    assert set(candidates(tmp_path, labeling=labeling)[0]["weight"]) == {1}
