"""Pushes requests to the monitor's labeling tool as projects, and pulls their answers."""

import datetime as dt
import hashlib
import json
from contextlib import closing

from cppol.config import Config
from cppol.errors import CppolError, TransientError
from cppol.labeling_tools.protocol import Line, Project, ProjectId, Tool
from cppol.records.ledger import Answer, Request
from cppol.records.request_body import RequestBody
from cppol.store.store import Store


def push_requests(store: Store, config: Config) -> tuple[Store, list[str]]:
    waiting = [r for r in store.manifest.requests if r.status == "open" and r.project is None]
    if config.tool is None or not waiting:
        return store, []
    try:
        with closing(config.tool.connect()) as tool:
            for request in waiting:
                project = push(tool, config.name, request, store.body(request))
                store = store.with_request(request.but(project=project))
    except CppolError as error:
        return store, [f"A request is not in {config.tool.name} yet; the next run tries again. {error}"]
    return store, []


def push(tool: Tool, monitor: str, request: Request, body: RequestBody) -> ProjectId:
    """Makes the request's project hold each of its items once. Safe to repeat."""
    # The first item is part of the mark because two monitors may give their requests the same id.
    identity = json.dumps([monitor, request.id, [(first.item, first.id) for first in body.items[:1]]])
    mark = f"cppol:{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    about = f"Rows from the night of {request.night}."
    project = tool.create(Project(mark, monitor, request.id, about, body.classes, body.show))
    tool.push(project, _lines(body))
    return project


def _lines(body: RequestBody) -> list[Line]:
    return [Line(it.item, it.id, {name: it.show.get(name, "") for name in body.show}) for it in body.items]


def pull_answers(
    store: Store, config: Config, today: dt.date | None
) -> tuple[dict[str, list[Answer]], list[str]]:
    """The answers in the projects that may still get some, by source, and the problems to tell of."""
    manifest, days, settings = store.manifest, config.labeling.expire_days, config.tool
    if settings is None:
        return {}, []
    today = today or max(manifest.nights, default=dt.date.min)
    live = [request for request in manifest.requests if (today - (request.closed or today)).days <= days]
    pulled, problems = {}, []
    for project in [request.project for request in live if request.project is not None]:
        try:
            with closing(settings.connect()) as tool:
                annotations = tool.pull(project)
        except CppolError as error:
            problems.append(f"Answers in {settings.name} were not taken in: {error}")
            if isinstance(error, TransientError):  # the server is down, for the other projects too
                break
            continue
        source = f"{settings.name.lower().replace(' ', '-')}:{project}"
        pulled[source] = [Answer(item=a.item, label=a.label, source=source, row=a.task) for a in annotations]
    return pulled, problems
