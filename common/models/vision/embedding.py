"""Token ids and pages as what the language model takes: embeddings and positions."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from common.models.vision.adapters import Base
from common.models.vision.frontend import Frontend
from common.models.vision.pages import GridLayout

# A text is sampled, scored and trained on in quick succession.
_CACHED_PAGES = 256


@dataclass(frozen=True, slots=True)
class Row:
    """`embeddings` is [tokens, width]; `positions` is [tokens, 3] with M-RoPE, else [tokens, 1]."""

    embeddings: Tensor
    positions: Tensor

    def __getitem__(self, tokens: slice) -> "Row":
        return Row(self.embeddings[tokens], self.positions[tokens])

    def __add__(self, other: "Row") -> "Row":
        return Row(
            torch.cat([self.embeddings, other.embeddings]),
            torch.cat([self.positions, other.positions]),
        )


class Embedder:
    def __init__(self, base: Base, frontend: Frontend) -> None:
        self._base = base
        self._layout = frontend.layout
        self._image_id = frontend.vocabulary.image_id
        self._axes = 3 if isinstance(self._layout, GridLayout) else 1

    def text(self, ids: Sequence[int], first_position: Tensor | int = 0) -> Row:
        device = self._base.device
        positions = torch.arange(len(ids), device=device) + first_position
        embeddings = self._base.decoder.embed_tokens(
            torch.tensor(ids, dtype=torch.long, device=device)
        )
        return Row(embeddings, positions[:, None].expand(-1, self._axes))

    @torch.no_grad()
    def prompt(self, ids: Sequence[int], pages: Sequence[Image.Image]) -> Row:
        row = self.text(ids)
        if not pages:
            return row
        tokens = torch.tensor([ids])
        is_image = tokens == self._image_id
        row.embeddings[is_image[0]] = torch.cat([self._features(page) for page in pages])
        if not isinstance(self._layout, GridLayout):
            return row
        # Given outright: left to itself, the model reuses `rope_deltas` of an earlier call.
        positions, _ = self._base.model.model.get_rope_index(
            tokens,
            mm_token_type_ids=is_image.int(),
            image_grid_thw=torch.tensor([self._layout.grid(page) for page in pages]),
        )
        return Row(row.embeddings, positions[:, 0].T.to(self._base.device))

    def _features(self, page: Image.Image) -> Tensor:
        base, cached = self._base, self._base.page_features
        key = hashlib.sha256(repr(page.size).encode() + page.tobytes()).digest()
        if key not in cached:
            inputs = {k: value.to(base.device) for k, value in self._layout.pixels(page).items()}
            cached[key] = base.model.get_image_features(**inputs, return_dict=True).pooler_output[0]
            if len(cached) > _CACHED_PAGES:
                cached.popitem(last=False)
        cached.move_to_end(key)
        return cached[key]
