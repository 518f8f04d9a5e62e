"""Topics and gathering through the commands, on real text; and the coverage of topics' shares."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.validation.page import real_file, real_table, table
from cppol.pipeline.monitor import open_monitor
from cppol.topics.groups import find_groups
from cppol.topics.view import look_at
from tests.monitors import Site, day

SEEDS, ANCHORS, POOL, EACH, EXAMPLES = 5, 2000, 4000, 100, 30


def first_night(folder, name, seed, each=EACH, source="text"):
    """A monitor after one night with four new classes, and their names. No row is drawn twice."""
    data, rng = real_table(name), np.random.default_rng(seed)
    sizes = data["label"][data["is_novel"] & (data["label"] != "oos")].value_counts()
    new = rng.choice(sorted(sizes.index[sizes >= EACH]), 4, replace=False)
    known = rng.permutation(np.flatnonzero(~data["is_novel"]))
    novel = [rng.choice(np.flatnonzero(data["label"] == one), each, replace=False) for one in new]
    pool = rng.permutation(np.concatenate([known[ANCHORS:][: POOL - 4 * each], *novel]))
    rows, settings = data.drop(columns="is_novel"), {"text": {"show": ["text"]}, "outputs": {}}.get(source)
    if settings is None:
        rows, settings = (
            rows.assign(vector=list(np.load(real_file(f"{name}_emb.npy")))),
            {"embedding": "vector"},
        )
    # The team's names are the data set's, and some of those are close to a known class's.
    site = Site(folder, data=settings, labeling={"aliases": {one: one for one in map(str, new)}})
    site.write_anchors(1, rows.iloc[known[:ANCHORS]])
    site.write_pool(1, rows.iloc[pool])
    site.run(1)
    return site, set(new)
