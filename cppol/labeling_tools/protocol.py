"""What cppol needs of a labeling tool.

A tool is a module with a `ToolSettings` and a `Tool`, and one field of that type in `Config`.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from cppol.errors import CppolError
from cppol.section import Section

SKIPPED = "<skipped in Label Studio>"  # the label of a skipped task; not "skip", which may be a class
ProjectId = int | str


@dataclass(frozen=True)
class Project:
    """A list of tasks that share one form."""

    mark: str  # unique to this project, unlike its title
    monitor: str
    title: str
    description: str
    classes: Sequence[str]
    show: Sequence[str]  # the columns that a labeler sees
    guide: Mapping[str, str]  # what a class means, as plain text


class Line(NamedTuple):
    """A row to label."""

    item: str
    id: str
    show: dict[str, str]


class Annotation(NamedTuple):
    item: str
    label: str
    task: int  # by which a person finds it in the tool
    labeler: str = ""


class ProjectGoneError(CppolError):
    """The project has been deleted."""


class Tool(Protocol):
    """A connection. A failure is a CppolError with no secret in it, and a TransientError if it may pass."""

    def check(self) -> None:
        """Tests the address and the credentials, and changes nothing."""

    def create(self, project: Project) -> ProjectId:
        """The project with this mark, which is made if there is none."""

    def push(self, project: ProjectId, lines: Sequence[Line]) -> None:
        """Appends, in order, the lines whose items the project lacks. Returns once they are there."""

    def pull(self, project: ProjectId) -> list[Annotation]:
        """All the project's annotations as they now stand."""

    def close(self) -> None: ...


class ToolSettings(Section):
    """A tool's section of the config. Giving the section turns the tool on."""

    name: ClassVar[str]  # as people know the tool

    @abstractmethod
    def connect(self) -> Tool: ...
