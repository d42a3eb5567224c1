"""The vision-language defender: an image-text model with a LoRA adapter."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import Parameter

from common.domain.policy import Policy
from common.domain.response import Lesson, Response
from common.domain.verdict import Evidence
from common.errors import PaspError
from common.models.protocols import Lengths, Readings, Recipe
from common.models.vision import evidence
from common.models.vision.adapters import Adapter
from common.models.vision.answers import Ids
from common.models.vision.card import Card
from common.models.vision.decoding import Decoded, decode
from common.models.vision.forward import SharedNetwork
from common.models.vision.frontend import Frontend
from common.models.vision.network import Context, Network
from common.models.vision.plain import PlainNetwork
from common.models.vision.processed import any_frontend
from common.models.vision.prompt import Prompt
from common.models.vision.settings import VisionSettings

T = TypeVar("T")

# How far a label's logit may move with the other texts in a batch, given the same intent line.
# In bfloat16 a near tie can also change a word of that line.
BATCH_TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 1.0}

# Without checkpointing, Qwen3.5-9B keeps roughly 10 MB of activations for each token.
_PASS_TOKENS = 4096
# The learner prepares the next step's prompts while this step's are in use.
_CACHED_PROMPTS = 256

_GPU_RECIPE = Recipe(
    sft_epochs=2,
    sft_batch=16,
    sft_learning_rate=1e-4,
    sft_intent_weight=1.0,
    learning_rate=1e-5,
    weight_decay=0.0,
    groups_per_step=8,
    steps_per_version=8,
    tokens_per_pass=_PASS_TOKENS,
    calibration_rows=100,
)
# A text takes seconds there.
_CPU_RECIPE = replace(
    _GPU_RECIPE,
    sft_batch=4,
    groups_per_step=2,
    steps_per_version=8,
    calibration_rows=8,
    min_epoch_rows=32,
    max_epoch_rows=256,
)


class VisionDefender:
    def __init__(self, card: Card, seed: int = 0, frontend: Frontend | None = None) -> None:
        self.card = card
        self._frontend = frontend or any_frontend(card)
        self._prompter, self._answers = self._frontend.prompter, self._frontend.answers
        self._adapter = Adapter(card, seed)
        self._device = self._adapter.base.device
        self._network = self._network_of(self._adapter)
        self._reference: tuple[Adapter, Network] | None = None
        prompter = self._prompter  # not `self`, whose adapter a cycle would keep in memory
        self._training_prompt = lru_cache(_CACHED_PROMPTS)(
            lambda text: prompter.prompt(text, brief=prompter.trains_briefly(text))
        )

    @classmethod
    def create(
        cls, settings: VisionSettings, policy: Policy, labels: Sequence[str], seed: int
    ) -> Self:
        return cls(Card.create(settings, policy, labels), seed)

    @classmethod
    def load(cls, folder: Path, runtime: VisionSettings | None = None) -> Self:
        """With `runtime`, its device, limits and `intent_line` replace the saved ones."""
        card = Card.read(folder)
        defender = cls(card.run_with(runtime) if runtime else card)
        defender._adapter.load(folder)
        return defender

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._adapter.save(folder)
        self.card.write(folder)  # last, because it marks the folder as a model

    @property
    def labels(self) -> tuple[str, ...]:
        return self.card.labels

    @property
    def lengths(self) -> Lengths:
        return self.card.lengths

    @property
    def recipe(self) -> Recipe:
        return _GPU_RECIPE if self._device.type == "cuda" else _CPU_RECIPE

    def parameters(self) -> Iterable[Parameter]:
        return list(self._adapter.parameters())

    @torch.no_grad()
    def read(self, texts: Sequence[str], *, brief: bool | None = None) -> Readings:
        """With `brief`, nothing is decoded and intents are empty. Unset, `intent_line` decides."""
        brief = not self.card.settings.intent_line if brief is None else brief
        prompts = [self._reading_prompt(text, brief) for text in texts]

        def read_batch(batch: list[int]) -> list[tuple[list[float], str]]:
            context = self._network.read([prompts[i] for i in batch])
            lines = [("", ())] * len(batch) if brief else self._intent_lines(context)
            candidates = [self._answers.candidates(lead) for _, lead in lines]
            scored = self._network.logprobs_after(context, candidates).tolist()
            return [
                (self._answers.label_logits(rows, lead), intent)
                for rows, (intent, lead) in zip(scored, lines, strict=True)
            ]

        results = self._in_batches(prompts, len(self.labels), read_batch)
        logits = np.array([row for row, _ in results], np.float32).reshape(-1, len(self.labels))
        return Readings(_finite(logits), [intent for _, intent in results])

    @torch.no_grad()
    def locate(self, texts: Sequence[str], labels: Sequence[str]) -> list[list[Evidence]]:
        prompts = [self._reading_prompt(text, brief=False) for text in texts]
        lines = self._in_batches(
            prompts,
            1,
            lambda rows: self._intent_lines(self._network.read([prompts[i] for i in rows])),
        )
        return evidence.locate(
            texts,
            [intent for intent, _ in lines],
            [self.labels.index(label) for label in labels],
            lambda occluded: self.read(occluded, brief=True).logits,
        )

    @torch.no_grad()
    def sample(self, texts: Sequence[str], count: int, seed: int) -> list[list[Response]]:
        prompts = list(map(self._training_prompt, texts))
        generator = torch.Generator(self._device).manual_seed(seed)
        limit, stop_ids = self.card.settings.response_tokens, self._frontend.vocabulary.stop_ids

        def sample_batch(batch: list[int]) -> list[list[Decoded]]:
            context = self._network.read([prompts[i] for i in batch])
            context = context.fork([row for row in range(len(batch)) for _ in range(count)])
            rows = decode(self._network, context, limit, stop_ids.__contains__, generator)
            return [rows[first : first + count] for first in range(0, len(rows), count)]

        def parsed(text: str, row: Decoded) -> Response:
            response = self._answers.parse(row.ids, brief=self._prompter.trains_briefly(text))
            return replace(response, logprobs=tuple(row.logprobs))

        groups = self._in_batches(prompts, count, sample_batch)
        return [[parsed(t, row) for row in rows] for t, rows in zip(texts, groups, strict=True)]

    @torch.no_grad()
    def answer(self, texts: Sequence[str], role: str, request: str, max_tokens: int) -> list[str]:
        """The likeliest free-text reply about each text, which it sees in all its views."""
        prompts = [self._prompter.question(text, role, request) for text in texts]
        vocabulary = self._frontend.vocabulary

        def answer_batch(batch: list[int]) -> list[str]:
            context = self._network.read([prompts[i] for i in batch])
            rows = decode(self._network, context, max_tokens, vocabulary.stop_ids.__contains__)
            words = ([id for id in row.ids if id not in vocabulary.control_ids] for row in rows)
            return [vocabulary.decode(ids).strip() for ids in words]

        return self._in_batches(prompts, 1, answer_batch)

    def compose(self, lesson: Lesson) -> Response:
        brief = self._prompter.trains_briefly(lesson.text)
        return self._answers.compose(lesson.intent, lesson.label, brief=brief)

    @torch.no_grad()
    def score(self, texts: Sequence[str], responses: Sequence[Response]) -> list[Response]:
        prompts = list(map(self._training_prompt, texts))
        choices = self._choices([[response] for response in responses])

        def score_batch(batch: list[int]) -> list[list[float]]:
            chosen = [prompts[i] for i in batch], [choices[i] for i in batch]
            return self._network.logprobs(*chosen, recompute=False)[:, 0].tolist()

        return [
            replace(response, logprobs=tuple(row[: len(response.choices)]))
            for response, row in zip(
                responses, self._in_batches(prompts, 1, score_batch), strict=True
            )
        ]

    def tokens(self, texts: Sequence[str], groups: Sequence[Sequence[Response]]) -> list[int]:
        prompts = map(self._training_prompt, texts)
        return list(map(self._network.tokens, prompts, self._choices(groups)))

    def logprobs(
        self, texts: Sequence[str], groups: Sequence[Sequence[Response]], *, sft: bool = False
    ) -> Tensor:
        """Unfreezes the adapter. There is no dropout, so `sft` changes nothing."""
        self._adapter.parameters()
        recompute = self.card.settings.gradient_checkpointing
        if recompute is None:
            # Splitting a batch costs less than recomputing, but one group cannot be split.
            recompute = max(self.tokens(texts, groups)) > _PASS_TOKENS
        prompts = list(map(self._training_prompt, texts))
        with self._adapter.active():
            return self._network.logprobs(prompts, self._choices(groups), recompute)

    def study(self, lessons: Sequence[Lesson]) -> None:
        """It learns by gradients alone."""

    def attach_reference(self, folder: Path) -> None:
        if Card.read(folder).run_with(self.card.settings) != self.card:
            raise PaspError(
                f"The version in {folder} has another base model, policy or settings, so it "
                "cannot be the KL reference. Use the SFT version of this lineage."
            )
        adapter = Adapter(self.card)
        adapter.load(folder)
        self._reference = adapter, self._network_of(adapter)

    @torch.no_grad()
    def reference_logprobs(
        self, texts: Sequence[str], groups: Sequence[Sequence[Response]]
    ) -> Tensor:
        if self._reference is None:
            raise PaspError("There is no KL reference. Attach the SFT version first.")
        adapter, network = self._reference
        prompts = list(map(self._training_prompt, texts))
        with adapter.active():
            return network.logprobs(prompts, self._choices(groups), recompute=False)

    def _network_of(self, adapter: Adapter) -> Network:
        return (SharedNetwork if adapter.base.shares else PlainNetwork)(adapter, self._frontend)

    def _choices(self, groups: Sequence[Sequence[Response]]) -> list[list[Ids]]:
        placeholders = self._frontend.vocabulary.placeholder_ids
        if any(placeholders.intersection(r.choices) for group in groups for r in group):
            raise PaspError("A response holds an image or video token. Drop it and sample again.")
        return [[response.choices for response in group] for group in groups]

    def _reading_prompt(self, text: str, brief: bool) -> Prompt:
        prompt = self._prompter.prompt(text, brief=brief)
        return prompt if brief else replace(prompt, ids=prompt.ids + self._answers.head_ids)

    def _intent_lines(self, context: Context) -> list[tuple[str, Ids]]:
        answers = self._answers
        rows = decode(self._network, context, answers.intent_tokens, answers.ends_intent)
        return [answers.intent_line(row.ids) for row in rows]

    def _in_batches(
        self, prompts: Sequence[Prompt], rows_each: int, run: Callable[[list[int]], list[T]]
    ) -> list[T]:
        """Runs indices of prompts of like length together; results are in the prompts' order."""
        settings = self.card.settings
        waiting = sorted(range(len(prompts)), key=lambda i: -len(prompts[i].ids))
        results: dict[int, T] = {}
        budget = settings.batch_tokens
        while waiting:
            tokens_each = rows_each * (len(prompts[waiting[0]].ids) + settings.response_tokens)
            batch = waiting[: max(1, budget // tokens_each)]
            try:
                with self._adapter.active():
                    results.update(zip(batch, run(batch), strict=True))
                del waiting[: len(batch)]
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                budget = tokens_each * len(batch) // 2
        return [results[i] for i in range(len(prompts))]


def _finite(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    # NaN compares as below every threshold, so it would pass.
    if not np.isfinite(logits).all():
        raise PaspError("The model's scores are not numbers. Go back to an earlier version.")
    return logits
