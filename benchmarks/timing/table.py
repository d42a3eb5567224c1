"""The figures as Markdown, and their place in a page."""

import re
from pathlib import Path
from typing import Any

from common.errors import PaspError

_PLACE = re.compile(r"(?<=<!-- tables -->\n).*(?=<!-- end of tables -->)", re.DOTALL)


def as_markdown(result: dict[str, Any]) -> str:
    sizes = list(result["stored"])
    stored = [[size, *(f"{n:,}" for n in result["stored"][size].values())] for size in sizes]
    tables = [_table(["Size", "Stored rows", "Attempts", "Listed phrases"], stored, words=1)]
    measures = [title for size in sizes for title in (f"{size.capitalize()}: wall", "CPU", "MiB")]
    for title, rows in reversed(result["parts"].items()):
        lines = [
            [f"`{name}`", row["input"], *(cell for size in sizes for cell in _cells(row.get(size)))]
            for name, row in rows.items()
        ]
        tables.append(f"### {title}\n\n{_table(['', 'Usual input', *measures], lines, words=2)}")
    return "\n\n".join(tables)


def paste(tables: str, page: Path) -> None:
    text, places = _PLACE.subn(lambda _: f"\n{tables}\n\n", page.read_text("utf-8"))
    if not places:
        raise PaspError(f"{page} lacks the lines <!-- tables --> and <!-- end of tables -->.")
    page.write_text(text, "utf-8")


def _cells(figures: dict[str, float] | None) -> list[str]:
    if figures is None:
        return ["failed", "", ""]
    return [_time(figures["wall_s"]), _time(figures["cpu_s"]), f"{figures['peak_mib']:,}"]


def _time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"


def _table(header: list[str], rows: list[list[str]], words: int) -> str:
    """The first `words` columns are text, and the rest numbers."""
    head, *body = (f"| {' | '.join(row)} |" for row in (header, *rows))
    return "\n".join([head, "|" + "---|" * words + "--:|" * (len(header) - words), *body])
