"""The index of several monitors. Each of them notes where it is, and redraws it after a run."""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress

from cppol.errors import CppolError
from cppol.pipeline.monitor import open_monitor
from cppol.records.base import Frozen, digest
from cppol.store.folders import Folder, open_folder, split_location
from cppol.views import fleet

_NOTES = "results/indexes/"


class Index(Frozen):
    file: str
    monitors: tuple[str, ...]

    @property
    def mark(self) -> bytes:
        """The end of its page. A run replaces no file that lacks it."""
        return f"\n<!-- cppol index {digest(self)} -->\n".encode()

    def draw(self) -> list[fleet.Line]:
        from cppol.views.page import render_index

        (folder, name), drawn = split_location(self.file), None
        # It looks again, or it could replace the page of a run that ended meanwhile with an older one.
        while (lines := at_a_glance(self.monitors)) != drawn:
            page = render_index(lines, folder.location(), dt.datetime.now(dt.UTC))
            folder.write(name, page.encode() + self.mark)
            drawn = lines
        return lines


def at_a_glance(locations: Sequence[str]) -> list[fleet.Line]:
    """The worst first. A monitor that cannot be read gets a line that says so, and stops no other."""
    lines, now = [], dt.datetime.now(dt.UTC)
    for location in dict.fromkeys(locations):
        try:
            monitor = open_monitor(location)
            lines.append(fleet.line(monitor.store, monitor.config, now))
        except CppolError as error:
            lines.append(fleet.Line(location, location, "unreadable", note=str(error)))
    return fleet.worst_first(lines)


def draw_index(locations: Sequence[str], file: str) -> None:
    monitors = [one if "://" in one else open_folder(one).location() for one in locations]
    index = Index(file=file, monitors=tuple(monitors))
    for line in index.draw():
        if line.state != "unreadable":
            with suppress(CppolError):  # for one that may only be read, the page says when it is out of date
                note = index.model_dump_json().encode()
                open_folder(line.location).write(f"{_NOTES}{digest(file)}.json", note)


def redraw_indexes(monitor: Folder) -> list[str]:
    """Those that are still there, with the same monitors. Returns the problems to tell of."""
    try:
        for entry in monitor.list(_NOTES):
            with suppress(FileNotFoundError, ValueError):
                index = Index.model_validate_json(monitor.read(entry.path))
                folder, name = split_location(index.file)
                if folder.read(name).endswith(index.mark):
                    index.draw()
    except CppolError as error:
        return [f"An index of this monitor was not redrawn. {error}"]
    return []
