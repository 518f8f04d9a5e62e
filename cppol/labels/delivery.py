"""Writes the sheets of committed requests."""

from cppol.labels.sheets import instructions, sheet_bytes
from cppol.store.store import Store


def write_sheets(store: Store, monitor_name: str) -> Store:
    for request in store.manifest.requests:
        if not request.delivered:
            body = store.body(request)
            # Never overwrite: someone may have started on a sheet whose receipt was lost.
            store.folder.create(request.sheet, sheet_bytes(body.items, body.show))
            guide = instructions(monitor_name, request, body.choices, body.catch_all)
            store.folder.create(request.sheet.removesuffix(".csv") + ".txt", guide)
            store = store.with_request(request.but(delivered=True))
    return store
