"""The model's answer, as token ids: an intent line, unless it is brief, then a verdict line."""

import re
from collections.abc import Sequence
from math import fsum

from common.domain.policy import Category
from common.domain.response import Response, Span
from common.errors import PaspError
from common.models.vision.vocabulary import Vocabulary

INTENT_HEAD = "意图解析："
VIOLATION_HEAD = "是，风险标签为："
BENIGN_LINE = "否，没有发现需要管控的信息"

_NO_INTENT = "无"
_VERDICT = r"\s*(?P<verdict>\S.*?)\s*"
_BRIEF = re.compile(_VERDICT)
_FULL = re.compile(rf"\s*{INTENT_HEAD}[^\S\n]*(?P<intent>\S.*?)[^\S\n]*\n{_VERDICT}")

Ids = tuple[int, ...]


class Answers:
    def __init__(
        self, categories: Sequence[Category], vocabulary: Vocabulary, response_tokens: int
    ) -> None:
        self._vocabulary = vocabulary
        benign, *violations = categories
        self._labels = {BENIGN_LINE: benign.id} | {
            VIOLATION_HEAD + self._one_line(category.name): category.id for category in violations
        }
        if len(self._labels) < len(categories):
            raise PaspError("Two categories have the same name. Rename one in the policy.")
        # With the end token, so that a name does not collect the odds of a longer one.
        self._verdicts = {
            label: (*vocabulary.encode(line), vocabulary.end_id)
            for line, label in self._labels.items()
        }
        self.head_ids = vocabulary.encode(INTENT_HEAD)
        self._newline = vocabulary.encode("\n")
        # The most that an intent may take and still leave room for any verdict.
        frame = len(self.head_ids) + len(self._newline) + max(map(len, self._verdicts.values()))
        self.intent_tokens = response_tokens - frame
        if self.intent_tokens < 8:
            raise PaspError(
                f"response_tokens = {response_tokens} leaves no room for an intent. "
                f"Raise it to {frame + 8} or more."
            )

    def parse(self, ids: Sequence[int], *, brief: bool) -> Response:
        """Tags the ids as they were sampled. An answer that was cut off is unparsable."""
        vocabulary, body = self._vocabulary, ids[:-1]
        if ids and ids[-1] in vocabulary.stop_ids and vocabulary.control_ids.isdisjoint(body):
            match = (_BRIEF if brief else _FULL).fullmatch(vocabulary.decode(body))
            if match and match["verdict"] in self._labels:
                spans = (*self._spans(body, match), Span.FORMAT)
                intent = "" if brief else _printable(match["intent"])
                return Response(tuple(ids), spans, intent, self._labels[match["verdict"]])
        return Response(tuple(ids), (Span.FORMAT,) * len(ids), "", None)

    def compose(self, intent: str, label: str, *, brief: bool) -> Response:
        """An intent that is too long for a response is cut."""
        if label not in self._verdicts:
            raise PaspError(f"The defender has no category {label}. Train a new one that has it.")
        lead: Ids = ()
        if not brief:
            ids = self._vocabulary.encode(self._one_line(intent) or _NO_INTENT)
            kept = self._vocabulary.decode(ids[: self.intent_tokens]).rstrip("\ufffd ")
            lead = self.head_ids + self._vocabulary.encode(f"{kept or _NO_INTENT}\n")
        return self.parse(lead + self._verdicts[label], brief=brief)

    def ends_intent(self, id: int) -> bool:
        return id in self._vocabulary.control_ids or "\n" in self._vocabulary.decode([id])

    def intent_line(self, ids: Sequence[int]) -> tuple[str, Ids]:
        """The intent in what was decoded after `head_ids`, and its ids closed by a line break."""
        kept = tuple(id for id in ids if id not in self._vocabulary.control_ids)
        intent, newline, _ = self._vocabulary.decode(kept).partition("\n")
        return _printable(intent), kept if newline else kept + self._newline

    def candidates(self, lead: Ids = ()) -> list[Ids]:
        """The continuations to score: `lead`, then each label's whole verdict line."""
        return [lead + verdict for verdict in self._verdicts.values()]

    def label_logits(self, logprobs: Sequence[Sequence[float]], lead: Ids = ()) -> list[float]:
        """One logit a label, from the log-probs of each candidate's tokens, padded or not."""
        return [
            fsum(row[len(lead) : len(lead) + len(verdict)])
            for row, verdict in zip(logprobs, self._verdicts.values(), strict=True)
        ]

    def _one_line(self, text: str) -> str:
        return self._vocabulary.escape(" ".join(text.split()))

    def _spans(self, ids: Sequence[int], match: re.Match[str]) -> list[Span]:
        tagged = {"verdict": Span.VERDICT, "intent": Span.INTENT}
        ranges = [(*match.span(name), tagged[name]) for name in match.groupdict()]
        spans, start = [], 0
        for count in range(1, len(ids) + 1):
            # A token may end inside a character, whose bytes so far decode to U+FFFD.
            so_far = self._vocabulary.decode(ids[:count])
            whole = len(so_far.rstrip("\ufffd"))
            end = whole + (whole < len(so_far))
            touched = (span for first, last, span in ranges if first < end and start < last)
            spans.append(next(touched, Span.FORMAT))
            start = whole
        return spans


def _printable(intent: str) -> str:
    # A model can write NUL, which Postgres refuses.
    return "".join(char for char in intent if char.isprintable()).strip()
