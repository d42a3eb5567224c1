"""Everything between texts and token ids for one version. It loads no weights."""

from dataclasses import dataclass
from functools import cache

from transformers import AutoConfig, AutoImageProcessor, AutoTokenizer

from common.errors import PaspError
from common.models.vision.answers import Answers
from common.models.vision.card import Card
from common.models.vision.pages import GridLayout, Layout, TileLayout
from common.models.vision.prompt import Prompter
from common.models.vision.vocabulary import Vocabulary

# Models whose image features only replace token embeddings. Others, such as Qwen3-VL, also
# feed them to inner layers, which the forward pass would silently leave out.
_GRID_MODELS = ("qwen3_5", "qwen2_vl", "qwen2_5_vl", "glm4v", "glm46v")
_TILE_MODELS = ("idefics3", "smolvlm")


@dataclass(frozen=True, slots=True)
class Frontend:
    vocabulary: Vocabulary
    layout: Layout
    prompter: Prompter
    answers: Answers


def load_frontend(card: Card) -> Frontend:
    vocabulary, layout = _load_processors(card.base_model)
    return Frontend(
        vocabulary,
        layout,
        Prompter(card.settings, card.categories, vocabulary, layout),
        Answers(card.categories, vocabulary, card.settings.response_tokens),
    )


def unloadable(base_model: str, error: Exception) -> PaspError:
    return PaspError(
        f"Could not load the model {base_model}: {str(error).partition(chr(10))[0]} "
        "Check the network, and that defender.vision.model names a model or a complete folder."
    )


@cache
def _load_processors(base_model: str) -> tuple[Vocabulary, Layout]:
    try:
        config = AutoConfig.from_pretrained(base_model, trust_remote_code=False)
        if config.model_type not in _GRID_MODELS + _TILE_MODELS:
            raise PaspError(
                f"{base_model} is a {config.model_type} model. Set defender.vision.model to an "
                f"image-text model of one of these types: {', '.join(_GRID_MODELS + _TILE_MODELS)}."
            )
        vocabulary = Vocabulary(AutoTokenizer.from_pretrained(base_model), config)
        # The full processors need torchvision; this way pixels are also the same without it.
        processor = AutoImageProcessor.from_pretrained(base_model, backend="pil")
    except (OSError, ValueError) as error:
        raise unloadable(base_model, error) from error
    if config.model_type in _GRID_MODELS:
        return vocabulary, GridLayout(processor)
    return vocabulary, TileLayout(processor, config)
