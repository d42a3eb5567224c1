"""Finds allowed and denied phrases through the text and pinyin views, as whole words."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import accumulate, chain

import ahocorasick

from common.domain.verdict import Action, Evidence
from common.domain.word_lists import WordLists
from common.views.characters import is_han
from common.views.pinyin import PinyinView, content_of, pinyin_view
from common.views.syllables import blurred, possible_sounds

# Shorter phrases share their sound with everyday words: 赌博 and 读博.
HOMOPHONES_FROM = 3
# A text's further hits add nothing to its verdict.
MAX_HITS = 32
_KEY_WIDTH = 3
_CLAUSE_BREAK = re.compile(r"[。，；！？,;!?\n]")

# A phrase, its units and their sounds. Plain tuples, which the garbage collector can skip.
_Spoken = tuple[str, tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class Hit:
    """A phrase as listed blocks. One that sounds like it, or spans two clauses, goes to review."""

    evidence: Evidence
    label: str
    action: Action


@dataclass(frozen=True, slots=True)
class Matches:
    allowed: list[range]
    denied: list[Hit]

    def mask(self, text: str) -> str:
        """The text with its allowed spans blanked, so that offsets stay."""
        chars = list(text)
        for span in self.allowed:
            chars[span.start : span.stop] = " " * len(span)
        return "".join(chars)


class _Text:
    """The views of one text; the costly ones are made only once something matches."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.chars, self.offsets = content_of(text)

    def span(self, first: int, last: int) -> range:
        return range(self.offsets[first], self.offsets[last] + 1)

    def is_whole_words(self, span: range) -> bool:
        return span.start in self._word_edges[0] and span.stop in self._word_edges[1]

    @cached_property
    def _word_edges(self) -> tuple[set[int], set[int]]:
        cuts = set(accumulate(map(len, _words(self.chars)), initial=0))
        for at in range(1, len(self.chars)):
            before, after = self.chars[at - 1], self.chars[at]
            letter_meets_digit = before.isdigit() != after.isdigit()
            if letter_meets_digit or self.offsets[at] > self.offsets[at - 1] + 1:
                cuts.add(at)
        starts = {self.offsets[at] for at in cuts if at < len(self.chars)}
        return starts, {self.offsets[at - 1] + 1 for at in cuts if at > 0}


class ListMatcher:
    def __init__(self, lists: WordLists, enabled: Collection[str]) -> None:
        self._deny = {phrase: label for phrase, label in lists.deny.items() if label in enabled}
        self._allowed = _automaton({content_of(phrase)[0]: phrase for phrase in lists.allow})
        written: dict[str, str] = {}
        by_sound: dict[str, tuple[_Spoken, ...]] = defaultdict(tuple)
        for phrase in self._deny:
            view = pinyin_view(phrase)
            written["".join(view.units)] = phrase
            if len(view.units) > 1 and any(map(is_han, view.units)):
                by_sound[_sound_key(view)] += ((phrase, tuple(view.units), tuple(view.sounds)),)
        self._written, self._spoken = _automaton(written), _automaton(by_sound)
        _words("词典")  # loads the dictionary, which the first hit should not wait for

    def match(self, text: str) -> Matches:
        views = _Text(text)
        # Whole words too, or an allowed 家乐福 would cut the 百家乐 out of 百家乐福利.
        allowed = [span for span, _ in _written(self._allowed, views) if views.is_whole_words(span)]
        # For each offset, how far the allowed span that covers it reaches.
        reach: dict[int, int] = {}
        for span in allowed:
            reach.update({at: max(span.stop, reach.get(at, 0)) for at in span})
        denied: dict[range, Hit] = {}
        for span, phrase, action in self._candidates(views):
            cleared = reach.get(span.start, 0) >= span.stop
            if not cleared and span not in denied and views.is_whole_words(span):
                evidence = Evidence(span.start, span.stop, text[span.start : span.stop], phrase)
                denied[span] = Hit(evidence, self._deny[phrase], action)
                if len(denied) == MAX_HITS:
                    break
        return Matches(allowed, list(denied.values()))

    def _candidates(self, views: _Text) -> Iterator[tuple[range, str, Action]]:
        """Those that block come first, so that no number of others can crowd them out."""
        broken = []
        for span, phrase in _written(self._written, views):
            has_break = _CLAUSE_BREAK.search(views.text, span.start, span.stop)
            if has_break and not _CLAUSE_BREAK.search(phrase):
                broken.append((span, phrase))
            else:
                yield span, phrase, "block"
        for span, phrase in chain(broken, self._sounded(views.text)):
            yield span, phrase, "review"

    def _sounded(self, text: str) -> Iterator[tuple[range, str]]:
        if not self._spoken:
            return
        view = pinyin_view(text)
        for end, (_, candidates) in self._spoken.iter(_sound_key(view)):
            last = end // _KEY_WIDTH
            for phrase, units, sounds in candidates:
                first = last + 1 - len(units)
                if _sounds_like(view.units[first : last + 1], units, sounds):
                    yield range(view.starts[first], view.ends[last]), phrase


@lru_cache(maxsize=1)
def matcher_for(lists: WordLists, enabled: tuple[str, ...]) -> ListMatcher:
    """Long lists take seconds to build, and most new releases keep them."""
    return ListMatcher(lists, enabled)


def _sound_key(view: PinyinView) -> str:
    return "".join(map(_sound_start, view.sounds))


@cache
def _sound_start(sound: str) -> str:
    """Only the start, which a character's other readings often share: lei, le."""
    return f"\1{blurred(sound)[:2]}".ljust(_KEY_WIDTH, "\2")


def _sounds_like(units: list[str], listed: Sequence[str], sounds: Sequence[str]) -> bool:
    homophones = len(units) >= HOMOPHONES_FROM
    return all(
        unit == own
        or ((homophones or not is_han(unit)) and blurred(sound) in possible_sounds(unit))
        for unit, own, sound in zip(units, listed, sounds, strict=True)
    )


def _words(chars: str) -> list[str]:
    import rjieba

    # No guessing at unknown words: it would glue a listed phrase to its neighbours.
    return rjieba.cut(chars, False)


def _written(automaton: ahocorasick.Automaton, views: _Text) -> Iterator[tuple[range, str]]:
    if automaton:
        for last, (size, phrase) in automaton.iter(views.chars):
            yield views.span(last + 1 - size, last), phrase


def _automaton(values: Mapping[str, object]) -> ahocorasick.Automaton:
    automaton = ahocorasick.Automaton()
    for key, value in values.items():
        automaton.add_word(key, (len(key), value))
    automaton.make_automaton()
    return automaton
