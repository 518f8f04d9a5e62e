"""Requests go to Label Studio as projects, and its annotations come back as answers."""

import itertools
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, SecretStr, TypeAdapter, ValidationError

from cppol.errors import CppolError, TransientError
from cppol.labeling_tools.label_studio.api import StudioApi
from cppol.labeling_tools.label_studio.exports import Task
from cppol.labeling_tools.label_studio.form import INSTRUCTION, labeling_config, task_data
from cppol.labeling_tools.protocol import Annotation, Line, Project, ProjectId, ToolSettings
from cppol.names import canonical
from cppol.phrases import xml_safe

T = TypeVar("T")

_LONGEST_TITLE = 50
_BATCH = 500
_IMPORT_PAUSES = (0, 0.5, 1, 2, 4, 8, 15, 30, 60)  # seconds between looks at an import


class _Project(BaseModel):
    id: int
    description: str | None = None


class _Page(BaseModel):
    results: list[_Project]
    next: str | None = None


class _Import(BaseModel):
    job: int | None = Field(None, alias="import")  # none if the import is already done
    status: str = ""


class LabelStudio(ToolSettings):
    name = "Label Studio"

    url: Annotated[str, Field(pattern=r"^https?://[^@\s]+$")]
    token: SecretStr = SecretStr("env:LABEL_STUDIO_TOKEN")

    def connect(self) -> "Studio":
        return Studio(StudioApi(self.url, self.token))


class Studio:
    """The `Tool` for Label Studio."""

    def __init__(self, api: StudioApi) -> None:
        self._api = api
        self._items: dict[ProjectId, set[str]] = {}  # saves an export, of which the server keeps a copy

    def close(self) -> None:
        self._api.close()

    def check(self) -> None:
        self._call(_Page, "GET", "/api/projects/", params={"page_size": 1})

    def create(self, project: Project) -> ProjectId:
        if (found := self._find(project.title, project.mark)) is not None:
            return found
        room = max(0, _LONGEST_TITLE - len(project.title) - 1)
        settings = {
            "title": f"{' '.join(xml_safe(project.monitor).split())[:room]} {project.title}".strip(),
            "description": f"{project.description} {project.mark}",
            "label_config": labeling_config(project.classes, project.show, project.guide),
            "expert_instruction": INSTRUCTION,
            "sampling": "Sequential sampling",  # an audit counts only from its first row down
            "show_skip_button": True,
            "enable_empty_annotation": False,
            "show_collab_predictions": False,
        }
        return self._call(_Project, "POST", "/api/projects/", json=settings).id

    def push(self, project: ProjectId, lines: Sequence[Line]) -> None:
        if project not in self._items:
            self._items[project] = {task.item for task in self._tasks(project)}
        missing = [line for line in lines if canonical(line.item) not in self._items[project]]
        present = self._items.pop(project)  # not known again unless every import succeeds
        for start in range(0, len(missing), _BATCH):
            self._import(project, missing[start : start + _BATCH])
        self._items[project] = present | {canonical(line.item) for line in missing}

    def pull(self, project: ProjectId) -> list[Annotation]:
        ours = [task for task in self._tasks(project) if task.item]  # the team may add tasks of its own
        return [Annotation(task.item, label, task.id, who) for task in ours for label, who in task.labels()]

    def _import(self, project: ProjectId, lines: Sequence[Line]) -> None:
        """Outside the Community edition an import runs in the background, and may fail there."""
        path, tasks = f"/api/projects/{project}/import", [{"data": task_data(line)} for line in lines]
        if (job := self._call(_Import, "POST", path, json=tasks).job) is None:
            return
        for pause in _IMPORT_PAUSES:
            time.sleep(pause)
            status = self._call(_Import, "GET", f"{path}s/{job}/").status
            if status == "completed":
                return
            if status == "failed":
                raise CppolError(f"{self._api.name} failed to import tasks into project {project}")
        raise TransientError(f"{self._api.name} has not finished an import into project {project}")

    def _find(self, title: str, mark: str) -> int | None:
        for number in itertools.count(1):
            query = {"title": title, "ordering": "id", "page": number, "page_size": 100}
            page = self._call(_Page, "GET", "/api/projects/", params=query)
            for project in page.results:
                if mark in (project.description or ""):
                    return project.id
            if not page.next:
                break
        return None

    def _tasks(self, project: ProjectId) -> list[Task]:
        query = {"exportType": "JSON", "download_all_tasks": "true", "download_resources": "false"}
        tasks = self._call(list[Task], "GET", f"/api/projects/{project}/export", params=query)
        return sorted(tasks, key=lambda task: task.id)

    def _call(self, shape: type[T], method: str, path: str, **options: Any) -> T:
        answer = self._api.call(method, path, **options)
        with suppress(ValidationError):
            return TypeAdapter(shape).validate_python(answer)
        raise self._api.misread(path)
