"""The vision-language defender: an image-text model with a LoRA adapter."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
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
from common.models.protocols import Readings, Recipe
from common.models.vision import evidence
from common.models.vision.adapters import Adapter
from common.models.vision.answers import Ids
from common.models.vision.card import Card
from common.models.vision.decoding import Decoded, decode
from common.models.vision.forward import Context, Network
from common.models.vision.frontend import load_frontend
from common.models.vision.prompt import Prompt
from common.models.vision.settings import VisionSettings

T = TypeVar("T")

# How far a label's logit may move with the other texts in a batch, given the same intent line.
# In bfloat16 a near tie can also change a word of that line.
BATCH_TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 1.0}

_GPU_RECIPE = Recipe(
    sft_epochs=2,
    sft_batch=16,
    sft_learning_rate=1e-4,
    sft_intent_weight=1.0,
    learning_rate=1e-5,
    weight_decay=0.0,
    groups_per_step=8,
    steps_per_version=8,
)
# A text takes seconds there, and without checkpointing a step holds all its activations at once.
_CPU_RECIPE = replace(
    _GPU_RECIPE, sft_batch=4, groups_per_step=2, steps_per_version=2, calibration_rows=32
)


class VisionDefender:
    def __init__(self, card: Card, seed: int = 0) -> None:
        self.card = card
        self._frontend = load_frontend(card)
        self._prompter, self._answers = self._frontend.prompter, self._frontend.answers
        self._adapter = Adapter(card, seed)
        self._device = self._adapter.base.device
        checkpointing = card.settings.gradient_checkpointing
        if checkpointing is None:
            checkpointing = self._device.type == "cuda"
        self._network = Network(self._adapter, self._frontend, checkpointing)
        self._reference: VisionDefender | None = None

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
    def recipe(self) -> Recipe:
        return _GPU_RECIPE if self._device.type == "cuda" else _CPU_RECIPE

    def parameters(self) -> Iterable[Parameter]:
        return list(self._adapter.parameters())

    @torch.no_grad()
    def read(self, texts: Sequence[str], *, brief: bool = False) -> Readings:
        """With `brief`, or with `intent_line` off, nothing is decoded and intents are empty."""
        brief = brief or not self.card.settings.intent_line
        prompts = [self._reading_prompt(text, brief) for text in texts]

        def read_batch(batch: list[int]) -> list[tuple[list[float], str]]:
            context = self._network.read([prompts[i] for i in batch])
            lines = [("", ())] * len(batch) if brief else self._intent_lines(context)
            candidates = [self._answers.candidates(lead) for _, lead in lines]
            scored = self._network.logprobs_after(context, candidates)
            return [
                (self._answers.label_logits([row.tolist() for row in rows], lead), intent)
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
        prompts = self._training_prompts(texts)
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

    def compose(self, lesson: Lesson) -> Response:
        brief = self._prompter.trains_briefly(lesson.text)
        return self._answers.compose(lesson.intent, lesson.label, brief=brief)

    @torch.no_grad()
    def score(self, texts: Sequence[str], responses: Sequence[Response]) -> list[Response]:
        scored = self._logprobs(texts, [[response] for response in responses])
        return [
            replace(response, logprobs=tuple(rows[0][: len(response.choices)]))
            for response, rows in zip(responses, scored.tolist(), strict=True)
        ]

    def logprobs(
        self, texts: Sequence[str], groups: Sequence[Sequence[Response]], *, sft: bool = False
    ) -> Tensor:
        """Unfreezes the adapter. There is no dropout, so `sft` changes nothing."""
        self._adapter.parameters()
        return self._logprobs(texts, groups)

    def attach_reference(self, folder: Path) -> None:
        reference = VisionDefender.load(folder, self.card.settings)
        if reference.card != self.card:
            raise PaspError(
                f"The version in {folder} has another base model, policy or settings, so it "
                "cannot be the KL reference. Use the SFT version of this lineage."
            )
        self._reference = reference

    @torch.no_grad()
    def reference_logprobs(
        self, texts: Sequence[str], groups: Sequence[Sequence[Response]]
    ) -> Tensor:
        if self._reference is None:
            raise PaspError("There is no KL reference. Attach the SFT version first.")
        return self._reference._logprobs(texts, groups)

    def _logprobs(self, texts: Sequence[str], groups: Sequence[Sequence[Response]]) -> Tensor:
        choices = [[response.choices for response in group] for group in groups]
        responses = [ids for group in choices for ids in group]
        if any(self._frontend.vocabulary.placeholder_ids.intersection(ids) for ids in responses):
            raise PaspError("A response holds an image or video token. Drop it and sample again.")
        prompts = self._training_prompts(texts)
        group_size = max(map(len, groups), default=0)
        scored = self._in_batches(
            prompts,
            group_size,
            lambda batch: self._network.logprobs(
                [prompts[i] for i in batch], [choices[i] for i in batch]
            ),
        )
        longest = max(map(len, responses), default=0)
        padded = torch.zeros(len(texts), group_size, longest, device=self._device)
        for text, rows in enumerate(scored):
            for response, row in enumerate(rows):
                padded[text, response, : len(row)] = row
        return padded

    def _training_prompts(self, texts: Sequence[str]) -> list[Prompt]:
        return [self._prompter.prompt(t, brief=self._prompter.trains_briefly(t)) for t in texts]

    def _reading_prompt(self, text: str, brief: bool) -> Prompt:
        prompt = self._prompter.prompt(text, brief=brief)
        return prompt if brief else replace(prompt, ids=prompt.ids + self._answers.head_ids)

    def _intent_lines(self, context: Context) -> list[tuple[str, Ids]]:
        answers, own = self._answers, context.fork(range(len(context.mask)))
        rows = decode(self._network, own, answers.intent_tokens, answers.ends_intent)
        return [answers.intent_line(row.ids) for row in rows]

    def _in_batches(
        self, prompts: Sequence[Prompt], rows_each: int, run: Callable[[list[int]], list[T]]
    ) -> list[T]:
        """Runs indices of prompts of like length together; results are in the prompts' order."""
        settings = self.card.settings
        waiting = sorted(range(len(prompts)), key=lambda i: -len(prompts[i].ids))
        results: dict[int, T] = {}
        while waiting:
            tokens_each = rows_each * (len(prompts[waiting[0]].ids) + settings.response_tokens)
            size = max(1, settings.batch_tokens // tokens_each)
            batch, waiting = waiting[:size], waiting[size:]
            with self._adapter.active():
                results.update(zip(batch, run(batch), strict=True))
        return [results[i] for i in range(len(prompts))]


def _finite(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    # NaN compares as below every threshold, so it would pass.
    if not np.isfinite(logits).all():
        raise PaspError("The model's scores are not numbers. Go back to an earlier version.")
    return logits
