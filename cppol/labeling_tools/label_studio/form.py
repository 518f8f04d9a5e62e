"""What a labeler sees in Label Studio: the labeling config, and the data of each task."""

from collections.abc import Mapping, Sequence
from html import escape
from xml.etree.ElementTree import Element, SubElement, tostring

from cppol.labeling_tools.label_studio.exports import CONTROLS
from cppol.labeling_tools.protocol import Line
from cppol.phrases import xml_safe

_FEW_CLASSES = 12  # past this, the list gets a search box and scrolls

INSTRUCTION = (
    "<p>Work in order, with <b>Label All Tasks</b>. Choose one class. If no class fits, choose none and "
    "enter a short name for a new class. If you cannot tell, press <b>Skip</b>: do not guess.</p>"
)


def _literal(text: str) -> str:
    # Label Studio reads $word as a task's field, and has no escape: zero-width spaces hide it.
    return xml_safe(text).replace("$", "\u200b$\u200b")


def _fields(show: Sequence[str]) -> dict[str, str]:
    """Each shown column by its key in a task. Users' names are never keys, since keys are code."""
    return {f"shown_{n}": name for n, name in enumerate(show, 1)}


def labeling_config(classes: Sequence[str], show: Sequence[str], guide: Mapping[str, str]) -> str:
    choices_name, box_name = CONTROLS
    view = Element("View")
    fields = _fields(show) or {"row_id": "id"}
    for key, name in fields.items():
        SubElement(view, "Header", value=_literal(name), size="5")
        SubElement(view, "Text", name=key, value=f"${key}")
    subject = next(iter(fields))

    SubElement(view, "Header", value="Class", size="5")
    if len(classes) > _FEW_CLASSES:
        SubElement(view, "Filter", name="search", toName=choices_name, minlength="1", placeholder="Search")
    box = SubElement(view, "View", style="max-height: 40vh; overflow-y: auto")
    choices = SubElement(box, "Choices", name=choices_name, toName=subject, choice="single")
    for name in sorted(classes, key=str.casefold):
        choice = SubElement(choices, "Choice", value=_literal(name))
        if about := guide.get(name):
            choice.set("html", _literal(f"{escape(name)} <small>{escape(about)}</small>"))
        if "$" in name:
            choice.set("alias", xml_safe(name))  # what the annotation holds, in place of the value

    SubElement(view, "Header", value="Or, if no class fits, name a new one and press Enter", size="5")
    SubElement(view, "TextArea", name=box_name, toName=subject, rows="1", maxSubmissions="1", editable="true")
    return tostring(view, encoding="unicode")


def task_data(line: Line) -> dict[str, str]:
    shown = {key: xml_safe(line.show[name]) for key, name in _fields(list(line.show)).items()}
    return {"item": line.item, "row_id": xml_safe(line.id), **shown}
