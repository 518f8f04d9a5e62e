"""A day's pool or anchors as files, whether they come from files, a query or a Delta table."""

import datetime as dt
import importlib.util
from collections.abc import Callable, Sequence
from typing import Literal

from cppol.config import Config
from cppol.config.patterns import has_date, query_of
from cppol.inputs.delta_log import NotPlain
from cppol.inputs.files import InputFile, Refusal, find_files
from cppol.inputs.formats.where import in_partition
from cppol.inputs.sources import snapshot
from cppol.inputs.sources.delta import DeltaSource
from cppol.inputs.sources.protocol import Source
from cppol.inputs.sources.sql import SqlSource
from cppol.store.folders import Folder

Setting = Literal["pools", "anchors"]
Recall = Callable[[dt.date, str], str | None]  # the version that a stored night read, by its day and name


def day_files(
    monitor: Folder, config: Config, setting: Setting, days: Sequence[dt.date], recall: Recall | None = None
) -> dict[dt.date, tuple[InputFile, ...]]:
    """A source is not asked for a day whose version `recall` gives, until its rows are read."""
    given, found = getattr(config.data, setting), dict[dt.date, tuple[InputFile, ...]]()
    listed = {} if query_of(given) else find_files(monitor, given, days)
    for day in days:
        files = tuple(
            file for file in listed.get(day, ()) if in_partition(config.data.where, file.partitions)
        )
        source = SqlSource(setting, config, monitor) if query_of(given) else _delta_table(files, config)
        if source is None:
            # A refusal alone stands for nothing, if `where` has left out all of its files.
            found[day] = files if any(file.path for file in files) or files == listed[day] else ()
        elif recall and (version := recall(day, source.name)):
            found[day] = (snapshot.remembered(source, day, version),)
        elif found and query_of(given) and not has_date(given):
            found[day] = found[days[0]]
        else:
            found[day] = snapshot.take(source, day)
    return found


def _delta_table(files: Sequence[InputFile], config: Config) -> Source | None:
    """None for files that can be read as they lie, and for those that stay refused."""
    refusals = [file for file in files if isinstance(file, Refusal)]
    if len(refusals) != 1 or not isinstance(error := refusals[0].error, NotPlain):
        return None
    name, rest = refusals[0].name.removesuffix("/_delta_log"), files[1:]
    if not rest:
        return None
    if not importlib.util.find_spec("deltalake") or not all(
        file.name.startswith(f"{name}/") for file in rest
    ):
        return None
    return DeltaSource(name, error.table, [file.partitions for file in rest], config)
