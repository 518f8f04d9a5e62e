"""Requests go to Label Studio as projects, and its annotations come back as answers."""

import hashlib
import itertools
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from cppol.config import LabelStudio
from cppol.labeling.exports import Task
from cppol.labeling.sheets import printable
from cppol.labeling.studio_api import StudioApi
from cppol.labeling.studio_form import INSTRUCTION, labeling_config, task_data
from cppol.names import canonical
from cppol.records.ledger import Answer, Item, Request

T = TypeVar("T")

_LONGEST_TITLE = 50
_BATCH = 500


class _Project(BaseModel):
    id: int
    description: str | None = None


class _Page(BaseModel):
    results: list[_Project]
    next: str | None = None


class Studio:
    """A connection to Label Studio. A failure is a CppolError, and a TransientError if it may pass."""

    def __init__(self, settings: LabelStudio) -> None:
        self._api = StudioApi(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._api.close()

    def check(self) -> None:
        """Tests the address and the token, and changes nothing."""
        self._call(_Page, "GET", "/api/projects/", params={"page_size": 1})

    def push(
        self,
        monitor_name: str,
        request: Request,
        items: Sequence[Item],
        classes: Sequence[str],
        show: Sequence[str],
    ) -> int:
        """Makes the request's project hold each item once, and returns its id. Safe to repeat."""
        # Titles are cut short and not unique, and two monitors may give their requests the same id.
        identity = json.dumps([monitor_name, request.id, [(it.item, it.id) for it in items[:1]]])
        mark = f"cppol:{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        project = self._find(request.id, mark)
        if project is None:
            name = " ".join(printable(monitor_name).split())[: max(0, _LONGEST_TITLE - len(request.id) - 1)]
            settings = {
                "title": f"{name} {request.id}".strip(),
                "description": f"Rows from the night of {request.night}. {mark}",
                "label_config": labeling_config(classes, show),
                "expert_instruction": INSTRUCTION,
                "sampling": "Sequential sampling",  # an audit counts only from its first row down
                "show_skip_button": True,
                "enable_empty_annotation": False,
                "show_collab_predictions": False,
            }
            project = self._call(_Project, "POST", "/api/projects/", json=settings).id

        present = {task.item for task in self._tasks(project)}
        missing = [{"data": task_data(it, show)} for it in items if canonical(it.item) not in present]
        for start in range(0, len(missing), _BATCH):
            self._api.call("POST", f"/api/projects/{project}/import", json=missing[start : start + _BATCH])
        return project

    def pull(self, project: int) -> list[Answer]:
        """All the project's answers as they now stand. Tasks that we did not make have no item."""
        return [
            Answer(item=task.item, label=label, source=f"label-studio:{project}", row=task.id)
            for task in self._tasks(project)
            if task.item
            for label in task.labels()
        ]

    def _find(self, request_id: str, mark: str) -> int | None:
        for number in itertools.count(1):
            query = {"title": request_id, "ordering": "id", "page": number, "page_size": 100}
            page = self._call(_Page, "GET", "/api/projects/", params=query)
            for project in page.results:
                if mark in (project.description or ""):
                    return project.id
            if not page.next:
                break
        return None

    def _tasks(self, project: int) -> list[Task]:
        query = {"exportType": "JSON", "download_all_tasks": "true", "download_resources": "false"}
        tasks = self._call(list[Task], "GET", f"/api/projects/{project}/export", params=query)
        return sorted(tasks, key=lambda task: task.id)

    def _call(self, shape: type[T], method: str, path: str, **options: Any) -> T:
        answer = self._api.call(method, path, **options)
        with suppress(ValidationError):
            return TypeAdapter(shape).validate_python(answer)
        raise self._api.misread(path)
