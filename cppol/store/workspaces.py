"""The folders that runs write under results/nights, and which of them are proved to be a dead run's.

A run marks its folder before it writes a file that a manifest would name, and takes the mark off once it
has committed. So such a file with no mark beside it was committed, even if its manifest has been lost.
"""

import re
from dataclasses import dataclass
from itertools import groupby

from cppol.records.manifest import Manifest
from cppol.store.folders import Folder

NIGHTS = "results/nights/"
MARK = "uncommitted"  # sorts after the files that it marks, so it is deleted last
_STAMPED = re.compile(NIGHTS + r"[\d-]{10}/\d{6,}-[0-9a-f]{8}(?=/)")
_WRITTEN_AT_COMMIT = re.compile(r"(record|answers|scan|sample-anchors|request-.+)\.json")


@dataclass(frozen=True)
class Workspace:
    path: str
    sizes: dict[str, int]  # by each file's name within the folder, in order

    @property
    def commit(self) -> int:
        """The commit that its run set out to make."""
        return commit_of(self.path)

    @property
    def was_committed(self) -> bool:
        return MARK not in self.sizes and any(map(_WRITTEN_AT_COMMIT.fullmatch, self.sizes))


def commit_of(path: str) -> int:
    """The commit of the run that wrote a file or folder under the nights."""
    return int(path.removeprefix(NIGHTS).split("/")[1].partition("-")[0])


def workspaces(folder: Folder) -> list[Workspace]:
    stamped = ((found[0], entry) for entry in folder.list(NIGHTS) if (found := _STAMPED.match(entry.path)))
    return [
        Workspace(path, {entry.path.removeprefix(path + "/"): entry.size for _, entry in files})
        for path, files in groupby(stamped, key=lambda pair: pair[0])
    ]


def named_by(manifest: Manifest) -> set[str]:
    return {f"{NIGHTS}{night}/{stamp}" for night, stamps in manifest.folders.items() for stamp in stamps}


def newer_than(manifest: Manifest, folder: Folder) -> list[Workspace]:
    """The folders that prove a later commit: their own, or the one that their run started from."""
    return [
        workspace
        for workspace in workspaces(folder)
        if (workspace.commit if workspace.was_committed else workspace.commit - 1) > manifest.commit
    ]


def sweep(manifest: Manifest, folder: Folder) -> None:
    """Delete the folders of runs that never committed and whose number is taken, and leftover marks."""
    named = named_by(manifest)
    for workspace in workspaces(folder):
        if workspace.path in named:
            names = workspace.sizes.keys() & {MARK}
        elif workspace.commit <= manifest.commit and not workspace.was_committed:
            names = set(workspace.sizes)
        else:
            continue
        for name in sorted(names):
            folder.delete(f"{workspace.path}/{name}")
