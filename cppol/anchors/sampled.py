"""The sample's rows from earlier nights, which calibrate beside the user's anchors."""

import datetime as dt
from contextlib import suppress

import numpy as np
import pandas as pd

from cppol.anchors.rows import no_anchors, score_name
from cppol.anchors.thresholds import set_method
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.records.rules import RULES, limits
from cppol.records.scan import SampleAnchors
from cppol.store.store import Store


def sampled_anchors(store: Store, config: Config, night: dt.date) -> pd.DataFrame:
    """As the store has them now. Answers that come later calibrate later nights, and cause no new scan."""
    # A window's proof needs each row's outcome to be free of which rows the window samples. So where a rule
    # reads the sets, a night's sample calibrates only the nights that share no window with it.
    reads_sets = any(RULES[name].uses_sets for name in limits(config.policy))
    name, method, found = score_name(config), set_method(config.conformal), list[tuple[int, SampleAnchors]]()
    days = config.data.calibration_days
    nights = store.manifest.between(
        night - dt.timedelta(days - 1), night - dt.timedelta(config.policy.window_days if reads_sets else 1)
    )
    paths = [(one.brief.date, one.sample_anchors) for one in nights]
    paths += [(kept.night, kept.path) for kept in store.manifest.candidates.values()]  # by `cppol compare`
    for date, path in paths:
        with suppress(DamagedStoreError):
            if path and 0 < (age := (night - date).days) < days:
                rows = store.read(SampleAnchors, path)
                found += [(age, rows)] if rows.score_name == name and rows.label else []
    if not found:
        return no_anchors(config)

    def joined(field: str, kind: type) -> np.ndarray:
        return np.array([value for _, rows in found for value in getattr(rows, field)], kind)

    sizes = [len(rows.label) for _, rows in found]
    return pd.DataFrame(
        {field: joined(field, np.int64) for field in ("label", "predicted")}
        | {field: joined(field, float) for field in ("confidence", "score")}
        | {"conformity": joined(method, float), "id_key": joined("id_key", np.uint64)}
        | {"version": joined("version", object), "age": np.repeat([age for age, _ in found], sizes)}
        | {"logged": np.repeat([np.inf if rows.logged is None else rows.logged for _, rows in found], sizes)}
        | {
            "id": "",
            "name": "",
            "model": "",
            "segment": "",
            "total": 1.0,
            "from_pool": False,
            "sampled": True,
        }
    )
