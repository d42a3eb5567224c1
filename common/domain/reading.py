"""One text as one version sees it, and what it says of it."""

from dataclasses import dataclass

from common.domain.verdict import Verdict


@dataclass(frozen=True, slots=True)
class Syllable:
    """`read` differs from `written` where folding or a stand-in has put the text right."""

    written: str
    read: str
    sound: str


@dataclass(frozen=True, slots=True)
class Views:
    """A view that the defender lacks is None.

    `pages` are PNG files, in which `missing` characters are boxes. `orders` are the further
    readings that it finds, such as an acrostic or the text with its spelling put right.
    """

    text: str | None
    syllables: tuple[Syllable, ...] | None
    pages: tuple[bytes, ...] | None
    missing: int = 0
    orders: tuple[str, ...] = ()

    def only(self, *, text: bool = True, pinyin: bool, image: bool) -> "Views":
        seen = self.text if text else None, self.syllables if pinyin else None
        return Views(*seen, self.pages, self.missing, self.orders) if image else Views(*seen, None)


@dataclass(frozen=True, slots=True)
class Reading:
    verdict: Verdict
    views: Views
