"""The commented cppol.toml that `cppol init` writes."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import tomlkit
from tomlkit.items import Array

from cppol.config import Config
from cppol.config.data import Data

# Each section's main keys, with their comments. One with no default is shown with an example.
_KEYS: dict[str, dict[str, str | tuple[str, object]]] = {
    "": {"name": ("Shown in reports and notices", "my-model"), "timezone": "Where a day begins and ends"},
    "data": {
        "anchor_sampling": (
            'Required. "random": a uniform sample of the day\'s traffic. "known-only": any other choice',
            "",
        ),
        "anchors": "Labeled rows. Relative to this folder, absolute, or a bucket's URL",
        "pools": "Unlabeled rows",
        "calibration_days": "This many days of anchors calibrate, up to and with the night",
        "show": 'Pool columns that the labeling team sees, such as "text"',
        "text": ("The column that topics are found in; by default the first of show", "message"),
        "max_rejected": "A larger share of bad rows refuses the night",
    },
    "data.columns": {
        "id": "",
        "label": "",
        "prefix": "Each class has a column with this before its name",
        "probabilities": ("Or one list, map or struct column holds them all", "probs"),
        "classes": ("The order of a list column", ["first", "second"]),
        "logits": "True if the numbers are logits or log-probabilities",
        "timestamp": ("Cuts one table into nights", "created_at"),
    },
    "conformal": {"alpha": "The share of known rows whose set may miss their class"},
    "novel_mass": {
        "method": 'The bound that the policy reads: "exact", "dkw" or "sequential"',
        "delta": "The chance that a bound is wrong",
    },
    "policy": {
        "max_novel_mass": "The largest share of novel traffic that is ok",
        "min_accuracy": ("Over all traffic: a novel row counts as wrong", 0.9),
        "min_coverage": ("The share of rows whose set holds their class", 0.85),
        "evidence_days": "The most nights that one window of labels spans",
    },
    "labeling": {
        "max_per_request": "Rows",
        "monthly_budget": "Rows in a calendar month; 0 never asks",
        "days": ("When a sheet goes out; by default every day", ["mon", "thu"]),
    },
    "notify": {"urls": 'Apprise URLs; "env:NAME" reads one from the environment'},
    "schedule": {"cron": "When the night before is due, and `cppol serve` runs it"},
}
_COMMENT_COLUMN = 32


def config_text(settings: Mapping[str, Any]) -> str:
    """These nested settings, and the main others at their defaults."""
    defaults = Config(name="-", data=Data(anchor_sampling="random"))
    given = _sections(settings, "")
    lines = []
    for section in _KEYS | given:
        values, keys = given.get(section, {}), _KEYS.get(section, {})
        lines += ["", f"[{section}]"] if section else []
        for key in keys | values:
            about = keys.get(key, "")
            comment, example = about if isinstance(about, tuple) else (about, None)
            if key in values:
                line = _line(key, values[key])
            elif example is None:
                line = _line(key, reduce(getattr, filter(None, [*section.split("."), key]), defaults))
            else:
                line = "# " + _line(key, example)
            lines.append(f"{line:<{_COMMENT_COLUMN - 1}} # {comment}" if comment else line)
    return "\n".join(lines) + "\n"


def _sections(settings: Mapping[str, Any], section: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {section: {}}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            found |= _sections(value, f"{section}.{tomlkit.key(key).as_string()}".removeprefix("."))
        elif value is not None:
            found[section][key] = value
    return found


def _line(key: str, value: Any) -> str:
    item = tomlkit.item(list(value) if isinstance(value, tuple) else value)
    if isinstance(item, Array) and len(item.as_string()) > 70:
        item.multiline(True)
    return f"{tomlkit.key(key).as_string()} = {item.as_string()}"
