"""The sample's labeled rows from earlier nights, which calibrate beside the user's anchors."""

import datetime as dt
from contextlib import suppress

import numpy as np
import pandas as pd

from cppol.anchors.rows import cut_to, no_anchors, score_name
from cppol.anchors.thresholds import set_method
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.records.rules import RULES, limits
from cppol.records.scan import SampleAnchors
from cppol.store.store import Store


def sampled_anchors(
    store: Store, config: Config, night: dt.date, model: str, logged: int | None, catch_all: tuple[int, ...]
) -> pd.DataFrame:
    """As the store has them now. Answers that come later calibrate later nights, and cause no new scan."""
    # A window's proof needs each row's outcome to be free of which rows the window samples. So where a rule
    # reads the sets, a night's sample calibrates only the nights that share no window with it.
    reads_sets = any(RULES[name].uses_sets for name in limits(config.policy))
    name, method, found = score_name(config), set_method(config.conformal), dict[int, SampleAnchors]()
    paths = {}
    for age in range(config.policy.window_days if reads_sets else 1, config.data.calibration_days):
        stored = store.manifest.nights.get(night - dt.timedelta(age))
        if stored and stored.sample_anchors and stored.brief.model.key == model:
            paths[age] = stored.sample_anchors
    # Those that `cppol compare` kept are of another model's nights, which share no window with this one.
    if (kept := store.manifest.candidates.get(model)) and night > kept.night:
        paths |= {age: kept.path} if (age := (night - kept.night).days) < config.data.calibration_days else {}
    for age, path in paths.items():
        with suppress(DamagedStoreError):
            if (rows := store.read(SampleAnchors, path)).score_name == name and rows.label:
                found[age] = rows
    if not found:
        return no_anchors(config)

    def joined(field: str, kind: type) -> np.ndarray:
        return np.array([value for rows in found.values() for value in getattr(rows, field)], kind)

    frame = pd.DataFrame(
        {field: joined(field, np.int64) for field in ("label", "predicted")}
        | {field: joined(field, float) for field in ("confidence", "score")}
        | {"conformity": joined(method, float), "id_key": joined("id_key", np.uint64)}
        | {"age": np.repeat(list(found), [len(rows.label) for rows in found.values()])}
        | {"id": "", "name": "", "segment": "", "total": 1.0, "from_pool": False, "sampled": True}
    )
    return pd.concat(
        cut_to(logged, frame[frame["age"] == age], rows.logged, config, catch_all)
        for age, rows in found.items()
    )
