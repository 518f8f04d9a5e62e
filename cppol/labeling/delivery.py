"""Hands committed requests to the team: as sheets, and in its labeling tool."""

from cppol.config import Config
from cppol.errors import CppolError
from cppol.labeling.label_studio import Studio
from cppol.labeling.sheets import instructions, sheet_bytes
from cppol.store.store import Store


def write_sheets(store: Store, monitor_name: str) -> Store:
    for request in store.manifest.requests:
        if not request.delivered:
            body = store.body(request)
            # Never overwrite: someone may have started on a sheet whose receipt was lost.
            store.folder.create(request.sheet, sheet_bytes(body.items, body.show))
            guide = instructions(monitor_name, request, body.classes)
            store.folder.create(request.sheet.removesuffix(".csv") + ".txt", guide)
            store = store.with_request(request.but(delivered=True))
    return store


def push_requests(store: Store, config: Config) -> tuple[Store, list[str]]:
    waiting = [r for r in store.manifest.requests if r.status == "open" and r.project is None]
    if config.label_studio is None or not waiting:
        return store, []
    try:
        with Studio(config.label_studio) as studio:
            for request in waiting:
                body = store.body(request)
                project = studio.push(config.name, request, body.items, body.classes, body.show)
                store = store.with_request(request.but(project=project))
    except CppolError as error:
        return store, [f"A request is not in Label Studio yet; the next run tries again. {error}"]
    return store, []
