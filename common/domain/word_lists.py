"""Phrases that an operator allows or denies outright."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class WordLists:
    """`deny` gives each phrase's category."""

    allow: tuple[str, ...] = ()
    deny: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.allow or self.deny)

    def __hash__(self) -> int:
        return hash(self.version)

    @cached_property
    def version(self) -> str:
        entries = (sorted(self.allow), sorted(self.deny.items()))
        return hashlib.sha256(repr(entries).encode()).hexdigest()[:8]
