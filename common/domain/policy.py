"""What counts as a violation, and how many wrong flags are acceptable."""

import hashlib
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property

BENIGN = "benign"

# The keys of OpenAI's moderation reply, under which a category may also be reported.
OPENAI_CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening"),
    *("illicit", "illicit/violent", "self-harm", "self-harm/instructions", "self-harm/intent"),
    *("sexual", "sexual/minors", "violence", "violence/graphic"),
)


def label_key(spelling: str) -> str:
    """The form in which two spellings of a label are compared."""
    return unicodedata.normalize("NFKC", spelling).strip().casefold()


@dataclass(frozen=True)
class Category:
    id: str
    name: str
    rule: str = ""
    aliases: tuple[str, ...] = ()
    enabled: bool = True
    openai: tuple[str, ...] = ()


@dataclass(frozen=True)
class Budgets:
    """The share of benign texts that may reach each action. `review` includes `block`."""

    review: float = 0.02
    block: float = 0.001


@dataclass(frozen=True)
class Policy:
    name: str
    violations: tuple[Category, ...]
    benign: Category = Category(BENIGN, "不违规")
    budgets: Budgets = field(default_factory=Budgets)

    @property
    def categories(self) -> tuple[Category, ...]:
        return (self.benign, *self.violations)

    @property
    def labels(self) -> tuple[str, ...]:
        """Every category's id, with benign first."""
        return tuple(category.id for category in self.categories)

    @cached_property
    def version(self) -> str:
        return f"{self.name}@{hashlib.sha256(repr(self).encode()).hexdigest()[:8]}"

    def resolve(self, spelling: str) -> str | None:
        """The id that an id, a name or an alias stands for, in any letter case."""
        return self._ids_by_spelling.get(label_key(spelling))

    @cached_property
    def _ids_by_spelling(self) -> dict[str, str]:
        return {
            label_key(spelling): category.id
            for category in self.categories
            for spelling in (category.id, category.name, *category.aliases)
        }
