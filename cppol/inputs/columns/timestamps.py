"""The day, in the monitor's zone, on which each row falls."""

import datetime as dt
import re
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cppol.errors import InputError
from cppol.inputs.columns.values import Mask, is_number, mask, numbers, plain, texts

Days = NDArray[np.datetime64]

_ZONED = r"(?i)\d[T ]\d.*(z|utc|gmt|[+-]\d\d?(:?\d\d)?)$"
# A sign after a time or after UTC. In %H-%M-00 it only separates.
_LITERAL_OFFSET = re.compile(r"(?i)(?:utc|gmt|(?<!-)%[MSfpX]|[:.]\d+) ?([+-])(\d\d?):?(\d\d)?(?![\d%])")
# Day and month can be told apart in each of these. In 01/02/2026 they cannot.
_DATE_FORMS = ("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_FORMS = ("ISO8601", *(date + time for date in _DATE_FORMS for time in ("", " %H:%M", " %H:%M:%S")))
_SPREADSHEET_DAYS = (25_569, 100_000)  # 1970 is day 25,569
_EPOCH_SECONDS = (3e8, 5e9)  # 1979 to 2128; the same span tells milli-, micro- and nanoseconds


def days(column: pa.Array, zone: ZoneInfo, form: str | None) -> Days:
    """NaT where there is no readable time. A time without an offset is one of that zone already."""
    column = plain(column)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        times = column.to_numpy(zero_copy_only=False)
        return _local(times, zone) if getattr(column.type, "tz", None) else times.astype("M8[D]")
    if is_number(column.type) and not form:
        return _from_numbers(column, zone)
    text = texts(column)
    found = np.full(len(text), np.datetime64("NaT", "D"))
    numeric = mask(pc.match_substring_regex(text, r"^\d+([.,]\d+)?$"))
    zoned = _zoned(text)
    written = text
    text = pc.replace_substring_regex(text, r"(?i) ?(utc|gmt|z)$", "Z") if zoned.any() else text
    if form:
        offset = _offset(form, zone)
        found[:] = _parse(
            text if "%z" in form else written, form, None if offset is None else zone, offset or 0
        )
    found[numeric & np.isnat(found)] = _from_numbers(text.filter(numeric & np.isnat(found)), zone)
    # A year and a month alone would be read as the month's first day.
    left = np.isnat(found) & ~numeric & (np.asarray(pc.binary_length(text)) >= 8)
    found[left & zoned] = _parse(text.filter(left & zoned), "ISO8601", zone)
    for usual in _FORMS:
        left &= np.isnat(found) & ~zoned
        if not left.any():
            break
        found[left] = _parse(text.filter(left), usual, None)
    return found


def note(column: pa.Array, name: str, zone: ZoneInfo, form: str | None) -> str | None:
    """What was assumed about a column's first timestamps."""
    column = plain(column)
    if pa.types.is_date(column.type) or getattr(column.type, "tz", None):
        return None
    text = texts(column)
    text = text.filter(pc.not_equal(text, ""))
    if any(re.fullmatch(r"\d{9,}([.,]\d+)?", cell) for cell in text.to_pylist()):
        return f"the numbers in {name!r} are read as Unix time"
    if _zoned(text).all() or (form and _offset(form, zone) is not None):
        return None
    return f"timestamps in {name!r} without an offset are read in the monitor's zone, {zone.key}"


def _zoned(text: pa.StringArray) -> Mask:
    return mask(pc.match_substring_regex(text, _ZONED))


def _offset(form: str, zone: ZoneInfo) -> int | None:
    """The minutes by which times parsed with this format are ahead of UTC; None if they are local.

    strptime takes a literal `Z`, `UTC` or `+01:00` for mere text, so the zone that it names is read here.
    """
    if re.search("%[zZ]", form):
        return 0
    if not re.search("%[HIXc]", form):  # a date alone is no instant
        return None
    if found := _LITERAL_OFFSET.search(form):
        return int(found[1] + "1") * (60 * int(found[2]) + int(found[3] or 0))
    words = re.findall("[A-Za-z]+", re.sub("%.", " ", form))
    if any(word.upper() in ("Z", "UTC", "GMT") for word in words):
        return 0
    own = {dt.datetime(2026, month, 1, tzinfo=zone).tzname() for month in (1, 7)}
    if other := [word for word in words if re.fullmatch("[A-Z]{3,5}", word) and word not in own]:
        raise InputError(
            f"data.columns.timestamp_format names the zone {other[0]}, and the monitor's is {zone.key}. "
            "Set timezone to that zone, or export the times in UTC or with an offset."
        )
    return None


def _parse(text: pa.StringArray, form: str, zone: ZoneInfo | None, ahead: int = 0) -> Days:
    import pandas as pd

    parsed = pd.to_datetime(text.to_numpy(zero_copy_only=False), format=form, errors="coerce", utc=True)
    times = parsed.tz_localize(None).to_numpy() - np.timedelta64(ahead, "m")
    return _local(times, zone) if zone else times.astype("M8[D]")


def _local(utc: Days, zone: ZoneInfo) -> Days:
    import pandas as pd

    seconds = utc.astype("M8[s]")
    seconds[(seconds < np.datetime64("1900")) | (seconds > np.datetime64("2200"))] = np.datetime64("NaT", "s")
    return pd.DatetimeIndex(seconds, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy().astype("M8[D]")


def _from_numbers(column: pa.Array, zone: ZoneInfo) -> Days:
    """Unix time in any unit, a spreadsheet's day number, or 20260301: their sizes tell them apart."""
    values = numbers(column).astype(np.float64)
    found = np.full(len(values), np.datetime64("NaT", "D"))
    for unit in (1, 1e3, 1e6, 1e9):
        fits = (values >= _EPOCH_SECONDS[0] * unit) & (values < _EPOCH_SECONDS[1] * unit)
        found[fits] = _local((values[fits] // unit).astype(np.int64).astype("M8[s]"), zone)
    fits = (values >= _SPREADSHEET_DAYS[0]) & (values < _SPREADSHEET_DAYS[1])
    found[fits] = (values[fits] - _SPREADSHEET_DAYS[0]).astype(np.int64).astype("M8[D]")
    for scale in (1, 1e6):  # without and with the time of day
        fits = (values >= 1970_00_00 * scale) & (values < 2200_00_00 * scale)
        found[fits] = _parse(texts(pa.array(values[fits] // scale)), "%Y%m%d", None)
    return found
