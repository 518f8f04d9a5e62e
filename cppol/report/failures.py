"""Stored nights as people see them: one whose last run failed says so first, and is never ok."""

import datetime as dt

from cppol.records.history import Brief
from cppol.records.manifest import Manifest
from cppol.records.night import Record


def shown_record(record: Record, manifest: Manifest) -> Record:
    if (failure := manifest.failures.get(record.date)) is None:
        return record
    withdrawn = {
        "verdict": "undecided",
        "basis": "none",
        "carried_from": None,
        "window": None,
        "reason": "The last run failed.",
    }
    return record.but(
        failure=failure.cause,
        reason=f"This night's last run failed: {failure.cause} "
        f"Before that it was {record.verdict}: {record.reason}",
        next_action=f"Mend the cause, and run `cppol run DIR --date {record.date}` again.",
        rules={name: r.but(**withdrawn) if r.verdict == "ok" else r for name, r in record.rules.items()},
        **_not_ok(record),
    )


def shown_briefs(manifest: Manifest) -> list[Brief]:
    failures = manifest.failures
    return [
        b.but(failure=failures[b.date].cause, **_not_ok(b)) if b.date in failures else b
        for b in manifest.briefs()
    ]


def failures_after(night: dt.date, manifest: Manifest, due: dt.date) -> dict[dt.date, str]:
    """The causes of later nights that are due, and have no record because they failed."""
    return {date: failure.cause for date, failure in sorted(manifest.failures.items()) if night < date <= due}


def _not_ok(night: Record | Brief) -> dict[str, object]:
    return {"verdict": "undecided", "carried_from": None} if night.verdict == "ok" else {}
