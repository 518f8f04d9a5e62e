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
from cppol.records.scan import SampleAnchors, Scan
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
        nights[date] = _with_version(
            night.but(basis=basis, brief=_brief(night, folder), team=team), folder, stored
        )
    # A mistyped date could be stored as a failure.
    tomorrow = dt.datetime.now(dt.UTC).date() + dt.timedelta(1)
    failures = {date: failure for date, failure in stored.failures.items() if date <= tomorrow}
    sources = {name: one if one.digests else one.but(version="") for name, one in stored.sources.items()}
    return stored.but(
        format=FORMAT, migrated=stored.commit, nights=nights, failures=failures, sources=sources
    )


def _with_version(night: Night, folder: Folder, stored: Manifest) -> Night:
    with suppress(FileNotFoundError, ValueError, KeyError):
        content = folder.read(f"{night.scan}/scan.json")
        scan = Scan.model_validate_json(document(Scan, content, night.scan, folder, stored))
        brief, reach = night.brief.but(models=[scan.models[0].line]), night.reach.but(lists=scan.lists)
        return night.but(brief=brief, reach=reach)
    return night


def _brief(night: Night, folder: Folder) -> Brief:
    """Format 1 kept a night's reason only in its record."""
    brief = night.brief
    with suppress(FileNotFoundError, ValueError):
        if not brief.reason:
            whole = Brief.of(Record.model_validate_json(folder.read(night.records[-1])))
            return brief.but(reason=whole.reason, verdicts=whole.verdicts, bases=whole.bases)
    return brief


def table(rows: pa.Table, scan: Scan) -> pa.Table:
    """A scan's candidates, cells or anchors were of one version. Candidates had only their base clocks."""
    for name, value in (("model", scan.models[0].name), ("version", scan.models[0].key)):
        if name not in rows.column_names and (name == "model" or "label" in rows.column_names):
            rows = rows.append_column(name, [pa.repeat(value, len(rows))])
    if "key" not in rows.column_names:  # it has no candidates, or a prune has written them since
        return rows
    ticks = clock_times(rows["key"].to_numpy())
    rows = rows.drop_columns("key").append_column("base_tick", [ticks]).append_column("tick", [ticks])
    return rows.append_column("weight", [np.ones(len(rows))])


def document(kind: type[Frozen], content: bytes, path: str, folder: Folder, stored: Manifest) -> bytes:
    if kind not in (Scan, Record, RequestBody, SampleAnchors):
        return content
    found = json.loads(content)
    if kind is RequestBody:
        _request(found, path, folder)
    elif kind is SampleAnchors:
        found["version"] = [_version_of(path, stored)] * len(found["label"])
    else:
        rows = found["rows"]
        # Rejected anchors were counted with the pool's rows. A record does not say how many they were.
        pools = found.get("rejected_from_pool", rows["rejected"])
        rows |= {"rejected": pools, "rejected_anchors": rows["rejected"] - pools}
        rows["left_out"] = {"other_model": rows["other_model"]} if rows.get("other_model") else {}
        _one_version(found, kind is Scan)
    return json.dumps(found).encode()


def _one_version(night: Document, is_scan: bool) -> None:
    """A night was measured on its largest version alone."""
    model, rows = night["model"], night["rows"]
    line = model | {"rows": rows["pool"], "calibration": rows["calibration"]}
    if is_scan:
        # The order of a list column was not stored, but a partial log's classes have none.
        listed = night["classes"] if night.get("logged") is not None else []
        line = night | line | {"name": model["name"] or "", "classes": night["classes"], "listed": listed}
    night["models"] = [{"class_key": ""} | line]


def _version_of(path: str, stored: Manifest) -> str:
    """Of a file of sampled anchors."""
    kept = (key for key, one in stored.candidates.items() if one.path == path)
    return next(kept, stored.nights[dt.date.fromisoformat(path.split("/")[2])].brief.model.key)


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
