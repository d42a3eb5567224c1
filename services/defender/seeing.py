"""What one version sees of a text: by its own tables, and without the views that it lacks."""

from dataclasses import replace

from common.decision.windows import windows
from common.domain.reading import Views
from common.models.compact.model import CompactDefender
from common.models.protocols import Defender
from common.models.vision.card import Card
from common.models.vision.ways import OneWay
from common.views.seen import views_of
from common.views.stand_ins import StandIns
from common.views.text import fold


def seen_by(defender: Defender, text: str) -> Views:
    if isinstance(defender, OneWay):
        return _seen_in_a_prompt(defender.card, text)
    assert isinstance(defender, CompactDefender)
    vocabulary = defender.vocabulary
    views = views_of(text, StandIns(vocabulary.stand_ins))
    views = views.only(pinyin=vocabulary.settings.pinyin_view, image=vocabulary.settings.image_view)
    _, *others = (fold(reading.transcript.text) for reading in defender.readings(text))
    return replace(views, orders=tuple(dict.fromkeys(others)))


def _seen_in_a_prompt(card: Card, text: str) -> Views:
    from common.models.vision.processed import any_frontend

    settings, prompter = card.settings, any_frontend(card).prompter
    bounds, _ = windows(text, settings.window_chars)
    prompts = [prompter.prompt(text[start:end], brief=False) for start, end in bounds]
    views = views_of(text, None, [page for prompt in prompts for page in prompt.pages])
    return views.only(
        text=settings.text_view, pinyin=settings.pinyin_view, image=settings.image_view
    )
