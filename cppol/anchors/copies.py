"""Earlier days' anchors as stored scans hold them. These serve when the user's files are gone."""

import datetime as dt
from collections.abc import Collection
from contextlib import suppress
from functools import cache, cached_property
from typing import cast

import numpy as np
import pandas as pd

from cppol.anchors.rows import label_codes, no_anchors, relabeled, score_name, stacked
from cppol.anchors.thresholds import set_method
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.inputs.night_files import files_key
from cppol.store.store import Store


class Copies:
    def __init__(self, store: Store, config: Config, night: dt.date) -> None:
        self._store, self._config, self._night = store, config, night
        self._read, self._classes = cache(self._stored), dict[str, tuple[str, ...]]()

    def of(self, day: dt.date) -> pd.DataFrame:
        """Each version's, from that day's own night, or else from the newest night that it served."""
        night = self._store.manifest.nights.get(day)
        if night and night.fingerprint.own_anchors == files_key(()):
            return no_anchors(self._config)
        served = {one.key for one in night.brief.models} if night else set()
        frames = [by_day[day] for key, by_day in self._newest.items() if day in by_day and key not in served]
        if night and len(own := self._read(day)):
            # Only a night's own anchors keep the label as it was written.
            frames += [self.relabeled(own[own["day"] == day])]
        return stacked(frames, self._config).drop(columns="day", errors="ignore")

    def relabeled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Copies, with each `name` as today's aliases read it."""
        frames = []
        for key, own in rows.groupby("version", sort=False):
            index = self._config.class_index(self._classes[str(key)])
            frames.append(relabeled(own, label_codes(own["name"].tolist(), index, "The stored anchors")))
        return stacked(frames, self._config)

    def newest(self, other_than: Collection[str]) -> pd.DataFrame:
        """For each other recent version, the newest day's anchors that calibrated it, with their `age`."""
        frames = [
            by_day[day].drop(columns="day").assign(age=(self._night - day).days)
            for key, by_day in self._newest.items()
            if key not in other_than and by_day and (day := max(by_day)) < self._night
        ]
        return stacked(frames, self._config)

    @cached_property
    def _newest(self) -> dict[str, dict[dt.date, pd.DataFrame]]:
        """By version and day: the anchors of the newest night of each version that has served of late."""
        manifest, night = self._store.manifest, self._night
        briefs = manifest.briefs(night - dt.timedelta(self._config.data.calibration_days), night)
        dates = {
            served.key: brief.date if served.calibration else None
            for brief in briefs or manifest.briefs(last=night)[-1:]
            for served in brief.models
        }
        frames = {key: rows for key, date in dates.items() if date and len(rows := self._read(date))}
        return {
            key: {cast(dt.date, day): own for day, own in rows[rows["version"] == key].groupby("day")}
            for key, rows in frames.items()
        }

    def _stored(self, night: dt.date) -> pd.DataFrame:
        """Nothing, if the scores or the sets have since been defined in another way."""
        path, config = self._store.manifest.nights[night].scan, self._config
        with suppress(DamagedStoreError):
            scan = self._store.scan(path)
            same_sets = (scan.models[0].conformal.sets == "aps") == (set_method(config.conformal) == "aps")
            if same_sets and scan.scores.name == score_name(config) and not scan.learned_score:
                self._classes |= {version.key: version.classes for version in scan.models}
                rows = self._store.frame(f"{path}/anchors.parquet")
                rows = rows[(rows["predicted"] >= 0) & ~rows.get("sampled", pd.Series(False, rows.index))]
                return rows.reindex(columns=list(no_anchors(config))).assign(
                    day=rows["age"].map({age: night - dt.timedelta(int(age)) for age in set(rows["age"])}),
                    logged=np.inf if scan.logged is None else scan.logged,
                )
        return no_anchors(config)
