"""Tables and plots, written once and shown as a page, as Markdown or in a terminal."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from rich.cells import cell_len

from common.errors import PaspError

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]|(?<=\w):(?=//)")


@dataclass(frozen=True, slots=True)
class Cell:
    """`detail` is shown smaller, such as an interval."""

    value: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.value} ({self.detail})" if self.detail else self.value


@dataclass(frozen=True, slots=True)
class Plot:
    """`name` goes into the name of its file."""

    name: str
    title: str
    svg: str


@dataclass(frozen=True, slots=True)
class Section:
    """The first of `rows` is the table's header."""

    title: str
    notes: Sequence[str] = ()
    rows: Sequence[Sequence[str | Cell]] = ()
    plots: Sequence[Plot] = ()


def shown(value: Any, name: str = "") -> str:
    if not isinstance(value, int | float):
        return "–"
    return f"{value:.3f}" if name.endswith("f1") else f"{value:.1%}"


def figure_cell(figures: dict[str, Any], name: str) -> Cell:
    interval = figures.get("intervals", {}).get(name) or ()
    return Cell(shown(figures.get(name), name), " to ".join(shown(end, name) for end in interval))


def prepare_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PaspError(f"{folder} is not writable. Give another folder as --report.")


def write_whole(path: Path, content: str) -> None:
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(content, "utf-8")
    partial.replace(path)


def as_json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, indent=2, allow_nan=False)


def templates() -> jinja2.Environment:
    return jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)


def write_document(folder: Path, stem: str, sections: Sequence[Section], data: Any) -> None:
    """The first section's title is the document's."""
    files = {f"-{plot.name}.svg": plot.svg for section in sections for plot in section.plots}
    files[".json"] = as_json(data)
    files[".md"] = _as_markdown(sections, stem)
    files[".html"] = templates().get_template("document.html").render(sections=sections)
    for ending, content in files.items():
        write_whole(folder / f"{stem}{ending}", content)


def _one_line(cell: str | Cell) -> str:
    return "".join(char if char.isprintable() else " " for char in str(cell))


def _escaped(cell: str | Cell) -> str:
    return _MARKUP.sub(r"\\\g<0>", _one_line(cell))


def _as_markdown(sections: Sequence[Section], stem: str) -> str:
    blocks: list[str] = []
    for section in sections:
        blocks.append(f"{'##' if blocks else '#'} {_escaped(section.title)}")
        if lines := [f"| {' | '.join(map(_escaped, row))} |" for row in section.rows]:
            lines.insert(1, "|---|" + "--:|" * (len(section.rows[0]) - 1))
            blocks.append("\n".join(lines))
        blocks += map(_escaped, section.notes)
        blocks += [f"![{_escaped(p.title)}]({stem}-{p.name}.svg)" for p in section.plots]
    return "\n\n".join(blocks) + "\n"


def as_text(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        rows = [[_one_line(cell) for cell in row] for row in section.rows]
        widths = [max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True)]
        lines = [
            "".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
            for row in rows
        ]
        if body := [*lines, *map(_one_line, section.notes)]:
            blocks.append("\n".join([_one_line(section.title), *body]))
    return "\n\n".join(blocks)
