"""A defender whose scores can be worked out by hand, for tests of the decision layer."""

import re

import numpy as np

from common.decision.calibration import SHORT_CHARS, Calibration
from common.decision.moderator import Moderator
from common.decision.windows import WINDOW_CHARS
from common.domain.policy import Category, Policy
from common.domain.verdict import Evidence, Item
from common.models.protocols import Lengths, Readings

BETS = Category("bets", "博彩", openai=("illicit",))
INSULTS = Category("insults", "谩骂", openai=("harassment",))
POLICY = Policy("test", (BETS, INSULTS))
# Each pattern's label, logit and reading. Review starts at 3.9, and block at 6.2.
KEYWORDS = {
    r"[百白]\W*家\W*[乐勒]": ("bets", 20, "百家乐"),
    "下注": ("bets", 5, "下注"),
    r"(?s)哪里能赌.*私聊": ("bets", 12, "招赌"),
    "蠢货": ("insults", 12, "蠢货"),
}


def filler(chars, first=0):
    """Harmless and without repeats: rare characters, with a comma now and then."""
    return "".join(
        "，" if at % 25 == 24 else chr(0x3400 + at * (at // 6000 + 1) % 6000)
        for at in range(first, first + chars)
    )


class KeywordDefender:
    labels = POLICY.labels
    lengths = Lengths(WINDOW_CHARS, SHORT_CHARS)

    def __init__(self):
        self.batches = []

    def read(self, texts):
        self.batches.append(list(texts))
        logits = np.full((len(texts), len(self.labels)), -8, np.float32)
        logits[:, 0] = 0
        for row, text in zip(logits, texts, strict=True):
            if "故障" in text:
                row[:] = np.nan
            for pattern, (label, logit, _) in KEYWORDS.items():
                if re.search(pattern, text):
                    row[self.labels.index(label)] = max(row[self.labels.index(label)], logit)
        return Readings(logits, [""] * len(texts))

    def locate(self, texts, labels):
        return [
            [
                Evidence(*found.span(), found[0], reading)
                for pattern, (own, _, reading) in KEYWORDS.items()
                if own == label
                for found in re.finditer(pattern, text)
            ]
            for text, label in zip(texts, labels, strict=True)
        ]


def keyword_moderator(policy=POLICY, lists=None, name="v1", defender=None):
    return Moderator(defender or KeywordDefender(), Calibration(), policy, name, lists)


def judge(text, context="", **options):
    return keyword_moderator(**options).moderate([Item(text, context)])[0]
