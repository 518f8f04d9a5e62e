"""Pushes requests to the monitor's labeling tool as projects, and pulls their answers."""

import datetime as dt
import hashlib
import json
from collections.abc import Mapping
from contextlib import closing, suppress

from cppol.config import Config
from cppol.errors import CppolError, InputError, TransientError
from cppol.inputs.guide import read_guide
from cppol.labeling_tools.protocol import Annotation, Line, Project, ProjectGoneError, ProjectId, Tool
from cppol.records.base import digest
from cppol.records.ledger import Answer, Request
from cppol.records.manifest import Manifest
from cppol.records.request_body import RequestBody
from cppol.store.store import Store


def push_requests(store: Store, config: Config) -> tuple[Store, list[str]]:
    """A request that the tool refuses holds back no other."""
    waiting = [r for r in store.manifest.requests if r.status == "open" and r.project is None]
    if config.tool is None or not waiting:
        return store, []
    errors = []
    try:
        with closing(config.tool.connect()) as tool:
            for request in waiting:
                try:
                    body = store.body(request)
                    entries = read_guide(store.folder, config, config.class_index(body.classes)).entries
                    guide = {
                        name: " | ".join(filter(None, [one.description, *one.examples[:2]]))
                        for name, one in entries.items()
                    }
                    # The routine sheets share a project, for as long as they share its form.
                    form = digest(request.model, body.choices, body.show, guide) if request.sample else ""
                    shared = [r.project for r in store.manifest.requests if form and r.form == form]
                    project = push(tool, config.name, request, body, next(reversed(shared), None), guide)
                    store = store.with_request(request.but(project=project, form=form))
                except (TransientError, InputError):  # the server or the token, for the other requests too
                    raise
                except CppolError as error:
                    errors.append(error)
    except CppolError as error:
        errors.append(error)
    return store, [
        f"A request is not in {config.tool.name} yet; the next run tries again. {e}" for e in errors
    ]


def push(
    tool: Tool,
    monitor: str,
    request: Request,
    body: RequestBody,
    shared: ProjectId | None = None,
    guide: Mapping[str, str] | None = None,
) -> ProjectId:
    """Puts each of the request's items once in the shared project, or else in a new one. Safe to repeat."""
    if shared is not None:
        with suppress(ProjectGoneError):
            tool.push(shared, _lines(body))
            return shared
    # The first item is part of the mark because two monitors may give their requests the same id.
    identity = json.dumps([monitor, request.id, [(first.item, first.id) for first in body.items[:1]]])
    mark = f"cppol:{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    title, about = request.id, f"Rows from the night of {request.night}."
    if request.sample:
        title, about = f"sample since {request.night}", "A few random rows from each night."
    project = tool.create(Project(mark, monitor, title, about, body.choices, body.show, guide or {}))
    tool.push(project, _lines(body))
    return project


def _lines(body: RequestBody) -> list[Line]:
    return [Line(it.item, it.id, {name: it.show.get(name, "") for name in body.show}) for it in body.items]


def pull_answers(
    store: Store, config: Config, today: dt.date | None
) -> tuple[dict[str, list[Answer]], list[str]]:
    """Pulls each project that may still get answers. Returns the sources that changed, and any problems."""
    manifest, days, settings = store.manifest, config.labeling.expire_days, config.tool
    if settings is None:
        return {}, []
    today = today or max(manifest.nights, default=dt.date.min)
    live = [request for request in manifest.requests if (today - (request.closed or today)).days <= days]
    pulled, problems = dict[str, list[Answer]](), []
    for project in dict.fromkeys(request.project for request in live if request.project is not None):
        try:
            with closing(settings.connect()) as tool:
                annotations = tool.pull(project)
        except CppolError as error:
            problems.append(f"Answers in {settings.name} were not taken in: {error}")
            if isinstance(error, TransientError):  # the server is down, for the other projects too
                break
            continue
        source = f"{settings.name.lower().replace(' ', '-')}:{project}"
        shared = any(request.sample and request.project == project for request in live)
        pulled |= _changed(manifest, source, annotations, shared)
    return pulled, problems


def _changed(
    manifest: Manifest, source: str, annotations: list[Annotation], shared: bool
) -> dict[str, list[Answer]]:
    """In a shared project each night is a source of its own, so that a new answer touches no other night."""
    names = [name for name in manifest.sources if name.startswith(f"{source}:")] if shared else [source]
    found: dict[str, list[Answer]] = {name: [] for name in names}
    for item, label, task, labeler in annotations:
        name = f"{source}:{item.split('-')[0]}" if shared else source  # an item's key starts with its night
        found.setdefault(name, []).append(
            Answer(item=item, label=label, source=name, row=task, labeler=labeler)
        )
    read = {name: intake.content for name, intake in manifest.sources.items()}
    return {name: answers for name, answers in found.items() if digest(answers) != read.get(name)}
