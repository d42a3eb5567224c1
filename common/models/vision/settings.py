"""The vision-language defender's section of the configuration."""

import zlib
from typing import Literal, Self

from pydantic import Field, model_validator

from common.settings.section import Section

# These say how a version is run, not what it learned, so they may change after training.
RUNTIME_FIELDS = frozenset(
    {"intent_line", "max_text_chars", "max_lesson_chars", "batch_tokens"}
    | {"device", "dtype", "gradient_checkpointing"}
)


class VisionSettings(Section, frozen=True):
    model: str = Field("Qwen/Qwen3.5-9B", min_length=1)
    """A name on the Hugging Face Hub, or a folder."""
    lora_rank: int = Field(64, ge=1)
    """The adapter's rank."""
    lora_alpha: int = Field(128, ge=1)
    """The adapter's output is scaled by this over its rank."""

    text_view: bool = True
    """Whether the prompt has the text as written."""
    pinyin_view: bool = True
    """Whether the prompt has the text's pinyin."""
    image_view: bool = True
    """Whether the prompt has an image of the text."""
    windows: bool = True
    """Off, a text is read whole and its image is shrunk to one page."""
    rules_first: bool = True
    """Off, the rules follow the views, and no two prompts share their computation."""

    intent_line: bool = True
    """Whether verdicts are served after an intent line. A request may ask for either."""
    brief_share: float = Field(0.25, ge=0, lt=1)
    """The share of texts that are trained and attacked without an intent line."""

    max_text_chars: int = Field(4000, ge=1)
    """The longest text that one prompt may hold."""
    max_lesson_chars: int = Field(1000, ge=1)
    """Longer texts are left out of training, where a step holds them in memory many times."""
    response_tokens: int = Field(160, ge=32)
    """The longest answer."""
    batch_tokens: int = Field(32_768, ge=1)
    """Rows times their length in one forward pass. One text always goes, however long."""

    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """Where a process runs the model: `auto`, `cpu`, `cuda` or `cuda:N`."""
    dtype: Literal["auto", "bfloat16", "float32"] = "auto"
    """`auto` is bfloat16 where the hardware computes in it."""
    gradient_checkpointing: bool | None = None
    """Saves memory for a third more arithmetic; unset, only for a group of over 4,096 tokens."""

    def trains_briefly(self, text: str) -> bool:
        """Whether training answers this text without an intent line, in every process alike."""
        return zlib.crc32(text.encode(errors="replace")) / 2**32 < self.brief_share

    @property
    def window_chars(self) -> int:
        """Without `windows`, only a text that filler could take past the limit is cut."""
        from common.decision.windows import WINDOW_CHARS  # its imports would slow every command

        return WINDOW_CHARS if self.windows else max(WINDOW_CHARS, self.max_text_chars // 3 - 1)

    @model_validator(mode="after")
    def _has_a_view(self) -> Self:
        if not (self.text_view or self.pinyin_view or self.image_view):
            raise ValueError("switch on at least one of text_view, pinyin_view and image_view")
        return self

    @model_validator(mode="after")
    def _serves_what_it_trains(self) -> Self:
        if not (self.intent_line or self.brief_share):
            raise ValueError("intent_line = false needs a brief_share above 0")
        return self
