"""From one file's path to the pattern of all, and to its partner."""

import datetime as dt
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from cppol.errors import InputError
from cppol.inputs.files import InputFile, Search, normalised
from cppol.inputs.sources.browse import first_file
from cppol.inputs.sources.snapshot import Snapshot
from cppol.store.folders import Folder, open_folder

_DATE = re.compile(
    r"(?<![0-9])(20\d\d)(?:(/month=)(\d\d?)(/day=)(\d\d?)|([-_./]?)(\d\d)\6(\d\d))(?![0-9])", re.IGNORECASE
)
_PART = re.compile(r"(part|shard|chunk)[-_.]?\d.*|\d+_\d+", re.IGNORECASE)
_TABLE = re.compile(r"\.(parquet|csv|tsv|jsonl?|ndjson|xlsx)(\.(gz|zstd?|bz2|lz4))?$", re.IGNORECASE)
_ANCHOR_WORDS = ("anchors", "anchor", "labeled", "labelled", "labels", "calibration")
_POOL_WORDS = ("pools", "pool", "unlabeled", "unlabelled", "predictions", "traffic")


def located(monitor: Folder, location: str) -> tuple[InputFile, str]:
    """The file that a user named, or the first in that folder; and the place's name in the config."""
    name = normalised(open_folder(location).location()).removeprefix(normalised(monitor.location()) + "/")
    if not (file := first_file(Search(monitor, name))):
        raise InputError(f"There is no file at {location}. Give the path or URL of one that exists.")
    return file, file.name if isinstance(file, Snapshot) else name


def generalised(monitor: Folder, file: InputFile, name: str, shares_folder: bool) -> str:
    """The pattern that finds other days' files, and the other parts of this day's."""
    if name != file.name and _dates(file.name) != _dates(name):  # the folder of all days
        name = file.name
    if name == file.name:
        name = _with_siblings(monitor, name, shares_folder)
    if not (last := _dates(name)[-1:]):
        return name
    # An earlier, different date is that of the model or of the export.
    return _DATE.sub(lambda match: _placeholder(match) if _dates(match[0]) == last else match[0], name)


def _with_siblings(monitor: Folder, name: str, shares_folder: bool) -> str:
    parent, base = posixpath.split(name)
    in_base = re.sub(r"^[-_T](part-?)?\d[\d_:-]*Z?(?=\.|$)", "*", base[_after_date(base) :])
    if _after_date(base):  # an hour or a part's number may follow
        return posixpath.join(parent, base[: _after_date(base)] + in_base)
    end = _after_date(parent)
    folder_is_its_own = end and (_ROLES.search(parent) or not _ROLES.search(base))
    if shares_folder or not (_PART.fullmatch(base) or folder_is_its_own):
        return name
    if end:  # other partitions of the day, such as hour=03, belong to the night too
        parent = parent[:end] + re.sub(r"(?<=/)([^/=]+=)[^/]*", r"\1*", parent[end:])
    everything = posixpath.join(parent, "*")
    tables = all(_TABLE.search(file.name) for file in Search(monitor, everything).files(None))
    return everything if tables else everything + posixpath.splitext(base)[1]


def says_pool(name: str) -> bool:
    return any(word.lower() in _POOL_WORDS[:4] for word in _ROLES.findall(name)[-1:])


def partners(monitor: Folder, name: str, of_pool: bool) -> Iterator[InputFile]:
    """Files whose path has a word such as "anchors" for "pools", and else differs as little as may be."""
    own, others = (_POOL_WORDS, _ANCHOR_WORDS) if of_pool else (_ANCHOR_WORDS, _POOL_WORDS)
    for word in reversed(list(_word(own).finditer(name))):
        for other in others:
            start, rest = name[: word.start()] + other, _word(own).sub(other, name[word.end() :])
            near = [rest, _TABLE.sub(".*", rest), *([posixpath.dirname(rest)] if "/" in rest else [])]
            for pattern in near + [_DATE.sub("*", each) for each in near]:
                if file := first_file(Search(monitor, start + pattern)):
                    yield file
                    break


def _word(words: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({'|'.join(words)})(?![a-z])", re.IGNORECASE)


_ROLES = _word(_ANCHOR_WORDS + _POOL_WORDS)


def _dates(text: str) -> list[dt.date]:
    found = []
    for match in _DATE.finditer(text):
        with suppress(ValueError):
            found.append(dt.date(int(match[1]), int(match[3] or match[7]), int(match[5] or match[8])))
    return found


def _after_date(text: str) -> int:
    """Where the last date ends, or 0."""
    return max((match.end() for match in _DATE.finditer(text) if _dates(match[0])), default=0)


def _placeholder(match: re.Match[str]) -> str:
    if match[2]:
        unpadded = "-" if len(match[3] + match[5]) < 4 else ""
        return f"{{date:%Y{match[2]}%{unpadded}m{match[4]}%{unpadded}d}}"
    return "{date}" if match[6] == "-" else f"{{date:%Y{match[6]}%m{match[6]}%d}}"
