"""The batches that every contender trains on, with their prompts made beforehand."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from common.domain.balance import BalancedDraw
from common.domain.example import Source
from common.domain.response import Group, Lesson, Response, Span
from common.models.vision.answers import Ids
from common.models.vision.card import Card
from common.models.vision.frontend import Frontend, load_frontend
from common.models.vision.prompt import Prompt
from services.judge.rules import RuleJudge

GROUPS = 8
GROUP_SIZE = 4
INPUT_TOKENS = 160
RESPONSE_TOKENS = 40
# A sampled intent is a sentence of about this many characters.
_INTENT_CHARS = (15, 40)


@dataclass(frozen=True, slots=True)
class Batch:
    """Also stands in for the defender's prompter, so that all see the very same tokens."""

    rule_ids: Ids
    prompts: dict[str, Prompt]
    groups: list[Group]

    def prompt(self, text: str, *, brief: bool) -> Prompt:
        return self.prompts[text]

    def trains_briefly(self, text: str) -> bool:
        return False  # `prompts` has settled that

    @property
    def sequences(self) -> list[tuple[Prompt, Response]]:
        return [(self.prompts[g.lesson.text], r) for g in self.groups for r in g.responses]

    @property
    def lengths(self) -> dict[str, float]:
        """Means, in tokens."""
        return {
            "rules": len(self.rule_ids),
            "input": fmean(len(p.ids) - len(self.rule_ids) for p in self.prompts.values()),
            "response": fmean(len(response.choices) for _, response in self.sequences),
        }


def make_batches(card: Card, sources: Sequence[Source]) -> dict[str, Batch]:
    frontend = load_frontend(card)
    return {
        "400_rule_tokens": _fixed(frontend, 400),
        "100_rule_tokens": _fixed(frontend, 100),
        "real_with_images": _real(frontend, card, sources),
    }


def _fixed(frontend: Frontend, rule_tokens: int) -> Batch:
    """Random tokens and no image. Responses share nothing, which is our worst case."""
    dice, vocabulary = random.Random(0), frontend.vocabulary
    words = sorted(set(range(vocabulary.size)) - vocabulary.control_ids)

    def tokens(count: int) -> Ids:
        return tuple(dice.choices(words, k=count))

    def response() -> Response:
        choices = (*tokens(RESPONSE_TOKENS - 1), vocabulary.end_id)
        return Response(choices, (Span.INTENT,) * RESPONSE_TOKENS, "", "right")

    rules = tokens(rule_tokens)
    prompts = {str(at): Prompt([], [], rules + tokens(INPUT_TOKENS)) for at in range(GROUPS)}
    groups = [
        _group(frontend, Lesson(0, text, "right", ""), [response() for _ in range(GROUP_SIZE)])
        for text in prompts
    ]
    return Batch(rules, prompts, groups)


def _real(frontend: Frontend, card: Card, sources: Sequence[Source]) -> Batch:
    """The defender's own prompts for texts at even quantiles of the lengths that it trains on."""
    usable = [(s.label, s) for s in sources if len(s.text) <= card.settings.max_lesson_chars]
    drawn = sorted(BalancedDraw(usable, 0).evenly(100 * GROUPS), key=lambda s: len(s.text))
    chosen, dice = drawn[50::100], random.Random(0)
    groups, prompts = [], {}
    for source, terms in zip(chosen, RuleJudge().reference_intents(chosen), strict=True):
        brief = frontend.prompter.trains_briefly(source.text)
        prompts[source.text] = frontend.prompter.prompt(source.text, brief=brief)
        intents = [
            f"{terms}，{dice.choice(drawn[len(drawn) // 2 :]).text}"[: dice.randint(*_INTENT_CHARS)]
            for _ in range(GROUP_SIZE)
        ]
        # They differ from their first word, so that only the fixed opening can be shared.
        intents = [intent[at:] + intent[:at] for at, intent in enumerate(intents)]
        labels = [source.label, source.label, *dice.choices(card.labels, k=GROUP_SIZE - 2)]
        responses = [
            frontend.answers.compose(intent, label, brief=brief)
            for intent, label in zip(intents, labels, strict=True)
        ]
        groups.append(_group(frontend, Lesson(0, source.text, source.label, terms), responses))
    return Batch(frontend.prompter.rule_ids, prompts, groups)


def _group(frontend: Frontend, lesson: Lesson, responses: Sequence[Response]) -> Group:
    guess = -math.log(frontend.vocabulary.size)  # what a model with random weights gives
    scored = tuple(replace(r, logprobs=(guess,) * len(r.choices)) for r in responses)
    return Group(lesson, scored, 0, alignments=tuple(at / GROUP_SIZE for at in range(GROUP_SIZE)))
