"""`pasp views`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def views(
    text: str,
    image: Annotated[
        Path | None, typer.Option(metavar="F.png", help="Further pages go to F-2.png and so on.")
    ] = None,
) -> None:
    """Show what the defender sees."""
    from common.config import load_config
    from common.models.compact.tables import known_stand_ins
    from common.views.seen import views_of
    from common.views.stand_ins import StandIns

    compact = load_config().defender.kind == "compact"
    seen = views_of(text, StandIns(known_stand_ins()) if compact else None)
    typer.echo(f"text:   {seen.text}")
    typer.echo(f"pinyin: {' '.join(syllable.sound for syllable in seen.syllables or ())}")
    for order in seen.orders:
        typer.echo(f"layout: {order}")
    if image:
        for number, page in enumerate(seen.pages or (), 1):
            path = image if number == 1 else image.with_stem(f"{image.stem}-{number}")
            path.write_bytes(page)
            typer.echo(f"image:  {path}")
        if seen.missing:
            log.warning("No font has %d of its characters; they are boxes.", seen.missing)
