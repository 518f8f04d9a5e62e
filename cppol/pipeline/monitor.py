"""An open monitor: its config, its view of the store, and what this run has to tell."""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from cppol.config import Config
from cppol.config.file import parse_config
from cppol.errors import InputError
from cppol.records.ledger import Notice
from cppol.store.folders import Folder, open_folder
from cppol.store.lock import held
from cppol.store.store import Store
from cppol.views.outcome import Outcome, outcome

CONFIG_FILE = "cppol.toml"


@dataclass(frozen=True)
class OpenMonitor:
    config: Config
    store: Store
    quiet: bool = False  # queue and send no notice
    problems: tuple[str, ...] = ()  # worth telling, but no reason to stop
    events: tuple[Notice, ...] = ()  # changes of state that this run has yet to emit

    @property
    def folder(self) -> Folder:
        return self.store.folder

    def with_store(self, store: Store, problems: Sequence[str] = ()) -> "OpenMonitor":
        return replace(self, store=store, problems=tuple(dict.fromkeys((*self.problems, *problems))))

    def outcome(self, night: dt.date | None = None, revision: int | None = None) -> Outcome:
        return outcome(self.store, self.config, night, revision, self.problems)

    def with_notices(self, notices: Sequence[Notice]) -> "OpenMonitor":
        """With these in the outbox, and among the events."""
        if self.quiet:
            return self
        named = tuple(notice.but(title=f"cppol {self.config.name}: {notice.title}") for notice in notices)
        outbox = self.store.manifest.outbox + (named if self.config.notify.urls else ())
        return replace(self, store=self.store.but(outbox=outbox), events=self.events + named)


def read_config(folder: Folder) -> Config:
    try:
        return parse_config(folder.read(CONFIG_FILE), folder.location(CONFIG_FILE))
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder.location()} has no {CONFIG_FILE}. Make one with `cppol init`.") from None


def open_monitor(location: str) -> OpenMonitor:
    folder = open_folder(location)
    return OpenMonitor(read_config(folder), Store.open(folder))


@contextmanager
def locked(
    location: str, wait_seconds: float = 0, opener: Callable[[str], OpenMonitor] = open_monitor
) -> Iterator[OpenMonitor]:
    with held(open_folder(location), wait_seconds):
        yield opener(location)
