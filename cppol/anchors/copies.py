"""Earlier days' anchors as stored scans hold them. These serve when the user's files are gone."""

import datetime as dt
from contextlib import suppress
from functools import cache

import pandas as pd

from cppol.anchors.rows import cut_to, no_anchors, relabeled, score_name
from cppol.anchors.thresholds import set_method
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.inputs.night_files import files_key
from cppol.names import ClassIndex
from cppol.records.scan import Scan
from cppol.store.store import Store
from cppol.store.tables import read_frame


class Copies:
    def __init__(
        self, store: Store, config: Config, night: dt.date, model: str, index: ClassIndex, logged: int | None
    ) -> None:
        self._store, self._config, self._index, self._logged = store, config, index, logged
        nights = store.manifest.nights
        self._nights = {date for date in nights if date <= night and nights[date].brief.model.key == model}
        self._newest = max(self._nights, default=None)
        self._read = cache(self._stored)

    def of(self, day: dt.date) -> pd.DataFrame:
        """From that day's own night, or else from the newest night that they calibrated."""
        if day in self._nights and self._store.manifest.nights[day].fingerprint.own_anchors == files_key(()):
            return no_anchors(self._config)
        night = day if day in self._nights else self._newest
        if night is None or not len(rows := self._read(night)):
            return no_anchors(self._config)
        if not (of_day := rows["age"].to_numpy() == (night - day).days).any():
            return no_anchors(self._config)
        rows = rows[of_day].reindex(columns=list(no_anchors(self._config)))
        # Only a night's own anchors keep the label as it was written.
        return relabeled(rows, rows["name"].tolist(), self._index) if night == day else rows

    def newest_day(self) -> dt.date | None:
        """The newest day whose anchors calibrated the last night of this model."""
        if self._newest is None or not len(rows := self._read(self._newest)):
            return None
        return self._newest - dt.timedelta(int(rows["age"].min()))

    def _stored(self, night: dt.date) -> pd.DataFrame:
        """Nothing, if the scores or the sets have since been defined in another way."""
        path, config = self._store.manifest.nights[night].scan, self._config
        with suppress(DamagedStoreError):
            scan = self._store.read(Scan, f"{path}/scan.json")
            same_sets = (scan.conformal.sets == "aps") == (set_method(config.conformal) == "aps")
            if same_sets and scan.scores.name == score_name(config) and not scan.learned_score:
                rows = read_frame(self._store.folder, f"{path}/anchors.parquet")
                rows = cut_to(self._logged, rows, scan.logged, config, self._index.catch_all)
                return rows[(rows["predicted"] >= 0) & ~rows.get("sampled", pd.Series(False, rows.index))]
        return no_anchors(config)
