"""Keys that change when a setting or the method does, and so show what is stale."""

import datetime as dt

from cppol.config import Config
from cppol.config.queries import query_of
from cppol.names import loose
from cppol.records.base import digest
from cppol.records.fingerprint import Reach

# Raise this when a change to the code alters the scan of an input, so that a backfill redoes it.
METHOD_VERSION = 1

_FIRST_EPOCH = dt.date(2024, 1, 1)


def settings_key(config: Config) -> str:
    """Settings at their default are left out, so that a new setting makes no night stale."""
    unread = {"anchors", "pools", "show", "text", "embedding", "vouch"}
    data = config.data.model_dump(exclude=unread, exclude_defaults=True)
    zone = config.timezone if config.data.columns.timestamp else None
    sections = (config.conformal, config.score, config.estimates)
    data |= config.policy.model_dump(include={"accepted"}, exclude_defaults=True)
    return digest(data, zone, [section.model_dump(exclude_defaults=True) for section in sections])


def outputs_key(config: Config) -> str:
    """The settings that say which rows count, and what outputs and labels mean; "" at their defaults."""
    columns = config.data.columns
    given = columns.model_dump(
        include={"top_k", "predicted", "confidence", "catch_all"}, exclude_defaults=True
    )
    given |= config.policy.model_dump(include={"accepted"}, exclude_defaults=True)
    given |= config.data.model_dump(include={"where"}, exclude_defaults=True)
    return digest(given) if given else ""


def source_key(config: Config) -> str:
    """The settings that say which traffic a night is."""
    data, query = config.data, query_of(config.data.pools)
    database = config.sql.connection.get_secret_value() if query and config.sql else ""  # it has no password
    cut = [data.columns.timestamp, config.timezone] if data.columns.timestamp else []
    return digest(data.pools, database, sorted(data.where.items()), cut)


def scan_settings_key(config: Config, reach: Reach) -> str:
    """The settings, and those aliases that touch this scan's anchors."""
    aliases = sorted(config.labeling.aliases.items())
    columns, labels = config.data.columns, [loose(label) for label in reach.labels or ()]
    every = reach.labels is None or columns.partial  # there, aliases name predictions too
    used = [pair for pair in aliases if every or any(loose(pair[0]) in label for label in labels)]
    return digest(settings_key(config), used)


def score_key(config: Config, float32: bool) -> str:
    """What an epoch's counts mean; when it changes, they cannot be added to."""
    return digest(
        config.score.model_dump(exclude_defaults=True),
        config.estimates.metrics,
        config.data.anchor_sampling,
        float32,
        *filter(None, [outputs_key(config)]),
    )


def epoch_number(night: dt.date, config: Config) -> int:
    return (night - _FIRST_EPOCH).days // config.novel_mass.epoch_days


def days_into_epoch(night: dt.date, config: Config) -> int:
    return (night - _FIRST_EPOCH).days % config.novel_mass.epoch_days
