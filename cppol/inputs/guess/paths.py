"""From one file's path to the pattern of all, and to its partner."""

import datetime as dt
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from cppol.errors import InputError
from cppol.inputs.files import InputFile, Search
from cppol.storage import Folder, open_folder

_DATE = re.compile(
    r"(?<![0-9])(20\d\d)(?:(/month=)(\d\d?)(/day=)(\d\d?)|([-_./]?)(\d\d)\6(\d\d))(?![0-9])", re.IGNORECASE
)
_PART = re.compile(r"(part|shard|chunk)[-_.]?\d.*|\d+_\d+", re.IGNORECASE)
_ANCHOR_WORDS = ("anchors", "anchor", "labeled", "labelled", "labels", "calibration")
_POOL_WORDS = ("pools", "pool", "unlabeled", "unlabelled", "predictions", "traffic")


def located(monitor: Folder, location: str) -> tuple[InputFile, str]:
    """The file that a user named, or the first in that folder; and the place's name in the config."""
    place = open_folder(location).location()
    place = place if "://" in place else posixpath.normpath(place)
    name = place.removeprefix(monitor.location().rstrip("/") + "/")
    files = Search(monitor, name).files(None)
    if not files:
        raise InputError(f"There is no file at {location}. Give the path or URL of one that exists.")
    return files[0], name


def generalised(file: InputFile, name: str) -> str:
    """The pattern that finds other days' files, and the other parts of this one."""
    if name != file.name and not _dates(name) and _dates(file.name):  # the folder of all days
        name = file.name
    dates = _dates(name)
    parent, base = posixpath.split(name)
    in_dated_folder = bool(dates) and dates[-1][0].end() <= len(parent) and not _ROLE_WORD.search(base)
    if name == file.name and (_PART.fullmatch(base) or in_dated_folder):
        # Other partitions of the day, such as hour=03, belong to the night too.
        below = re.sub(r"(?<=/)([^/=]+=)[^/]*", r"\1*", parent[dates[-1][0].end() :]) if dates else ""
        extension = "".join(re.findall(r"\.[a-z]+(?:\.gz)?$", base, re.IGNORECASE))
        name = f"{parent[: dates[-1][0].end()] + below if dates else parent}/*{extension}".lstrip(
            "/" * (not parent)
        )
    elif dates and dates[-1][0].start() > len(parent):  # an hour or a part number after the date
        end = dates[-1][0].end()
        name = name[:end] + re.sub(r"^[-_T](part-?)?\d[\d_:-]*Z?(?=\.|$)", "*", name[end:])
    for match, day in reversed(dates):
        if day == dates[-1][1] and match.end() <= len(name) and name[match.start() : match.end()] == match[0]:
            name = name[: match.start()] + _placeholder(match) + name[match.end() :]
    return name


def partners(monitor: Folder, name: str, of_pool: bool) -> Iterator[tuple[InputFile, str]]:
    """Files whose path differs only in a word such as "anchors" for "pools", and in the extension."""
    own, others = (_POOL_WORDS, _ANCHOR_WORDS) if of_pool else (_ANCHOR_WORDS, _POOL_WORDS)
    for word in reversed(list(_word(own).finditer(name))):
        for other in others:
            start, rest = name[: word.start()], name[word.end() :]
            beside = start + other + _word(own).sub(other, rest)
            stem = re.sub(r"\.[a-z]+(\.gz)?$", ".*", beside, flags=re.IGNORECASE)
            folder = [posixpath.dirname(beside)] * ("/" in rest)
            for pattern in (beside, stem, *folder):
                if files := Search(monitor, pattern).files(None):
                    yield files[0], files[0].name
                    break


def _word(words: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({'|'.join(words)})(?![a-z])", re.IGNORECASE)


_ROLE_WORD = _word(_ANCHOR_WORDS + _POOL_WORDS)


def _dates(name: str) -> list[tuple[re.Match[str], dt.date]]:
    found = []
    for match in _DATE.finditer(name):
        with suppress(ValueError):
            found.append(
                (match, dt.date(int(match[1]), int(match[3] or match[7]), int(match[5] or match[8])))
            )
    return found


def _placeholder(match: re.Match[str]) -> str:
    if match[2]:
        unpadded = "-" * (len(match[3] + match[5]) < 4)
        return f"{{date:%Y{match[2]}%{unpadded}m{match[4]}%{unpadded}d}}"
    return "{date}" if match[6] == "-" else f"{{date:%Y{match[6]}%m{match[6]}%d}}"
