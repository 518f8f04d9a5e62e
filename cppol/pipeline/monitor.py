"""An open monitor: its config, its view of the store, and what this run has to tell."""

import datetime as dt
from dataclasses import dataclass, replace

from cppol.config import Config
from cppol.config.file import parse_config
from cppol.errors import InputError
from cppol.records.ledger import Notice
from cppol.store.folders import Folder, open_folder
from cppol.store.store import Store

CONFIG_FILE = "cppol.toml"
REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Monitor:
    config: Config
    store: Store
    today: dt.date | None = None  # the night being run, which stands in for the clock
    quiet: bool = False  # queue and send no notice
    problems: tuple[str, ...] = ()  # worth telling, but no reason to stop
    events: tuple[Notice, ...] = ()  # changes of state that this run has yet to emit

    @property
    def folder(self) -> Folder:
        return self.store.folder

    def with_store(self, store: Store) -> "Monitor":
        return replace(self, store=store)

    def with_problems(self, *problems: str) -> "Monitor":
        return replace(self, problems=tuple(dict.fromkeys(self.problems + problems)))


def read_config(folder: Folder) -> Config:
    try:
        return parse_config(folder.read(CONFIG_FILE), folder.location(CONFIG_FILE))
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder.location()} has no {CONFIG_FILE}. Make one with `cppol init`.") from None


def open_monitor(location: str) -> Monitor:
    folder = open_folder(location)
    return Monitor(read_config(folder), Store.open(folder))


def commit(monitor: Monitor) -> Monitor:
    return monitor.with_store(monitor.store.commit())


def night_before(moment: dt.datetime, config: Config) -> dt.date:
    """Yesterday in the monitor's zone, by the calendar, so that a change of clocks cannot shift it."""
    return moment.astimezone(config.zone).date() - dt.timedelta(1)
