"""Line charts as SVG for inlining. The page's stylesheet colours them, and they need no script."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import pygal
from markupsafe import Markup
from pygal.style import Style

MAX_X_LABELS = 8

# pygal adds an import hook for its maps, of an obsolete kind that breaks other tools' imports.
sys.meta_path[:] = [hook for hook in sys.meta_path if not isinstance(hook, pygal.PluginImportFixer)]


def _without_script_or_style(root: Any) -> Any:
    """The Content-Security-Policy would block both."""
    for parent in list(root.iter()):
        parent.attrib.pop("style", None)
        for child in list(parent):
            if child.tag in ("script", "style", "desc") or (
                parent is root and child.tag == "title"
            ):
                parent.remove(child)
    return root


def share_chart(labels: Sequence[str], series: Mapping[str, Sequence[float | None]]) -> Markup:
    """Shares from 0 upward. The names and labels must be the console's own words."""
    highest = max((share or 0 for shares in series.values() for share in shares), default=0)
    step = -(-len(labels) // MAX_X_LABELS)
    chart = pygal.Line(
        width=574,
        height=230,
        margin=8,
        margin_right=24,
        css=[],
        js=[],
        show_legend=False,
        disable_xml_declaration=True,
        range=(0, min(100, max(1, 115 * highest))),
        max_scale=5,
        min_scale=3,
        dots_size=3,
        truncate_label=-1,
        value_formatter=lambda percent: f"{round(percent, 1):g}%",
        style=Style(label_font_size=12, major_label_font_size=12),
    )
    chart.x_labels = [
        label if (len(labels) - 1 - at) % step == 0 else "" for at, label in enumerate(labels)
    ]
    for name, shares in series.items():
        points = [
            None
            if share is None
            else {"value": 100 * share, "label": f"{label} {name} {share:.1%}"}
            for label, share in zip(labels, shares, strict=True)
        ]
        chart.add(name, points, allow_interruptions=False)
    chart.add_xml_filter(_without_script_or_style)
    return Markup(chart.render())
