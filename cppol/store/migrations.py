"""Reads what earlier formats stored as today's format. No other code knows them.

Stored files never change. The manifest is migrated as it is opened, and the next commit stores it so. It
notes the last commit of an earlier format, and a file from up to that commit is migrated at each read.

- Format 1 had no nightly sample. An audit drew one night's rows with replacement, by their risk.
- Format 2 kept each night's rows in the order of one key, which is today's base clock, beside those audits.
"""

import datetime as dt
import json
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.records.base import Frozen, digest, seed
from cppol.records.history import Brief
from cppol.records.labelers import TrackRecord
from cppol.records.manifest import FORMAT, Manifest, Night
from cppol.records.night import Record
from cppol.records.request_body import RequestBody
from cppol.records.row_keys import clock_times
from cppol.records.scan import Scan
from cppol.stats.sampling.clocks import EVERY_ROW, first_ticks
from cppol.store.folders import Folder
from cppol.store.tables import ASKED_FILE, SAMPLE_FILE, read_table

Document = dict[str, Any]


def manifest(stored: Manifest, folder: Folder) -> Manifest:
    """A night keeps its record until something restates it, so its basis is given the keys it would have."""
    if stored.format == FORMAT:
        return stored
    nights = {}
    first_named = min(
        (date for date, night in stored.nights.items() if night.new_classes), default=dt.date.max
    )
    for date, night in stored.nights.items():
        before = stored.previous(date)
        epoch = digest(before.epoch) if before and night.basis.epoch else ""
        team, basis = TrackRecord(said_new=date >= first_named), night.basis.but(epoch=epoch, evidence="")
        nights[date] = night.but(basis=basis, brief=_brief(night, folder), team=team)
    # A mistyped date could be stored as a failure.
    tomorrow = dt.datetime.now(dt.UTC).date() + dt.timedelta(1)
    failures = {date: failure for date, failure in stored.failures.items() if date <= tomorrow}
    sources = {name: one if one.digests else one.but(version="") for name, one in stored.sources.items()}
    return stored.but(
        format=FORMAT, migrated=stored.commit, nights=nights, failures=failures, sources=sources
    )


def _brief(night: Night, folder: Folder) -> Brief:
    """Format 1 kept a night's reason only in its record."""
    with suppress(FileNotFoundError, ValueError):
        if not night.brief.reason:
            whole = Brief.of(Record.model_validate_json(folder.read(night.records[-1])))
            return night.brief.but(reason=whole.reason, verdicts=whole.verdicts, bases=whole.bases)
    return night.brief


def candidates(table: pa.Table) -> pa.Table:
    """Format 2's rows had only their base clocks."""
    if "key" not in table.column_names:  # a prune has written it since
        return table
    ticks = clock_times(table["key"].to_numpy())
    table = table.drop_columns("key").append_column("base_tick", [ticks]).append_column("tick", [ticks])
    return table.append_column("weight", [np.ones(len(table))])


def document(kind: type[Frozen], content: bytes, path: str, folder: Folder) -> bytes:
    if kind not in (Scan, Record, RequestBody):
        return content
    found = json.loads(content)
    if kind is RequestBody:
        _request(found, path, folder)
    else:
        rows = found["rows"]
        # Rejected anchors were counted with the pool's rows. A record does not say how many they were.
        pools = found.get("rejected_from_pool", rows["rejected"])
        rows |= {"rejected": pools, "rejected_anchors": rows["rejected"] - pools}
        rows["left_out"] = {"other_model": rows["other_model"]} if rows.get("other_model") else {}
    return json.dumps(found).encode()


def _request(body: Document, path: str, folder: Folder) -> None:
    body["first_draws"] = {date: {"rows": sizes[0]} for date, sizes in body.get("own_sizes", {}).items()}
    if plan := body.get("plan"):
        scan = json.loads(folder.read(f"{body['scan']}/scan.json"))
        ticks, weights, complete_to, first = _clocks(
            plan, scan["rows"]["pool"], np.random.default_rng(seed(path))
        )
        # Random anchors had the other half of the night's δ.
        share = plan.get("share", 1.0) / (2 if scan["random_anchors"] else 1)
        body["own_draws"] = {"ticks": ticks, "weights": weights, "complete_to": complete_to, "share": share}
        body["first_draws"] = {path.split("/")[2]: {"time": first}}


def _clocks(
    plan: Document, pool: int, rng: np.random.Generator
) -> tuple[list[float], list[float], float, float]:
    """An audit's ticks and weights, the time up to which they are whole, and that of its first draw.

    Draws with replacement, with exponential gaps between them, are the ticks of a clock for each row, whose
    rate is in proportion to the row's chance. A row's first draw is its first tick.
    """
    if plan["census"]:
        ticks = first_ticks(pool, pool, rng)
        return ticks.tolist(), [1.0] * pool, max(EVERY_ROW, 2 * float(ticks[-1])), EVERY_ROW
    inverse_chances, draws = np.array(plan["weights"]), plan["draws"]  # 1/(N·q), by risk bin
    rate = pool * inverse_chances.max()  # of all the clocks together, if the slowest has a rate of 1
    times = np.cumsum(rng.exponential(size=len(draws) + 1)) / rate
    weights = inverse_chances.max() / inverse_chances[[risk_bin for risk_bin, _ in plan["picks"]]]
    planned = max(plan["horizon"] - 2 * math.sqrt(plan["horizon"]), plan["horizon"] / 4) / rate
    return times[np.unique(draws, return_index=True)[1]].tolist(), weights.tolist(), float(times[-1]), planned


def with_stored_spelling(stored: Manifest, folder: Folder, config: Config, night: dt.date) -> Config:
    """The config to read this night by. Formats 1 and 2 spelled a binary UUID with no dashes.

    A stored night keeps that spelling, since its sample and its answers go by its ids.
    """
    if night not in stored.nights:
        return config
    scan = stored.nights[night].scan
    files = [
        file for name in (SAMPLE_FILE, ASKED_FILE, "predictions/") for file in folder.list(f"{scan}/{name}")
    ]
    with suppress(DamagedStoreError):
        ids = read_table(folder, files[0].path)["id"][:20].to_pylist() if files else []
        if any(re.fullmatch("[0-9a-f]{32}", name or "") for name in ids):
            data = config.data.model_copy(update={"columns": config.data.columns.with_bare_uuids()})
            return config.model_copy(update={"data": data})
    return config
