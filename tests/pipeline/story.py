"""Six simulated nights, which must give the same figures however they are run."""

import tempfile
from functools import cache

import numpy as np

from cppol.pipeline.monitor import locked
from cppol.pipeline.runs import run_night
from cppol.pipeline.steps import Steps
from cppol.records.base import seed
from cppol.store.store import Store
from tests.monitors import Site, day, figures, traffic

NIGHTS = range(1, 7)
NO_REPORT = Steps(draw_report=lambda store, config: None)
_NOVEL = {1: 0.0, 2: 0.01, 3: 0.04, 4: 0.05, 5: 0.2, 6: 0.3}


def six_days(location, **sections):
    """A pool comes in two files. Night 3 brings no anchors, and night 2 two files of them."""
    site = Site(location, "random", data={"calibration_days": 4}, **sections)
    for number in NIGHTS:
        rng = np.random.default_rng(seed("story", number))
        pool = traffic(rng, 600, _NOVEL[number])
        site.write_pool(number, pool[:250], "first")
        site.write_pool(number, pool[250:], "second")
        if number != 3:
            site.write_anchors(number, traffic(rng, 200, _NOVEL[number], prefix="anchor"))
        if number == 2:
            site.write_anchors(number, traffic(rng, 80, _NOVEL[number], prefix="late"), "late")
    return site


def run(location, number, steps=NO_REPORT):
    with locked(location) as monitor:
        return run_night(monitor, day(number), steps)


def stored_figures(site):
    store = Store.open(site.folder)
    return [figures(store.record(night).model_dump(mode="json")) for night in sorted(store.manifest.nights)]


@cache
def nightly_figures():
    with tempfile.TemporaryDirectory() as folder:
        site = six_days(folder)
        for number in NIGHTS:
            run(site.location, number)
        return stored_figures(site)


def litter(site):
    """Files under results/nights that the manifest does not lead to."""
    folders = Store.open(site.folder).manifest.folders
    kept = tuple(f"results/nights/{night}/{stamp}/" for night in folders for stamp in folders[night])
    return [path for path in site.files("results/nights/") if not path.startswith(kept)]
