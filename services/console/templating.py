"""The templates' environment, and the filters that all pages share."""

from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from common.store.handover import reference
from common.strategy_library import STRATEGIES
from services.console.posts import post_html

NO_FIGURE = "–"


def percent(share: float | None, digits: int = 1) -> str:
    return NO_FIGURE if share is None else f"{share:.{digits}%}"


def number(value: float | None, digits: int = 0) -> str:
    return NO_FIGURE if value is None else f"{value:,.{digits}f}"


def when(moment: datetime | None) -> str:
    """In UTC, which the page's script turns into the reader's own time."""
    if moment is None:
        return NO_FIGURE
    utc = moment.astimezone(UTC)
    return Markup('<time datetime="{}">{:%Y-%m-%d %H:%M} UTC</time>').format(utc.isoformat(), utc)


@cache
def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, number=number, when=when)
    environment.globals.update(post_html=post_html, reference=reference, library=STRATEGIES)
    return environment
