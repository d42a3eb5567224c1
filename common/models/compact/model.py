"""The compact defender. A response is a few key terms and a label, from one forward pass."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from common.domain.example import TERM_SEPARATOR
from common.domain.response import Lesson, Response, Span
from common.domain.verdict import Evidence
from common.models.compact import storage
from common.models.compact.evidence import Mention, explain
from common.models.compact.filler import Filler
from common.models.compact.intents import IntentHead, Intents, Mentions
from common.models.compact.network import Network
from common.models.compact.positions import Batch, PositionScorer
from common.models.compact.readings import Reading
from common.models.compact.settings import ALL_VIEWS, CompactSettings
from common.models.compact.terms import terms_of
from common.models.compact.unmended import UNMENDED_LENGTHS, UnmendedNetwork
from common.models.compact.vocabulary import Vocabulary
from common.models.protocols import Lengths, Readings, Recipe

TERM_SLOTS = 3
SPANS = (Span.INTENT,) * TERM_SLOTS + (Span.VERDICT,)
# A term is stated in a verdict only if the model gives it this much probability.
STATED_FROM = 0.05
# Texts are packed end to end up to this length, which keeps the work in the CPU's cache.
BATCH_CHARS = 16_384
# Stretches keep a long window from diluting a post, and a short one would cut a layout. Play
# teaches it what length should cost, so the allowance for length starts late.
LENGTHS = Lengths(window=512, short=256)

RECIPE = Recipe(
    sft_epochs=16,
    sft_batch=256,
    sft_learning_rate=2e-3,
    sft_intent_weight=0.1,
    learning_rate=1.2e-2,
    weight_decay=0.05,
    groups_per_step=256,
    steps_per_version=16,
    calibration_rows=4000,
    # Plain Adam moves a pattern seen once as far as one seen often, and so learns noise.
    adam_epsilon=7.5e-3,
    # Clipped, it would gain little more than `learner.clip` a version on what it gets wrong.
    clipped=False,
)


class Weights(nn.Module):
    def __init__(self, vocabulary: Vocabulary, labels: int) -> None:
        super().__init__()
        looks = torch.from_numpy(vocabulary.looks)
        self.verdict: PositionScorer = (
            Network(looks, torch.from_numpy(vocabulary.tallied))
            if vocabulary.mends
            else UnmendedNetwork(looks, vocabulary.grams.size, labels - 1)
        )
        self.intent = IntentHead(len(vocabulary.terms))

    def forward(
        self, batch: Batch, mentions: Mentions, *, sft: bool = False, served: bool = False
    ) -> tuple[Intents, Tensor]:
        judged = self.verdict(batch, sft=sft, served=served)
        return self.intent(batch.encoded, mentions, judged), judged.logits


class CompactDefender:
    recipe = RECIPE

    def __init__(self, vocabulary: Vocabulary, labels: Sequence[str]) -> None:
        self.labels = tuple(labels)
        self._vocabulary, self._weights = vocabulary, Weights(vocabulary, len(labels))
        self._filler = Filler()
        self._reference: Weights | None = None
        self._last: tuple[list[str], tuple[Batch, Mentions]] | None = None

    @classmethod
    def create(
        cls,
        labels: Sequence[str],
        lessons: Sequence[Lesson],
        seed: int,
        settings: CompactSettings = ALL_VIEWS,
    ) -> "CompactDefender":
        torch.manual_seed(seed)
        return cls(Vocabulary.build(labels, lessons, settings), labels)

    @classmethod
    def load(cls, folder: Path) -> "CompactDefender":
        model = cls(*storage.read_vocabulary(folder))
        model._weights.load_state_dict(storage.read_weights(folder))
        model._filler = storage.read_filler(folder)
        return model

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    @property
    def lengths(self) -> Lengths:
        return LENGTHS if self._vocabulary.mends else UNMENDED_LENGTHS

    def readings(self, text: str) -> list[Reading]:
        return self._vocabulary.reader.read([text], self._filler)

    def save(self, folder: Path) -> None:
        storage.write(folder, self._vocabulary, self.labels, self._weights.state_dict())
        storage.write_filler(folder, self._filler)

    @torch.inference_mode()
    def read(self, texts: Sequence[str]) -> Readings:
        logits = [np.zeros((0, len(self.labels)), np.float32)]
        stated: list[str] = []
        for part in _batches(texts):
            intents, own_logits = self._weights(*self._prepare(part), served=True)
            logits.append(own_logits.numpy())
            chances, places = intents.logprobs.exp().sort(dim=1, descending=True, stable=True)
            terms = intents.terms.gather(1, places[:, :TERM_SLOTS])
            stated += map(self._intent, (terms * (chances[:, :TERM_SLOTS] >= STATED_FROM)).tolist())
        return Readings(np.concatenate(logits), stated)

    @torch.inference_mode()
    def locate(self, texts: Sequence[str], labels: Sequence[str]) -> list[list[Evidence]]:
        evidence: list[list[Evidence]] = []
        for part in _batches(texts):
            evidence += self._locate(part, labels[len(evidence) : len(evidence) + len(part)])
        return evidence

    @torch.inference_mode()
    def sample(self, texts: Sequence[str], count: int, seed: int) -> list[list[Response]]:
        generator = torch.Generator().manual_seed(seed)
        intents, logits = self._weights(*self._prepare(texts))
        places = intents.logprobs.exp().multinomial(count * TERM_SLOTS, True, generator=generator)
        terms = intents.terms.gather(1, places).view(-1, count, TERM_SLOTS)
        labels = logits.softmax(dim=1).multinomial(count, True, generator=generator)
        choices = torch.cat([terms, labels[..., None]], dim=2)
        logprobs = _chosen(intents, logits, choices)
        return [
            [self._response(*response) for response in zip(*group, strict=True)]
            for group in zip(choices.tolist(), logprobs.tolist(), strict=True)
        ]

    def compose(self, lesson: Lesson) -> Response:
        known = [self._term_ids[t] for t in terms_of(lesson.intent) if t in self._term_ids]
        slots = ((known or [0]) * TERM_SLOTS)[:TERM_SLOTS]
        return self._response([*slots, self.labels.index(lesson.label)], [])

    @torch.inference_mode()
    def score(self, texts: Sequence[str], responses: Sequence[Response]) -> list[Response]:
        logprobs = self.logprobs(texts, [[response] for response in responses])[:, 0].tolist()
        return [replace(r, logprobs=tuple(p)) for r, p in zip(responses, logprobs, strict=True)]

    def parameters(self) -> Iterable[nn.Parameter]:
        return self._weights.parameters()

    def tokens(self, texts: Sequence[str], groups: Sequence[Sequence[Response]]) -> list[int]:
        return [len(text) for text in texts]

    def logprobs(
        self, texts: Sequence[str], groups: Sequence[Sequence[Response]], *, sft: bool = False
    ) -> Tensor:
        if isinstance(network := self._weights.verdict, Network):
            # Until it has seen rewrites, it would learn to distrust every part and other reading.
            network.form.requires_grad_(not sft or len(self._filler.patterns) > 0)
        prepared = self._prepare(texts, sft=True) if sft else self._prepare_once(texts)
        intents, logits = self._weights(*prepared, sft=sft)
        return _chosen(intents, logits, _choices(groups))

    def study(self, lessons: Sequence[Lesson]) -> None:
        self._filler, self._last = self._vocabulary.reader.study(self._filler, lessons), None

    def attach_reference(self, folder: Path) -> None:
        self._reference = Weights(self._vocabulary, len(self.labels))
        self._reference.load_state_dict(storage.read_weights(folder))

    @torch.no_grad()
    def reference_logprobs(
        self, texts: Sequence[str], groups: Sequence[Sequence[Response]]
    ) -> Tensor:
        assert self._reference is not None, "attach_reference comes first"
        intents, logits = self._reference(*self._prepare_once(texts))
        return _chosen(intents, logits, _choices(groups))

    def _prepare(self, texts: Sequence[str], *, sft: bool = False) -> tuple[Batch, Mentions]:
        batch = self._vocabulary.batch(texts, self._filler, sft=sft)
        return batch, self._vocabulary.term_finder.find(batch.encoded)

    @torch.inference_mode(False)
    def _prepare_once(self, texts: Sequence[str]) -> tuple[Batch, Mentions]:
        """The policy and its reference read the same texts one after the other."""
        if self._last is None or self._last[0] != list(texts):
            self._last = list(texts), self._prepare(texts)
        return self._last[1]

    def _locate(self, texts: Sequence[str], labels: Sequence[str]) -> Iterator[list[Evidence]]:
        batch, mentions = self._prepare(texts)
        encoded, judged = batch.encoded, self._weights.verdict(batch, served=True)
        terms, plain = self._vocabulary.terms, (mentions.likeness[:, 0] == 0).tolist()
        positions, term_ids = mentions.positions.tolist(), mentions.terms.tolist()
        margins, riskiest = judged.margins.numpy(), judged.riskiest[:2].T.tolist()
        for text, label, (first, last) in zip(texts, labels, riskiest, strict=True):
            inside = [
                Mention(positions[at] - first, terms[term_ids[at]], term_ids[at], plain[at])
                for at in range(bisect_left(positions, first), bisect_left(positions, last))
            ]
            own = margins[first:last, self.labels.index(label) - 1].tolist()
            reading = encoded.reading_of[first]
            opens = int(np.searchsorted(encoded.reading_of, reading))
            view = encoded.readings[reading].placed_view()
            yield explain(text, view, range(first - opens, last - opens), own, inside)

    @cached_property
    def _term_ids(self) -> dict[str, int]:
        return {term: index for index, term in enumerate(self._vocabulary.terms)}

    def _intent(self, term_ids: Sequence[int]) -> str:
        terms = self._vocabulary.terms
        return TERM_SEPARATOR.join([terms[term] for term in dict.fromkeys(term_ids) if term])

    def _response(self, choices: list[int], logprobs: list[float]) -> Response:
        intent, label = self._intent(choices[:-1]), self.labels[choices[-1]]
        return Response(tuple(choices), SPANS, intent, label, tuple(logprobs))


def _batches(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    first, chars = 0, 0
    for at, text in enumerate(texts):
        chars += len(text) + 1
        if chars >= BATCH_CHARS or at + 1 == len(texts):
            yield texts[first : at + 1]
            first, chars = at + 1, 0


def _choices(groups: Sequence[Sequence[Response]]) -> Tensor:
    return torch.tensor([[response.choices for response in group] for group in groups])


def _chosen(intents: Intents, logits: Tensor, choices: Tensor) -> Tensor:
    """The log-probs of `choices`, which is [texts, responses, term slots + 1].

    A term that cannot be heard in the text counts as the choice of no term.
    """
    terms, labels = choices[..., :-1], choices[..., -1]
    places = (terms.flatten(1)[..., None] == intents.terms[:, None]).byte().argmax(dim=2)
    of_terms = intents.logprobs.gather(1, places).view_as(terms)
    return torch.cat([of_terms, logits.log_softmax(dim=1).gather(1, labels)[..., None]], dim=2)
