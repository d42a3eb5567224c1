"""The rows that `pasp run` trains and tests on, for a peer to be given the same ones."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.data import eval_files, training_files
from common.domain.example import Example, Role
from common.readers.examples import read_examples
from common.readers.policy_file import default_policy
from common.readers.roles import Entry, Origin, identity, plan_roles
from pasp.starter import starter_examples


@dataclass(frozen=True)
class Corpus:
    """`tests` has the evaluation rows by file. `texts` has every distinct text."""

    training: list[Example]
    tests: dict[str, list[Example]]
    texts: list[str]

    def unique_texts(self, count: int) -> Iterator[str]:
        """Shuffled. Once the real ones run out, they come round again with a number added."""
        shuffled = random.Random(0).sample(self.texts, len(self.texts))
        for number in range(count):
            lap, at = divmod(number, len(shuffled))
            yield f"{shuffled[at]} {lap}" if lap else shuffled[at]


def load_corpus(data: Path | None) -> Corpus:
    named = _distinct_entries(data)
    roles = plan_roles([entry for _, entry in named]).roles
    training: list[Example] = []
    tests: dict[str, list[Example]] = {}
    for (name, entry), role in zip(named, roles, strict=True):
        # Beside a user's data, every usable starter row trains.
        supplement = data and entry.origin == "starter" and role is not Role.EXCLUDED
        if role is Role.TRAIN or supplement:
            training.append(entry.example)
        elif role is Role.TEST:
            tests.setdefault(name, []).append(entry.example)
    return Corpus(training, tests, list(dict.fromkeys(entry.example.text for _, entry in named)))


def _distinct_entries(data: Path | None) -> list[tuple[str, Entry]]:
    sources: list[tuple[str, Origin, list[Example]]] = [("starter", "starter", starter_examples())]
    if data:
        policy = default_policy()
        sources += [(p.stem, "train", read_examples(p, policy)) for p in training_files(data)]
        sources += [(p.stem, "eval", read_examples(p, policy)) for p in eval_files(data)]
    named: dict[tuple[bytes, str, str], tuple[str, Entry]] = {}
    for name, origin, examples in sources:
        for row in examples:
            named.setdefault((identity(row), origin, row.label), (name, Entry(row, origin)))
    return list(named.values())
