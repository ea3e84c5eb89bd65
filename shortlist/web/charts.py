"""Matplotlib charts as inline SVG that takes its colours and its font from the page.

The Content-Security-Policy forbids inline styles, so the colours below become classes that
charts.css defines for light and dark. Words stay text, which the browser draws in any script.
"""

import io
import threading
import warnings
from collections.abc import Callable
from xml.etree import ElementTree

import matplotlib
from django.utils.safestring import SafeString, mark_safe
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter

INK, MUTED, GRID, SURFACE = "#000001", "#000002", "#000003", "#000004"
SERIES = tuple(f"#00001{number}" for number in range(8))
_CLASSES = {INK: "ink", MUTED: "muted", GRID: "grid", SURFACE: "surface"} | {
    colour: f"series-{number}" for number, colour in enumerate(SERIES)
}
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 10,
    "figure.facecolor": "none",
    "axes.facecolor": "none",
    "axes.edgecolor": GRID,
    "axes.labelcolor": MUTED,
    "axes.labelpad": 8,
    "axes.prop_cycle": cycler(color=SERIES),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "lines.linewidth": 2,
    "legend.frameon": False,
}
_LINK = "{http://www.w3.org/1999/xlink}href"
# Matplotlib's settings and font cache belong to the whole process.
_drawing = threading.Lock()


def chart(
    draw: Callable[[Axes], None], description: str, size: tuple[float, float] = (5.4, 3.3)
) -> SafeString:
    """`draw` uses the colours above. `description` is for screen readers; `size` is in inches."""
    out = io.StringIO()
    with _drawing, matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(out, format="svg")
    # XML has no way to write control characters.
    svg = ElementTree.fromstring(out.getvalue().translate(dict.fromkeys(range(32), " ")))
    _restyle(svg)
    svg.attrib = {
        "viewBox": svg.attrib["viewBox"],
        "class": "chart",
        "role": "img",
        "aria-label": description,
    }
    return mark_safe(ElementTree.tostring(svg, encoding="unicode"))


def percent_axis() -> FuncFormatter:
    return FuncFormatter(lambda share, _: f"{round(100 * share, 2):g}%")


def _restyle(element: ElementTree.Element) -> None:
    element.tag = element.tag.rpartition("}")[2]
    element[:] = [child for child in element if not child.tag.endswith(("}style", "}metadata"))]
    if element.tag == "g":
        element.attrib.pop("id", None)
    if _LINK in element.attrib:
        element.set("href", element.attrib.pop(_LINK))
    classes = []
    for declaration in filter(str.strip, element.attrib.pop("style", "").split(";")):
        name, _, value = (part.strip() for part in declaration.partition(":"))
        if value in _CLASSES:
            classes.append(f"{name}-{_CLASSES[value]}")
        elif name not in ("font", "font-family"):
            element.set(name, value)
    if classes:
        element.set("class", " ".join(classes))
    for child in element:
        _restyle(child)
