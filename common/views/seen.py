"""A text's views, as each kind of defender takes them in."""

import io
from collections.abc import Iterable, Sequence
from itertools import groupby

from PIL import Image

from common.domain.reading import Syllable, Views
from common.views.image import image_view
from common.views.layout import other_readings
from common.views.pinyin import PinyinView, pinyin_view
from common.views.stand_ins import StandIns
from common.views.text import fold
from common.views.transcript import Transcript


def views_of(
    text: str, stand_ins: StandIns | None, pages: Sequence[Image.Image] | None = None
) -> Views:
    """With `stand_ins` the compact defender's; a vision-language one gets the text as written.

    `pages` are given where a model draws its own.
    """
    view, drawn = pinyin_view(text, stand_ins), list(image_view(text))
    picked = [Transcript.of(text).picked(order).text for order in other_readings(text)]
    return Views(
        text=_put_right(text, view) if stand_ins else text,
        syllables=tuple(
            Syllable(text[start:end], "".join(units), " ".join(sounds))
            for start, end, units, sounds in _by_span(view)
        ),
        pages=tuple(map(_png, (page.image for page in drawn) if pages is None else pages)),
        missing=sum(page.missing for page in drawn),
        orders=tuple(map(fold, picked)) if stand_ins else (),
    )


def _by_span(view: PinyinView) -> Iterable[tuple[int, int, list[str], list[str]]]:
    """One stand-in may be read as several units."""
    for span, own in groupby(range(len(view.units)), lambda at: (view.starts[at], view.ends[at])):
        places = list(own)
        yield *span, [view.units[at] for at in places], [view.sounds[at] for at in places]


def _put_right(text: str, view: PinyinView) -> str:
    """What is read, with the separators left where they stand."""
    pieces, done = [], 0
    for start, end, units, _ in _by_span(view):
        pieces += [fold(text[done:start]), *units]
        done = end
    return "".join(pieces) + fold(text[done:])


def _png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()
