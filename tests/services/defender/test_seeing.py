import io
from types import SimpleNamespace

from PIL import Image

from common.models.loading import load_model
from common.models.vision.card import Card
from common.models.vision.frontend import load_frontend
from common.models.vision.settings import VisionSettings
from common.models.vision.ways import OneWay
from common.readers.policy_file import default_policy
from services.defender.seeing import seen_by
from tests.tiny_models import tiny_model_folder

TEXT = "來.casino玩贝者"


def test_the_compact_defenders_views_are_what_its_encoder_reads(small_model):
    model = load_model(small_model)
    views, (reading,) = seen_by(model, TEXT), model.vocabulary.reader.as_written([TEXT])
    assert views.text == "来.赌场玩赌"
    assert "".join(one.read for one in views.syllables) == "".join(reading.view.units)
    assert " ".join(one.sound for one in views.syllables) == " ".join(reading.view.sounds)
    assert [one.written for one in views.syllables] == ["來", "casino", "玩", "贝者"]
    assert seen_by(model, "mingtian虾午").orders == ("明天下午",)
    assert "百家乐" in seen_by(model, "百花齐放\n家和万事\n乐在其中").orders


def test_a_vision_defender_gets_the_text_as_written_and_its_own_pages(tmp_path):
    model, policy = str(tiny_model_folder("qwen3_5", tmp_path)), default_policy()

    def seen(**settings):
        card = Card.create(VisionSettings(model=model, **settings), policy, policy.labels)
        return card, seen_by(OneWay(SimpleNamespace(card=card), brief=False), TEXT)

    card, views = seen()
    (page,) = load_frontend(card).prompter.prompt(TEXT, brief=False).pages
    assert views.text == TEXT and "du" not in [one.sound for one in views.syllables]
    assert Image.open(io.BytesIO(views.pages[0])).tobytes() == page.tobytes()
    _, views = seen(pinyin_view=False, image_view=False)
    assert (views.text, views.syllables, views.pages) == (TEXT, None, None)
