"""A view of the store, with changes that no one else sees until they are committed."""

import copy
import datetime as dt
import posixpath
import uuid
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import pyarrow as pa

from cppol.errors import BusyError, CppolError, DamagedStoreError, InputError
from cppol.records.base import Frozen
from cppol.records.ledger import Request
from cppol.records.manifest import FORMAT, Manifest, Night
from cppol.records.night import Record, RequestNote
from cppol.records.request_body import Answers, RequestBody
from cppol.records.scan import Scan
from cppol.records.screening import Screening
from cppol.store import commits, migrations, workspaces
from cppol.store.folders import Folder
from cppol.store.pages import Pages
from cppol.store.tables import read_table

if TYPE_CHECKING:
    import pandas as pd

Stored = TypeVar("Stored", bound=Frozen)
Value = TypeVar("Value")
_MOST_REMEMBERED = 400
_NO_FIGURES = ("next_action", "later_actions", "requests")  # a change in these makes no new revision


@lru_cache(maxsize=128)
def _parsed(kind: type[Frozen], content: bytes) -> Frozen:
    """A replay or a server reads the last fortnight's files again each night."""
    return kind.model_validate_json(content)


class Store:
    """Every change returns a new Store, so a step that is retried starts from the same state.

    A run writes only under its own stamp, so two runs never touch one file.
    """

    def __init__(self, folder: Folder, manifest: Manifest, pages: Pages | None = None) -> None:
        self.folder, self._pages = folder, pages or {}
        self.manifest = self._committed = manifest
        self._stamp = f"{manifest.commit + 1:06d}-{uuid.uuid4().hex[:8]}"
        self._pending: dict[str, Frozen] = {}
        self._remembered: dict[Hashable, Any] = {}  # shared by every view of one run

    @classmethod
    def open(cls, folder: Folder) -> Self:
        manifest, pages = commits.current_manifest(folder)
        return cls(folder, migrations.manifest(manifest, folder), pages)

    def workspace(self, night: dt.date) -> str:
        return f"{workspaces.NIGHTS}{night}/{self._stamp}"

    def read(self, kind: type[Stored], path: str) -> Stored:
        if isinstance(pending := self._pending.get(path), kind):
            return pending
        try:
            return cast(
                Stored, self.remembered((kind, path), lambda: _parsed(kind, self._content(kind, path)))
            )
        except (FileNotFoundError, ValueError, KeyError):
            raise DamagedStoreError.at(self.folder.location(path)) from None

    def scan(self, path: str) -> Scan:
        """`path` is its folder."""
        return self.read(Scan, f"{path}/scan.json")

    def table(self, path: str) -> pa.Table:
        """A scan's candidates, cells or anchors."""
        table = read_table(self.folder, path)
        if not self._is_migrated(path):
            return table
        return migrations.table(table, self.scan(posixpath.dirname(path)))

    def frame(self, path: str) -> "pd.DataFrame":
        frame: pd.DataFrame = self.table(path).to_pandas(use_threads=False)
        return frame

    def _content(self, kind: type[Frozen], path: str) -> bytes:
        content = self.folder.read(path)
        return (
            migrations.document(kind, content, path, self.folder, self.manifest)
            if self._is_migrated(path)
            else content
        )

    def _is_migrated(self, path: str) -> bool:
        return workspaces.commit_of(path) <= self.manifest.migrated

    def remembered(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Makes a value once for each key. Stored files never change, so their paths make good keys."""
        value: Value = self._remembered.pop(key) if key in self._remembered else make()
        self._remembered[key] = value
        if len(self._remembered) > _MOST_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        return value

    def record(self, night: dt.date | None = None, revision: int | None = None) -> Record:
        """A stored night; by default the newest, in its newest revision."""
        if not self.manifest.nights:
            raise InputError(f"{self.folder.location()} has no night yet. Start with `cppol run`.")
        night = night or max(self.manifest.nights)
        if night not in self.manifest.nights:
            raise InputError(f"No night is stored for {night}, so it has no verdict. See `cppol status`.")
        paths = self.manifest.nights[night].records
        if revision is not None and not 1 <= revision <= len(paths):
            raise InputError(f"Night {night} has revisions 1 to {len(paths)}, not {revision}.")
        return self.read(Record, paths[(revision or 0) - 1]).but(requests=self._notes(night))

    def screening(self, night: dt.date) -> Screening | None:
        """What the judge said when the night was first stored."""
        with suppress(DamagedStoreError):
            if stored := self.manifest.nights.get(night):
                return self.scan(stored.scan).screening
        return None

    def body(self, request: Request) -> RequestBody:
        return self.read(RequestBody, request.body)

    def answers(self, night: dt.date) -> Answers:
        path = self.manifest.answers.get(night)
        return self.read(Answers, path) if path else Answers()

    def but(self, **changes: Any) -> Self:
        """With these fields of the manifest changed."""
        changed = copy.copy(self)
        changed.manifest = self.manifest.but(**changes)
        return changed

    def put(self, night: dt.date, name: str, value: Frozen) -> tuple[Self, str]:
        stamps = self.manifest.folders.get(night, ())
        stamps += () if self._stamp in stamps else (self._stamp,)
        changed = self.but(folders={**self.manifest.folders, night: stamps})
        path = f"{self.workspace(night)}/{name}"
        changed._pending = {**self._pending, path: value}
        return changed, path

    def with_request(self, request: Request) -> Self:
        by_id = {other.id: other for other in self.manifest.requests} | {request.id: request}
        return self.but(requests=tuple(by_id.values()))

    def with_night(self, record: Record, night: Night) -> Self:
        """Store a record. Its revision rises only if its figures or verdict differ from the last commit."""
        before = self._committed.nights.get(record.date)
        paths = before.records if before else ()
        record = record.but(revision=len(paths), requests=self._notes(record.date))
        old = self.read(Record, paths[-1]) if paths else None
        store = self
        if record != old:
            if old and record.but(**{name: getattr(old, name) for name in _NO_FIGURES}) == old:
                paths = paths[:-1]
            store, path = self.put(record.date, "record.json", record.but(revision=len(paths) + 1))
            paths += (path,)
        night = night.but(records=paths, brief=night.brief.but(revision=len(paths)))
        return store.but(nights={**store.manifest.nights, record.date: night})

    def commit(self) -> Self:
        """Write the new files, then the manifest. With no change, write nothing."""
        if self.manifest == self._committed:
            return self
        marks = sorted({f"{path.rpartition('/')[0]}/{workspaces.MARK}" for path in self._pending})
        for mark in marks:
            self.folder.write(mark, b"")
        for path, value in self._pending.items():
            self.folder.write(path, value.model_dump_json().encode())
        manifest = self.manifest.but(format=FORMAT, commit=self._committed.commit + 1, stamp=self._stamp)
        try:
            pages = commits.publish(self.folder, manifest, self._pages)
        except BusyError:
            for mark in marks:  # the winner may have swept them before the files above were written
                self.folder.write(mark, b"")
            raise
        with suppress(CppolError):  # the commit stands, and the next sweep tries again
            for mark in marks:
                self.folder.delete(mark)
            commits.blank_old_manifest(self.folder, manifest.commit)
        committed = type(self)(self.folder, manifest, pages)
        committed._remembered = self._remembered
        return committed

    def refuse_if_overtaken(self) -> None:
        """Raise BusyError if a run on another machine has committed since this view was opened."""
        if commits.is_taken(self.folder, self._committed.commit + 1):
            raise commits.overtaken(self.folder) from None

    def discard(self, night: dt.date) -> None:
        """Delete what a scan wrote for a night that will not use it."""
        with suppress(CppolError):
            for entry in self.folder.list(self.workspace(night) + "/"):
                self.folder.delete(entry.path)

    def sweep(self) -> None:
        """Delete the files of runs that died or lost. Their number is taken, so they can never commit."""
        with suppress(CppolError):  # litter does no harm
            workspaces.sweep(self._committed, self.folder)
            commits.sweep(self.folder)

    def _notes(self, night: dt.date) -> tuple[RequestNote, ...]:
        return tuple(RequestNote(**request.model_dump()) for request in self.manifest.requests_of(night))
