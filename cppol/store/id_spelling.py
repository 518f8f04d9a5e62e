"""A stored night keeps the spelling of its ids, since its sample and its answers go by them."""

import datetime as dt
import re
from contextlib import suppress

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.store.store import Store
from cppol.store.tables import read_table


def with_stored_spelling(store: Store, config: Config, night: dt.date) -> Config:
    """The config to read this night by: with no dashes in a binary UUID, if its stored ids have none."""
    if night not in store.manifest.nights:
        return config
    scan = store.manifest.nights[night].scan
    files = store.folder.list(f"{scan}/sample.parquet") or store.folder.list(f"{scan}/predictions/")
    with suppress(DamagedStoreError):
        ids = read_table(store.folder, files[0].path)["id"][:20].to_pylist() if files else []
        if any(re.fullmatch("[0-9a-f]{32}", name or "") for name in ids):
            data = config.data.model_copy(update={"columns": config.data.columns.with_bare_uuids()})
            return config.model_copy(update={"data": data})
    return config
