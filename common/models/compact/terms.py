"""The vocabulary of key terms from which the compact model states an intent."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import rjieba

from common.domain.balance import row_worth
from common.domain.example import TERM_SEPARATOR
from common.domain.policy import BENIGN
from common.domain.response import Lesson
from common.views.characters import is_han
from common.views.resemblance import frequency
from common.views.syllables import sounds_of
from common.views.text import fold

MAX_TERMS = 8192
NO_TERM = ""
# In characters. Longer terms and single characters cannot be found by their sound.
LONGEST_TERM = 4
MAX_TERM_CHARS = 12
SENTENCE_TERMS = 3
EVERYDAY_FREQUENCY = 50

_SENTENCE = re.compile(rf"[，。；,;「]|[^{TERM_SEPARATOR}]{{{MAX_TERM_CHARS + 1}}}")
_QUOTED = re.compile(rf"「(\w{{1,{MAX_TERM_CHARS}}})」")


def terms_of(intent: str) -> list[str]:
    """Listed terms as they are; of a sentence, the words it quotes, or else its rarest ones."""
    if not _SENTENCE.search(intent):
        return [term for term in intent.split(TERM_SEPARATOR) if term]
    folded = fold(intent)
    words = (word for word, tag in rjieba.tag(folded, False) if len(word) > 1 and tag[0] in "nvjl")
    terms = _QUOTED.findall(folded) or sorted(words, key=frequency)
    return list(dict.fromkeys(terms))[:SENTENCE_TERMS]


def choose_terms(lessons: Sequence[Lesson]) -> list[str]:
    """The commonest terms, each label counting equally however few its rows. `NO_TERM` is first."""
    rows = Counter(lesson.label for lesson in lessons)
    weights: dict[str, float] = defaultdict(float)
    for lesson in lessons:
        for term in filter(_is_findable, terms_of(lesson.intent)):
            weights[term] += 1 / rows[lesson.label]
    chosen: dict[str, None] = {NO_TERM: None}
    heard: set[tuple[str, ...]] = set()
    for term in sorted(weights, key=lambda term: (-weights[term], term)):
        sound = tuple(sounds_of(term))
        # A rare spelling of a commoner term is a disguise of it, not a reading.
        if sound not in heard or is_everyday_word(term):
            chosen[term] = None
        heard.add(sound)
    return list(chosen)[:MAX_TERMS]


def usual_words(lessons: Sequence[Lesson]) -> list[str]:
    """The words that violations use more than once, the commonest first."""
    counts: dict[str, float] = defaultdict(float)
    for lesson in lessons:
        if lesson.label != BENIGN:
            for word in filter(_is_findable, rjieba.cut(fold(lesson.text), False)):
                counts[word] += row_worth(lesson.label, lesson.dataset)
    return sorted((word for word in counts if counts[word] > 1), key=lambda word: -counts[word])


def is_everyday_word(word: str) -> bool:
    return frequency(word) >= EVERYDAY_FREQUENCY


def _is_findable(term: str) -> bool:
    return 2 <= len(term) <= LONGEST_TERM and all(map(is_han, term))
