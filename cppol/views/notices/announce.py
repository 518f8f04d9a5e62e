"""The notices that a change of the store calls for. They are committed with the change itself."""

import datetime as dt
from collections.abc import Mapping

from cppol import phrases
from cppol.config import Config
from cppol.errors import CppolError
from cppol.records.ledger import Notice, Request
from cppol.records.manifest import Failure, Manifest
from cppol.store.store import Store
from cppol.views.night import NightView, shown_record

_ROUTINE_DAYS = 7


def of_requests(before: Manifest, store: Store, config: Config) -> list[Notice]:
    """For each request that is new or newly overdue, and for a budget that has run out."""
    old, notices = {request.id: request for request in before.requests}, []
    reminded = any(r.sample and r.overdue and r.status == "open" for r in before.requests)  # once is enough
    for request in store.manifest.requests:
        if request.id not in old:
            if _is_routine(request, store.manifest, config):
                continue
            title = f"new {request.purpose} request, {phrases.plural(request.rows, 'row')} to label"
            body = f"{request.why}\n{_where(store, request)}"
            notices.append(Notice(key=f"request:{request.id}", kind="request", title=title, body=body))
        elif request.overdue and not old[request.id].overdue and not (request.sample and reminded):
            reminded = reminded or request.sample
            title = f"the request {request.id} is overdue"
            body = f"Rows labeled: {request.answered:,} of {request.rows:,}.\n{_where(store, request)}"
            notices.append(Notice(key=f"overdue:{request.id}", kind="overdue", title=title, body=body))
    for key in store.manifest.announced[len(before.announced) :]:
        if key.startswith("budget:"):
            body = (
                f"Labels are needed, but this month's {config.labeling.monthly_budget:,} rows are spent. "
                "Raise labeling.monthly_budget, or wait."
            )
            notices.append(Notice(key=key, kind="budget", title="the labeling budget is spent", body=body))
    return notices


def _is_routine(request: Request, manifest: Manifest, config: Config) -> bool:
    """A daily sheet of the sample, which the team knows to look for."""
    before = manifest.requests[: manifest.requests.index(request)]
    recent = (r.sample and (request.night - r.night).days <= _ROUTINE_DAYS for r in before)
    return request.sample and config.labeling.daily and any(recent)


def of_verdicts(store: Store, config: Config) -> tuple[Store, list[Notice]]:
    """For a change in the newest night's verdict, and for an earlier breach that late labels prove."""
    manifest, notices = store.manifest, list[Notice]()
    if not manifest.nights:
        return store, notices
    newest = manifest.nights[max(manifest.nights)].brief
    for request in manifest.requests:
        key = f"breach:{request.night}"
        proved = request.status != "open" and request.answered and request.purpose == "audit"
        breach = manifest.nights[request.night].brief.verdict == "breach"
        if proved and breach and key not in store.manifest.announced:
            store = store.but(announced=(*store.manifest.announced, key))
            if "breach" not in (newest.verdict, manifest.announced_verdict):
                notices.append(_verdict(store, config, request.night))
    if newest.verdict != manifest.announced_verdict:
        store = store.but(announced_verdict=newest.verdict)
        notices.append(_verdict(store, config, newest.date))
    return store, notices


def of_failures(
    errors: Mapping[dt.date, Exception], before: Mapping[dt.date, Failure], tonight: dt.date | None
) -> list[Notice]:
    """For tonight's failure, unless last night's run failed too; and for the first other one that is new."""
    told = [] if tonight is None else [before.get(tonight - dt.timedelta(days)) for days in (0, 1)]
    nights = [night for night in errors if night != tonight and (tonight is None or night not in before)][:1]
    if tonight and tonight in errors and not any(failure and failure.nightly for failure in told):
        nights.append(tonight)
    return [
        Notice(
            key=f"failed:{night}",
            kind="failed",
            title=f"night {night} failed, and has no new verdict",
            body=cause(errors[night])
            + ("" if isinstance(errors[night], CppolError) else " See the run's log."),
        )
        for night in nights
    ]


def cause(error: Exception) -> str:
    """What may be told of an error. Only cppol's own messages are known to hold no secret."""
    if isinstance(error, CppolError):
        return str(error)
    return f"Unexpected {type(error).__name__}."


def _verdict(store: Store, config: Config, night: dt.date) -> Notice:
    record, manifest = shown_record(store, config, night), store.manifest
    lines = [record.reason, f"Next: {record.next_action}", *(f"Then: {one}" for one in record.later_actions)]
    if config.notify.keywords and record.rules["novel_mass"].verdict == "breach":
        lines += [
            f"Hint: {', '.join(hint.keywords)}" for hint in manifest.hints(record.date) if hint.keywords
        ]
    return Notice(
        key=f"verdict:{record.date}:{record.revision}",
        kind="verdict",
        title=f"night {record.date} is {NightView.of_record(record).title}",
        body="\n".join(lines),
        night=record.date,
        verdict=record.verdict,
    )


def _where(store: Store, request: Request) -> str:
    place = store.folder.location
    return f"Page: {place(request.page)}\nSheet: {place(request.sheet)}\nSave either in {place('labels')}"
