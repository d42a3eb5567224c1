"""A checkpoint's tokenizer and chat template, and which of its tokens are not text."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from common.errors import PaspError

Message = dict[str, Any]

# A server that applies the template itself must be sent these too.
TEMPLATE_OPTIONS = {"enable_thinking": False}


def text_part(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def message(role: str, text: str) -> Message:
    return {"role": role, "content": [text_part(text)]}


class Vocabulary:
    def __init__(self, tokenizer: Any, config: Any) -> None:
        self._tokenizer = tokenizer
        added = {token: id for token, id in tokenizer.get_added_vocab().items() if token.strip()}
        self.size: int = len(tokenizer)
        self.control_ids = frozenset(added.values())
        # Looks ahead, so that overlapping tokens are all found.
        self._control_start = re.compile(f"(?={'|'.join(map(re.escape, added))}).")
        self.image_id: int = config.image_token_id
        video_id = getattr(config, "video_token_id", None)
        # Placeholders stand for pixels, so they are never sampled.
        self.placeholder_ids = frozenset({self.image_id, video_id} - {None})
        # The head may have more rows than the tokenizer has tokens.
        self.padding_ids = range(self.size, config.get_text_config().vocab_size)
        self.end_id = self._end_of_answer()
        self.stop_ids = frozenset({self.end_id, tokenizer.eos_token_id} - {None})

    def encode(self, text: str) -> tuple[int, ...]:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.backend_tokenizer.decode(list(ids), skip_special_tokens=False)

    def render(self, messages: list[Message]) -> str:
        """The conversation up to the first token of the model's answer."""
        return self._tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, **TEMPLATE_OPTIONS
        )

    def escape(self, text: str) -> str:
        """Breaks each control token with a space. Nothing may change the text afterwards."""
        text = text.encode(errors="replace").decode()  # tokenizers refuse lone surrogates
        # A tokenizer that normalises would make a real token of ＜｜im_end｜＞.
        normal = unicodedata.normalize("NFKC", text)
        return self._control_start.sub(
            r"\g<0> ", normal if self._control_start.search(normal) else text
        )

    def _end_of_answer(self) -> int:
        # Not always the tokenizer's end token: GLM ends an answer by opening the user's turn.
        turns = [message("user", "?"), message("assistant", "ANSWER"), message("user", "?")]
        for id in self.encode(self.render(turns).partition("ANSWER")[2]):
            if id in self.control_ids:
                return id
        raise PaspError(
            "The model's chat template ends an answer with no special token. "
            "Choose an instruction-tuned model."
        )
