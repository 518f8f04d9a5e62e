"""A user's own Great Expectations suites, as that library saves them."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cppol.config import Expectations
from cppol.errors import InputError
from cppol.records.base import digest
from cppol.store.folders import Folder, split_location

_OF_TEXT = re.compile("regex|length|like_pattern|strftime|dateutil|json")


@dataclass(frozen=True)
class Suite:
    expectations: tuple[dict[str, Any], ...]  # each has its type, kwargs and severity

    def columns(self, present: Sequence[str] = ()) -> list[str]:
        """Those that it names, and those of `present` that a row condition mentions."""
        conditions = json.dumps(
            [it["kwargs"].get("row_condition") for it in self.expectations], ensure_ascii=False
        )
        mentioned = [name for name in present if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", conditions)]
        return list(
            dict.fromkeys([*(name for it in self.expectations for name in columns_of(it)), *mentioned])
        )

    def text_columns(self) -> set[str]:
        """Those that it takes for text, even where they hold only digits."""
        return {
            name
            for it in self.expectations
            if _OF_TEXT.search(it["type"])
            or any(isinstance(v, str) for v in it["kwargs"].get("value_set") or ())
            for name in columns_of(it)
        }


def columns_of(expectation: dict[str, Any]) -> Iterator[str]:
    given = expectation["kwargs"]
    yield from (str(given[key]) for key in ("column", "column_A", "column_B") if key in given)
    yield from map(str, given.get("column_list") or ())


def read_suites(monitor: Folder, settings: Expectations) -> dict[str, Suite]:
    return {role: _read(monitor, role, file) for role, file in settings.model_dump(exclude_none=True).items()}


def suites_key(suites: Mapping[str, Suite]) -> str:
    return digest({role: suite.expectations for role, suite in suites.items()}) if suites else ""


def _read(monitor: Folder, role: str, file: str) -> Suite:
    outside = "://" in file or posixpath.isabs(file) or file.startswith("~")
    folder, name = split_location(file) if outside else (monitor, file)
    try:
        expectations: tuple[dict[str, Any], ...] = tuple(
            {
                "type": str(it["type"]),
                "kwargs": dict(it["kwargs"]),
                "severity": it.get("severity") or "critical",
            }
            for it in json.loads(folder.read(name))["expectations"]
        )
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"expectations.{role} names {folder.location(name)}, which is not there.") from None
    except (ValueError, LookupError, TypeError):
        raise InputError(
            f"{file} (expectations.{role}) is no suite of Great Expectations 1. Save one with "
            "json.dump(suite.to_json_dict(), file)."
        ) from None
    whole = "expect_table_" if role == "pool" else "expect_table_column"
    if kind := next((it["type"] for it in expectations if it["type"].startswith(whole)), None):
        raise InputError(
            f"{file}: {kind} is about the whole table, and this suite sees only the columns that it names"
            f"{(', in a sample' if role == 'pool' else '')}. Remove it; expect_column_to_exist works."
        )
    return Suite(expectations)
