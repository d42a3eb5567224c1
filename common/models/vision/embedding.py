"""Token ids and pages as what the language model takes: embeddings and positions."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from common.models.vision.adapters import Base
from common.models.vision.answers import Ids
from common.models.vision.frontend import Frontend
from common.models.vision.pages import GridLayout
from common.models.vision.prompt import Prompt

# A text is sampled, scored and trained on in quick succession.
_CACHED_PAGES = 256
# One page leaves a GPU idle, whereas a CPU gains nothing from more.
PAGES_AT_ONCE = {"cuda": 16, "cpu": 1}


@dataclass(frozen=True, slots=True)
class Row:
    """`positions` is [tokens, 3] with M-RoPE, else [tokens, 1], and stays on the CPU."""

    ids: Ids
    positions: Tensor
    next_position: int
    pages: Sequence[Image.Image] = ()

    def then(self, ids: Ids) -> "Row":
        following = torch.arange(self.next_position, self.next_position + len(ids))
        positions = torch.cat([self.positions, following[:, None].expand(-1, self.axes)])
        return Row(self.ids + ids, positions, self.next_position + len(ids), self.pages)

    def without_first(self, tokens: int) -> "Row":
        """Those tokens must be text."""
        return Row(self.ids[tokens:], self.positions[tokens:], self.next_position, self.pages)

    @property
    def axes(self) -> int:
        return self.positions.shape[1]


class Embedder:
    def __init__(self, base: Base, frontend: Frontend) -> None:
        self._base = base
        self._layout = frontend.layout
        self._image_id = frontend.vocabulary.image_id
        self._no_positions = torch.zeros(0, 3 if isinstance(self._layout, GridLayout) else 1).long()

    def text(self, ids: Ids, first_position: int = 0) -> Row:
        return Row((), self._no_positions, first_position).then(ids)

    def prompt(self, prompt: Prompt) -> Row:
        if not (prompt.pages and isinstance(self._layout, GridLayout)):
            return Row((), self._no_positions, 0, prompt.pages).then(prompt.ids)
        # Given outright: left to itself, the model reuses `rope_deltas` of an earlier call.
        tokens = torch.tensor([prompt.ids])
        positions, _ = self._base.model.model.get_rope_index(
            tokens,
            mm_token_type_ids=(tokens == self._image_id).int(),
            image_grid_thw=torch.tensor([self._layout.grid(page) for page in prompt.pages]),
        )
        return Row(prompt.ids, positions[:, 0].T, int(positions.max()) + 1, prompt.pages)

    @torch.no_grad()
    def embed(self, rows: Sequence[Row]) -> tuple[Tensor, Tensor]:
        """The rows end to end: embeddings [1, tokens, width], and positions for the model."""
        device = self._base.device
        ids = torch.tensor([id for row in rows for id in row.ids])
        embeddings = self._base.decoder.embed_tokens(ids.to(device))
        if pages := [page for row in rows for page in row.pages]:
            places = (ids == self._image_id).nonzero()[:, 0].to(device)
            embeddings.index_copy_(0, places, torch.cat(self._features(pages)))
        positions = torch.cat([row.positions for row in rows]).T[:, None].squeeze(0)
        return embeddings[None], positions.to(device)

    def _features(self, pages: Sequence[Image.Image]) -> list[Tensor]:
        base, cached = self._base, self._base.page_features
        keys = [
            hashlib.sha256(repr(page.size).encode() + page.tobytes()).digest() for page in pages
        ]
        new = {key: page for key, page in zip(keys, pages, strict=True) if key not in cached}
        waiting, size = list(new), PAGES_AT_ONCE[base.device.type]
        for batch in (waiting[first : first + size] for first in range(0, len(waiting), size)):
            each = [self._layout.pixels(new[key]) for key in batch]
            inputs = {k: torch.cat([one[k] for one in each]).to(base.device) for k in each[0]}
            features = base.model.get_image_features(**inputs, return_dict=True).pooler_output
            cached.update(zip(batch, features, strict=True))
        found = [cached[key] for key in keys]
        for key in keys:
            cached.move_to_end(key)
        while len(cached) > _CACHED_PAGES:
            cached.popitem(last=False)
        return found
