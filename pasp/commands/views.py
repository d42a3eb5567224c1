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
    from common.views.image import image_view
    from common.views.pinyin import pinyin_view
    from common.views.text import fold

    typer.echo(f"text:   {fold(text)}")
    typer.echo(f"pinyin: {' '.join(pinyin_view(text).sounds)}")
    if image:
        for number, page in enumerate(image_view(text), 1):
            path = image if number == 1 else image.with_stem(f"{image.stem}-{number}")
            page.image.save(path, "PNG")
            typer.echo(f"image:  {path}")
            if page.missing:
                log.warning("No font has %d of its characters; they are boxes.", page.missing)
