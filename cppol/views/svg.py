"""Matplotlib figures as SVG that can sit inside the page and follow its colours."""

import contextlib
import io
import re
import threading
from collections.abc import Iterator
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Each becomes the style sheet's variable of the same name, so that dark mode and print reach the charts.
COLOURS = {
    "ink": "#000001",
    "muted": "#000002",
    "line": "#000003",
    "card": "#000004",
    "labels": "#000005",
    "bound": "#000006",
    "ok": "#000007",
    "undecided": "#000008",
    "breach": "#000009",
}
# Sizes are in SVG units. A narrow chart is about as many pixels wide on a phone.
NARROW, WIDE = 340, 900

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cppol",
    "font.size": 12,
    "text.parse_math": False,
    "text.color": COLOURS["muted"],
    "axes.labelcolor": COLOURS["muted"],
    "axes.edgecolor": COLOURS["muted"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "xtick.color": COLOURS["muted"],
    "ytick.color": COLOURS["muted"],
    "ytick.major.size": 0,
    "ytick.major.pad": 6,
    "grid.color": COLOURS["line"],
    "lines.solid_capstyle": "butt",
}
_STYLE_IN_USE = threading.Lock()


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    """Matplotlib keeps its settings in one global, so threads take turns and put the user's back."""
    with _STYLE_IN_USE, matplotlib.style.context(["default", _STYLE]):
        yield


def canvas(width: int, height: int) -> Figure:
    return Figure(figsize=(width / 72, height / 72), frameon=False)


def panel(figure: Figure, left: int, bottom: int, height: int, right: int = 14) -> Axes:
    """Axes at fixed margins; a layout engine would draw everything twice."""
    across, down = figure.get_size_inches() * 72
    box = (left / across, bottom / down, 1 - (left + right) / across, height / down)
    return figure.add_axes(box, frameon=True, facecolor="none")


def inline(figure: Figure, name: str, description: str) -> Markup:
    """The figure as an element whose ids all start with `name`."""
    saved = io.StringIO()
    figure.savefig(saved, format="svg")
    root = ElementTree.fromstring(saved.getvalue())
    for parent in list(root.iter()):
        parent.tag = parent.tag.rpartition("}")[2]
        parent.tail = None
        parent[:] = [child for child in parent if not child.tag.endswith(("}metadata", "}style"))]
        parent.attrib = {key.rpartition("}")[2]: value for key, value in parent.attrib.items()}
        _restyle(parent, name)
    root.attrib = {"id": name, "viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _restyle(element: ElementTree.Element, name: str) -> None:
    if element.tag != "text":
        element.text = None
    for key, value in element.attrib.items():
        if key == "id":
            value = f"{name}-{value}"
        elif key in ("href", "clip-path"):
            value = value.replace("#", f"#{name}-")
        elif key in ("d", "x", "y"):
            value = " ".join(re.sub(r"(\.\d\d)\d+", r"\1", value).split())
        elif key == "style":
            value = re.sub(r"font[\w-]*:[^;]*;? ?", "", value)  # the style sheet sets the type
            for colour, code in COLOURS.items():
                value = value.replace(code, f"var(--{colour})")
        element.set(key, value)
