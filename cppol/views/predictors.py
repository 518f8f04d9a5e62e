"""A stored night's calibration, as the file that `cppol.Predictor` reads."""

import datetime as dt
from collections.abc import Mapping
from contextlib import suppress

from cppol import phrases
from cppol.anchors.rows import score_name
from cppol.anchors.thresholds import reference
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.predictor import Predictor, as_json
from cppol.records.base import digest
from cppol.records.scan import Scan, VersionScan
from cppol.scan.stored_pool import StoredPool
from cppol.store.store import Store

PREDICTOR_FILE = "predictor.json"


def predictor_file(store: Store, config: Config, night: dt.date) -> bytes:
    stored = StoredPool.of(store, night)
    anchors = reference(store.frame(f"{stored.path}/anchors.parquet"))
    versions: list[Predictor | Mapping[str, object]] = []
    for one in stored.scan.models:
        scores = sorted(anchors["score"][anchors["version"] == one.key].tolist())
        refusal = {"model": one.name or None, "refusal": _refusal(stored.scan, one, night, config)}
        versions.append(refusal if refusal["refusal"] else _of(stored.scan, one, night, scores, config))
    return as_json(versions, _source(store, config, night))


def publish_predictor(store: Store, config: Config) -> None:
    """The newest night's, if the file is not that already."""
    with suppress(DamagedStoreError):
        for night in sorted(store.manifest.nights)[-1:]:
            with suppress(FileNotFoundError):
                if _source(store, config, night).encode() in store.folder.read(PREDICTOR_FILE)[:100]:
                    return
            store.folder.write(PREDICTOR_FILE, predictor_file(store, config, night))


def _source(store: Store, config: Config, night: dt.date) -> str:
    return digest(StoredPool.of(store, night).scan.models, night, score_name(config))


def _refusal(scan: Scan, version: VersionScan, night: dt.date, config: Config) -> str:
    if scan.learned_score:
        return "The adaptive score (score.embedding) needs a whole night, so it cannot judge a live row."
    if scan.scores.name != score_name(config):
        return f"The score or the catch-all classes have changed since {night}. Run that night again."
    if not version.calibration:
        return f"No anchors calibrated {phrases.version(version.name)} on {night}. Add some that it scored."
    return ""


def _of(scan: Scan, version: VersionScan, night: dt.date, scores: list[float], config: Config) -> Predictor:
    order, sets = version.order or range(len(version.classes)), version.conformal
    classes, place = [version.classes[at] for at in order], {at: new for new, at in enumerate(order)}
    return Predictor(
        model=version.name or None,
        classes=tuple(classes),
        night=night,
        method="aps" if sets.sets == "aps" else "lac",
        quantiles=tuple(map(sets.class_quantiles.get, classes)) if sets.class_quantiles else (sets.quantile,),
        threshold=sets.novelty_threshold,
        anchor_scores=tuple(scores),
        precedence=tuple(place[at] for at in range(len(classes))),
        catch_all=tuple(place[at] for at in config.class_index(version.classes).catch_all),
        logged=scan.logged,
        float32=scan.float32,
        own_score=config.score.column,
    )
