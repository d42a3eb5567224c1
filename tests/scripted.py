"""A rewriter, a judge and a model whose every move can be foreseen, around the real handlers.

A source's text is its script: "gambling>gambling>benign" is read as gambling, and so is its first
rewrite; all later ones pass. The judge rejects a rewrite whose step ends in "!".
"""

from types import SimpleNamespace

from common.domain.attempt import Rewrite, Validity
from common.domain.policy import BENIGN
from common.domain.response import Response, Span
from services.attacker.search import Attacker
from services.defender.work import DefenderWork, Loaded
from services.judge.work import JudgeWork


def _step(text):
    script, _, rewrite = text.partition("#")
    steps = script.partition(" ")[0].split(">")
    return steps[min(int(rewrite or 0), len(steps) - 1)]


class Players:
    """`seen` has every source that reached the rewriter or the judge."""

    name, strategies = "scripted", ("A", "B")

    def __init__(self):
        self.briefs, self.judged, self.referenced, self.seen = [], [], [], []
        # The versions that pass everything.
        self.blind = set()
        # Those that read every rewrite as they read its source.
        self.hardened = set()
        # For a version, the labels that it gives to texts with these scripts.
        self.quirks = {}

    def handlers(self, config, arm_counts=lambda _: {}):
        return {
            **Attacker(self, arm_counts, config.attacker).handlers,
            **JudgeWork(self).handlers,
            **DefenderWork(self._load, config.defender.group_size).handlers,
        }

    def rewrite(self, briefs):
        self.briefs += briefs
        self.seen += [brief.source for brief in briefs]
        texts = [f"{brief.source.text}#{len(brief.history) + 1}" for brief in briefs]
        return [
            None if _step(text) == "refused" else Rewrite(text, brief.recommended[0])
            for text, brief in zip(texts, briefs, strict=True)
        ]

    def reference_intents(self, sources):
        self.referenced += sources
        self.seen += sources
        return [f"intent {source.id}" for source in sources]

    def validate(self, rewrites):
        self.judged += [text for _, text in rewrites]
        self.seen += [source for source, _ in rewrites]
        scores = {"!": Validity(1, 0.59), "?": None}
        return [scores.get(_step(text)[-1], Validity(0.6, 0.6)) for _, text in rewrites]

    def align(self, intents):
        return [1.0] * len(intents)

    def _load(self, _, version_id):
        def label(text):
            text = text.partition("#")[0] if version_id in self.hardened else text
            if quirk := self.quirks.get(version_id, {}).get(text.partition(" ")[0]):
                return quirk
            return BENIGN if version_id in self.blind else _step(text).rstrip("!?")

        def finding(item):
            action = "pass" if label(item.text) == BENIGN else "block"
            risk = -float(item.text.partition("#")[2] or 0)
            return SimpleNamespace(label=label(item.text), action=action, intent="", risk=risk)

        def response(given):
            return Response((0, 0), (Span.INTENT, Span.VERDICT), "", given)

        defender = SimpleNamespace(
            sample=lambda texts, count, _: [[response(label(text))] * count for text in texts],
            compose=lambda lesson: response(lesson.label),
            score=lambda _, responses: responses,
        )
        moderator = SimpleNamespace(defender=defender, screen=lambda items: map(finding, items))
        return Loaded(version_id or 1, 0, moderator)
