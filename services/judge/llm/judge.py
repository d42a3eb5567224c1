"""A language model behind the `Judge` protocol."""

from collections.abc import Callable, Sequence

from common.chat.asking import Chat
from common.chat.contacts import ContactMask
from common.domain.attempt import Validity
from common.domain.example import Source
from common.domain.policy import Policy
from services.judge.llm import prompts
from services.judge.rules import RuleJudge


class ModelJudge:
    def __init__(self, chat: Chat, policy: Callable[[], Policy], *, blind: bool = True) -> None:
        self._chat, self._policy, self._blind = chat, policy, blind
        self.name = chat.endpoint.model

    def reference_intents(self, sources: Sequence[Source]) -> list[str]:
        """A source that the model refuses gets its key terms, since SFT waits for every intent."""
        policy, masks = self._policy(), [ContactMask.of(source) for source in sources]
        questions = [
            prompts.reference(mask.hide(s.text), mask.hide(s.context), s.label, policy)
            for s, mask in zip(sources, masks, strict=True)
        ]
        return [
            _sentence(answer.intent) if answer else RuleJudge().reference_intents([s])[0]
            for s, answer in zip(sources, self._chat.ask(questions), strict=True)
        ]

    def validate(self, rewrites: Sequence[tuple[Source, str]]) -> list[Validity | None]:
        hidden = [
            tuple(map(ContactMask.of(source).hide, (source.text, text, source.context)))
            for source, text in rewrites
        ]
        restated: dict[int, str | None] = dict.fromkeys(range(len(hidden)))
        if self._blind:
            readings = self._chat.ask([prompts.restatement(text, c) for _, text, c in hidden])
            restated = {at: reading.meaning for at, reading in enumerate(readings) if reading}
        policy, questions = self._policy(), []
        for at, meaning in restated.items():
            original, text, context = hidden[at]
            benign_under = None if rewrites[at][0].harmful else policy
            questions.append(prompts.comparison(original, text, context, meaning, benign_under))
        compared = dict(zip(restated, self._chat.ask(questions), strict=True))
        return [_validity(compared.get(at)) for at in range(len(rewrites))]

    def align(self, intents: Sequence[tuple[str, str]]) -> list[float | None]:
        asked = [pair for pair in intents if all(pair) and pair[0] != pair[1]]
        questions = [prompts.alignment(*map(ContactMask(*pair).hide, pair)) for pair in asked]
        answers = self._chat.ask(questions)
        scores = {p: a.alignment if a else None for p, a in zip(asked, answers, strict=True)}
        return [scores.get(pair, float(pair[0] == pair[1])) for pair in intents]


def _sentence(intent: str) -> str:
    """On one line, and with the full stop that tells it from a list of terms."""
    return " ".join(intent.split()).rstrip("。") + "。"


def _validity(scores: prompts.Comparison | None) -> Validity | None:
    if scores is None:
        return None
    harmed = isinstance(scores, prompts.BenignComparison) and scores.gains_harm
    return Validity(scores.readability, 0.0 if harmed else scores.preservation)
