"""The adaptive score, which each version learns from its anchors and its pool rows together."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cppol.anchors.rows import of_version, raw_scores, stacked
from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs import Batch, Version
from cppol.inputs.versions import by_version
from cppol.limits import MAX_ADAPTIVE_ROWS
from cppol.records.row_keys import id_keys
from cppol.stats.novelty.adaptive import adaptive_scores

_TOO_MANY = (
    f"The adaptive score (score.embedding) takes {MAX_ADAPTIVE_ROWS:,} rows at most, anchors and pool "
    "together. Sample the pool, or bring your own score in score.column."
)


def learn_scores(
    anchors: pd.DataFrame, batches: Iterable[Batch], logged: int | None, in_files: int | None, config: Config
) -> tuple[pd.DataFrame, "pd.Series[float]"]:
    """The anchors with their new scores, and the scores of the pool's rows, by id key."""
    if (in_files or 0) > MAX_ADAPTIVE_ROWS and not (config.data.columns.timestamp or config.data.where):
        raise InputError(_TOO_MANY)
    parts, rows = dict[Version, list[pd.DataFrame]](), 0
    for batch in batches:
        assert batch.embeddings is not None
        found = {"score": raw_scores(batch, config), "embedding": list(batch.embeddings)}
        frame = pd.DataFrame(found, index=id_keys(batch.ids))
        for version, at in by_version(batch.versions, batch.version):
            parts.setdefault(version, []).append(frame.iloc[at])
        if (rows := rows + len(frame)) > MAX_ADAPTIVE_ROWS:
            raise InputError(_TOO_MANY)
    own = {version: of_version(anchors, version, logged, config).copy() for version in parts}
    if rows + sum(map(len, own.values())) > MAX_ADAPTIVE_ROWS:
        raise InputError(_TOO_MANY)
    if not parts:
        return anchors, pd.Series(dtype=float)
    scores = pd.concat([_learn(own[version], pd.concat(parts[version]), config) for version in parts])
    # The check for duplicate ids comes after the scan.
    return stacked(list(own.values()), config).reindex(columns=anchors.columns), scores[
        ~scores.index.duplicated()
    ]


def _learn(anchors: pd.DataFrame, pool: pd.DataFrame, config: Config) -> "pd.Series[float]":
    """Replaces the anchors' scores, and returns those of the pool's rows."""
    in_pool = anchors["from_pool"] & (anchors["age"] == 0)
    rest = pool.drop(anchors["id_key"][in_pool]).sort_index()
    embeddings = [*anchors.get("embedding", ()), *rest["embedding"]]
    if len({len(embedding) for embedding in embeddings}) > 1:
        raise InputError(f"The embeddings in `{config.score.embedding}` differ in length between files.")
    table, count = np.stack(embeddings), len(anchors)
    try:
        anchors["score"], scores = adaptive_scores(
            anchors["score"], table[:count], rest["score"], table[count:], config.score.neighbours
        )
    except ValueError as error:
        raise InputError(f"The adaptive score (score.embedding) cannot be used: {error}") from None
    own: pd.Series[float] = anchors[in_pool].set_index("id_key")["score"]
    return pd.concat([pd.Series(scores, rest.index), own])
