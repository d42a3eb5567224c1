"""The vision-language defender with its forward passes on vLLM. It loads no weights."""

import random
import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from common.config import DefenderConfig
from common.domain.response import Lesson, Response
from common.domain.verdict import Evidence
from common.models.protocols import Lengths, Readings
from common.models.vision import evidence
from common.models.vision.answers import Ids
from common.models.vision.card import Card
from common.models.vision.frontend import load_frontend
from common.models.vision.probe import read_probe
from services.defender.vllm.fleet import ServedAdapter
from services.defender.vllm.server import Input, Output, image_url

_NEVER = -100.0
_MAX_BIASED_TOKENS = 1024  # vLLM's limit


class VllmDefender:
    def __init__(self, config: DefenderConfig, folder: Path) -> None:
        """Asks no server yet. `adapter.load_everywhere` does, and otherwise the first call."""
        self.card = Card.read(folder).run_with(config.vision)
        frontend = load_frontend(self.card)
        self._prompter, self._answers = frontend.prompter, frontend.answers
        self._vocabulary = vocabulary = frontend.vocabulary
        never = [*vocabulary.placeholder_ids, *vocabulary.padding_ids]
        self._never = frozenset(never)
        self._decoding = {
            "stop_token_ids": sorted(vocabulary.stop_ids),
            "logit_bias": dict.fromkeys(map(str, never[:_MAX_BIASED_TOKENS]), _NEVER),
        }
        probe = read_probe(folder)
        expected = Output(probe.response.choices, probe.response.logprobs)
        self.adapter = ServedAdapter(config.vllm, folder, self._input(probe.text), expected)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.card.labels

    @property
    def lengths(self) -> Lengths:
        return self.card.lengths

    def read(self, texts: Sequence[str], *, brief: bool | None = None) -> Readings:
        """With `brief`, nothing is decoded and intents are empty. Unset, `intent_line` decides."""
        brief = not self.card.settings.intent_line if brief is None else brief
        prompts = [self._reading(text, brief) for text in texts]
        lines = [("", ())] * len(texts) if brief else self._intent_lines(prompts)
        verdicts = self._answers.candidates()
        scored = iter(
            self._logprobs(
                [
                    (prompt + lead, verdict)
                    for prompt, (_, lead) in zip(prompts, lines, strict=True)
                    for verdict in verdicts
                ]
            )
        )
        logits = [self._answers.label_logits(list(islice(scored, len(verdicts)))) for _ in texts]
        shaped = np.array(logits, np.float32).reshape(-1, len(self.labels))
        return Readings(shaped, [intent for intent, _ in lines])

    def locate(self, texts: Sequence[str], labels: Sequence[str]) -> list[list[Evidence]]:
        lines = self._intent_lines([self._reading(text, brief=False) for text in texts])
        return evidence.locate(
            texts,
            [intent for intent, _ in lines],
            [self.labels.index(label) for label in labels],
            lambda occluded: self.read(occluded, brief=True).logits,
        )

    def sample(self, texts: Sequence[str], count: int, seed: int) -> list[list[Response]]:
        """A response with a token that the learner cannot take is left out of its group."""
        seeds = random.Random(seed)
        sampling = {"n": count, "max_tokens": self.card.settings.response_tokens}
        groups = self._generate(
            [(self._input(text), sampling | {"seed": seeds.getrandbits(31)}) for text in texts]
        )

        def parsed(text: str, output: Output) -> Response:
            response = self._answers.parse(output.ids, brief=self._prompter.trains_briefly(text))
            return replace(response, logprobs=output.logprobs)

        return [
            [parsed(text, output) for output in group if self._never.isdisjoint(output.ids)]
            for text, group in zip(texts, groups, strict=True)
        ]

    def compose(self, lesson: Lesson) -> Response:
        brief = self._prompter.trains_briefly(lesson.text)
        return self._answers.compose(lesson.intent, lesson.label, brief=brief)

    def score(self, texts: Sequence[str], responses: Sequence[Response]) -> list[Response]:
        asked = [(self._input(t), r.choices) for t, r in zip(texts, responses, strict=True)]
        scored = zip(responses, self._logprobs(asked), strict=True)
        return [replace(response, logprobs=logprobs) for response, logprobs in scored]

    def _input(self, text: str, brief: bool | None = None) -> Input:
        """Unset, `brief` is as in training."""
        brief = self._prompter.trains_briefly(text) if brief is None else brief
        prompt = self._prompter.prompt(text, brief=brief)
        unexpanded = self._vocabulary.encode(self._vocabulary.render(prompt.messages))
        affinity = zlib.crc32(text.encode(errors="replace"))
        return Input(prompt.ids, unexpanded, tuple(map(image_url, prompt.pages)), affinity)

    def _reading(self, text: str, brief: bool) -> Input:
        prompt = self._input(text, brief)
        return prompt if brief else prompt + self._answers.head_ids

    def _intent_lines(self, prompts: Sequence[Input]) -> list[tuple[str, Ids]]:
        answers = self._answers
        greedy = {"temperature": 0.0, "max_tokens": answers.intent_tokens, "stop": ["\n"]}
        lines = []
        for (output,) in self._generate([(prompt, greedy) for prompt in prompts]):
            ends = (at + 1 for at, id in enumerate(output.ids) if answers.ends_intent(id))
            lines.append(answers.intent_line(output.ids[: next(ends, None)]))
        return lines

    def _generate(self, asked: Sequence[tuple[Input, dict[str, Any]]]) -> list[list[Output]]:
        def generate(one: tuple[Input, dict[str, Any]]) -> list[Output]:
            prompt, sampling = one
            name, sampling = self.adapter.name, self._decoding | sampling
            return self.adapter.call(lambda server: server.generate(name, prompt, sampling), prompt)

        return self.adapter.fleet.map(generate, asked)

    def _logprobs(self, asked: Sequence[tuple[Input, Ids]]) -> list[tuple[float, ...]]:
        def score(one: tuple[Input, Ids]) -> tuple[float, ...]:
            prompt, ids = one
            name = self.adapter.name
            return self.adapter.call(lambda server: server.score(name, prompt, ids), prompt)

        return self.adapter.fleet.map(score, asked)
