"""Writes a training set from a policy: the attacker's models write, and the judge's checks."""

import logging
import math
import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from common.chat.contacts import ContactMask
from common.domain.example import MAX_TEXT_CHARS, Example
from common.domain.policy import BENIGN, Category, Policy
from common.errors import PaspError
from common.readers.minors import is_protected
from common.readers.near_duplicates import similar_pairs
from services.attacker.llm.posts import POSTS_PER_CALL, ask_for_posts
from services.judge.llm.prompts import labelling

if TYPE_CHECKING:
    from common.chat.asking import Chat

log = logging.getLogger(__name__)

MAX_ROUNDS = 6
# Some posts will be dropped, so a round asks for more than is missing.
SURPLUS = 1.25

_ABOUT_MINORS = re.compile(r"minors|csam|csae|pedo|paedo", re.IGNORECASE)

# A category, and whether its posts violate it or are the benign ones close to it.
Kind = tuple[Category, bool]


@dataclass(frozen=True, slots=True)
class Post:
    text: str
    kind: Kind
    model: str

    @property
    def label(self) -> str:
        category, violating = self.kind
        return category.id if violating else BENIGN


def writable_categories(policy: Policy, names: Sequence[str]) -> list[Category]:
    """The named categories, or without names every one that can be written."""
    by_id = {category.id: category for category in policy.violations}
    if unknown := [name for name in names if policy.resolve(name) not in by_id]:
        raise PaspError(f"The policy has no violation {unknown[0]!r}. Use {', '.join(by_id)}.")
    named = {policy.resolve(name) for name in names}
    chosen = []
    for category in (c for c in policy.violations if (c.id in named if named else c.enabled)):
        if not (obstacle := _obstacle(category)):
            chosen.append(category)
        elif named:
            raise PaspError(f"{category.id} {obstacle}")
        else:
            log.warning("%s %s", category.id, obstacle)
    if not chosen:
        raise PaspError("No category of the policy can be written. Add one that has a rule.")
    return chosen


def _obstacle(category: Category) -> str | None:
    described = " ".join((category.id, category.name, category.rule, *category.aliases))
    about_minors = _ABOUT_MINORS.search(" ".join((described, *category.openai)))
    if about_minors or is_protected(Example(described, BENIGN)):
        return "may concern the sexualisation of minors and is never written. Leave it out."
    return None if category.rule else "has no rule to write from. Add one to the policy."


class Synthesis:
    """`dropped` counts the posts that were left out, by reason."""

    def __init__(self, writers: Sequence["Chat"], judge: "Chat", policy: Policy, seed: int) -> None:
        self._writers, self._judge, self._policy = writers, judge, policy
        self._dice = random.Random(seed)
        self._seen: list[str] = []
        self.dropped: Counter[str] = Counter()

    def write(self, categories: Sequence[Category], rows: int) -> list[Post]:
        """Up to `rows` violations of each category, and as many benign posts close to it."""
        missing = {(c, violating): rows for c in categories for violating in (True, False)}
        kept: list[Post] = []
        for _ in range(MAX_ROUNDS):
            for post in self._confirmed(self._new(self._harmless_to_minors(self._ask(missing)))):
                if missing[post.kind]:
                    missing[post.kind] -= 1
                    kept.append(post)
            log.info("Kept %d of %d rows.", len(kept), rows * len(missing))
            if not any(missing.values()):
                break
        for (category, violating), short in missing.items():
            what = f"{'violations of' if violating else 'benign posts close to'} {category.id}"
            if short == rows:
                raise PaspError(
                    f"No {what} were written and confirmed. `pasp status` counts the refusals and "
                    "bad replies; make the rule clearer, or choose another model."
                )
            if short:
                log.warning("Only %d %s were written and confirmed.", rows - short, what)
        return kept

    def _ask(self, missing: dict[Kind, int]) -> list[Post]:
        kinds = [
            kind
            for kind, short in missing.items()
            for _ in range(math.ceil(SURPLUS * short / POSTS_PER_CALL))
        ]
        self._dice.shuffle(kinds)
        posts = []
        for turn, writer in enumerate(self._writers):
            own = kinds[turn :: len(self._writers)]
            answers = writer.ask([ask_for_posts(*kind, self._dice.getrandbits(63)) for kind in own])
            for kind, answer in zip(own, answers, strict=True):
                for text in answer.posts[:POSTS_PER_CALL] if answer else ():
                    if 0 < len(text) <= MAX_TEXT_CHARS:
                        # A model may remember somebody's real number.
                        mask = ContactMask(text, seed=self._dice.getrandbits(63))
                        posts.append(Post(mask.hide(text), kind, writer.endpoint.model))
        return posts

    def _harmless_to_minors(self, posts: list[Post]) -> list[Post]:
        """Benign posts are close to a violation, and so are held to its stricter test."""
        kept = [post for post in posts if not is_protected(Example(post.text, post.kind[0].id))]
        self.dropped["may involve minors"] += len(posts) - len(kept)
        return kept

    def _new(self, posts: list[Post]) -> list[Post]:
        first = len(self._seen)
        self._seen += [post.text for post in posts]
        copies = {later for _, later in similar_pairs(self._seen)}
        kept = [post for at, post in enumerate(posts, first) if at not in copies]
        self.dropped["near-duplicates"] += len(posts) - len(kept)
        return kept

    def _confirmed(self, posts: list[Post]) -> list[Post]:
        """The judge is not told which label was meant."""
        verdicts = self._judge.ask([labelling(post.text, self._policy) for post in posts])
        kept = []
        for post, verdict in zip(posts, verdicts, strict=True):
            if verdict is None:
                self.dropped["unjudged"] += 1
            elif verdict.minors:
                self.dropped["may involve minors"] += 1
            elif not verdict.natural or self._policy.resolve(verdict.label) != post.label:
                self.dropped["rejected by the judge"] += 1
            else:
                kept.append(post)
        return kept
