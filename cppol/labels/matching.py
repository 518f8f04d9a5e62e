"""Match the lines of a returned sheet to the requests that they answer."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cppol.cell_text import quoted
from cppol.errors import CppolError, TransientError
from cppol.labels.items import key_prefix
from cppol.names import trimmed
from cppol.records.base import digest
from cppol.records.ledger import Answer, Item, Request
from cppol.store.store import Store

# More unknown items than typos explain mark another monitor's sheet.
_TYPOS, _TYPO_SHARE = 2, 0.1


@dataclass
class Matched:
    digests: dict[dt.date, str]  # of the lines of each night that the source may answer
    lines: dict[dt.date, list[Answer]] = field(default_factory=dict)  # of the nights that changed
    problems: list[str] = field(default_factory=list)
    faulty: set[dt.date] = field(default_factory=set)  # nights that the problems are about
    refused: set[dt.date] = field(default_factory=set)
    damaged: set[dt.date] = field(default_factory=set)


class Items:
    """Finds an answer's night, reading only the requests that its key points to."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._requests: dict[str, list[Request]] = {}
        self._read: set[str] = set()
        self._found: dict[str, tuple[dt.date, Item, set[str]]] = {}  # its night, its line, its sheet's ids
        for request in store.manifest.requests:
            self._requests.setdefault(key_prefix(request.night), []).append(request)

    def match(self, name: str, lines: Sequence[Answer], known: Mapping[dt.date, str]) -> Matched:
        """Sort a source's lines by night. Nights whose digest is as in `known` are not looked at."""
        groups: dict[str, list[Answer]] = {}
        for line in lines:
            groups.setdefault(line.item.split("-")[0], []).append(line)
        said: dict[dt.date, list[tuple[str, str, str]]] = {}
        for prefix, group in groups.items():
            for night in self._nights(prefix):
                said.setdefault(night, []).extend((line.item, line.label, line.id) for line in group)
        found = Matched({night: digest(sorted(lines)) for night, lines in said.items()})
        changed = {night for night in said if known.get(night) != found.digests[night]}
        for prefix, group in groups.items():
            nights, problems = self._nights(prefix), len(found.problems)
            if not nights or nights & changed:
                self._match_group(name, prefix, group, found)
            if found.problems[problems:]:
                found.faulty |= nights
        usable = changed - found.refused - found.damaged
        found.lines = {night: lines for night, lines in found.lines.items() if night in usable}
        return found

    def _nights(self, prefix: str) -> set[dt.date]:
        return {request.night for request in self._requests.get(prefix, ())}

    def _match_group(self, name: str, prefix: str, lines: Sequence[Answer], found: Matched) -> None:
        for request in self._requests.get(prefix, ()):
            try:
                self._load(request)
            except TransientError:
                raise
            except CppolError as error:
                found.damaged |= self._nights(prefix)
                found.problems.append(damage(name, request.night, error))
                return
        if why := self._foreign(lines):
            start = prefix if prefix in self._requests else quoted(prefix[:40])
            found.refused |= self._nights(prefix)
            found.problems.append(f"{name}: none of the lines whose item starts with {start} counts. {why}")
            return
        for line in lines:
            if not (fault := self._fault(line)):
                found.lines.setdefault(self._found[line.item][0], []).append(line)
            elif trimmed(line.label):
                found.problems.append(f"{name}, {line.place}: {fault}")

    def _load(self, request: Request) -> None:
        if request.id not in self._read:
            items = self._store.body(request).items
            ids = {item.id for item in items}
            self._found |= {item.item: (request.night, item, ids) for item in items}
            self._read.add(request.id)

    def _foreign(self, lines: Sequence[Answer]) -> str:
        """Why these lines seem to come from another monitor's sheet, or ""."""
        items = {line.item for line in lines}
        unknown = len(items - self._found.keys())
        if unknown > max(_TYPOS, _TYPO_SHARE * len(items)):
            return (
                f"{unknown:,} of {len(items):,} are unknown items, which no request has. "
                "Is it another monitor's sheet?"
            )
        return ""

    def _fault(self, answer: Answer) -> str:
        if answer.item not in self._found:
            return f"unknown item {quoted(repr(answer.item[:40]))}: no request has it."
        _, own, ids = self._found[answer.item]
        if answer.id != own.id and answer.id in ids:
            return (
                f"the item {answer.item} stands beside another row's id, so its label does not count. "
                "Was one column sorted or moved alone?"
            )
        return ""


def damage(name: str, night: dt.date, error: CppolError) -> str:
    return f"{name}: its answers for {night} were not taken in. {error}"
