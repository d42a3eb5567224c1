"""Every way in which the compact model reads a text: as written, put right, and by its layout."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain

import numpy as np

from common.domain.response import Lesson
from common.models.compact.filler import Filler, Flags
from common.models.compact.speller import Speller
from common.models.compact.stretches import counting
from common.views.layout import kinds_of, other_readings
from common.views.pinyin import PinyinView, pinyin_view
from common.views.stand_ins import StandIns
from common.views.text import fold
from common.views.transcript import Transcript

# A text whose words are broken this often is also read without what breaks them.
INTERRUPTIONS = 2
# Fewer typed syllables than this may be a name, a code or slang.
MANY_SYLLABLES = 3
# These two match a text's kinds. Tone numbers after pinyin interrupt it too.
_AFTER_LONE_CHARACTER = re.compile(r"(?<![hld])hi*([.,\n][.,\ni]*)(?=h)")
_INTERRUPTION = re.compile("(?<=h)(e+|[dl](?![dl]))(?=h)|(?<=ll)(d)(?!d)")
_EVERY_OTHER = re.compile(r"(\w)(?!\1)[\u4e00-\u9fff]\1(?!\1)[\u4e00-\u9fff]{1,3}\1")
_TONE = re.compile(r"[1-4](?<=[a-z][aeiouvngr].)(?!\d)", re.IGNORECASE)
# No post has it, so it weighs nothing.
_BLANK = "␀"
_LINE = re.compile("[^\n]+")
_SENTENCE_ENDS = frozenset("。！？!?\n")


class Way(IntEnum):
    WRITTEN = 0
    # In the order written, without filler and with its spelling put right.
    PLAIN = 1
    # Picked out of the text, and perhaps never meant.
    PICKED = 2


@dataclass(frozen=True, slots=True)
class Reading:
    """Of text number `owner`. The view is the transcript's."""

    owner: int
    way: Way
    transcript: Transcript
    view: PinyinView

    def without_pinyin(self) -> str:
        """With blanks for pinyin, if there is much: its letters resemble codes and insults."""
        text, view = self.transcript.text, self.view
        if len("".join(view.units)) < len(view.units) + MANY_SYLLABLES:
            return text
        typed = [at for at, unit in enumerate(view.units) if len(unit) > 1]
        if len(typed) < MANY_SYLLABLES:
            return text
        chars = list(text)
        for at in typed:
            start, end = view.starts[at], view.ends[at]
            end += text[end : end + 1] in tuple(" 1234")
            chars[start:end] = _BLANK * (end - start)
        return "".join(chars)

    def placed_view(self) -> PinyinView:
        """With offsets into the text as it was sent."""
        starts = [self.transcript.starts[start] for start in self.view.starts]
        ends = [self.transcript.ends[end - 1] for end in self.view.ends]
        return PinyinView(self.view.units, self.view.sounds, starts, ends)


class Reader:
    def __init__(self, stand_ins: StandIns, speller: Speller | None, sees_layout: bool) -> None:
        self._stand_ins, self._speller, self._sees_layout = stand_ins, speller, sees_layout

    def as_written(self, texts: Sequence[str]) -> list[Reading]:
        return [self._reading(at, Way.WRITTEN, Transcript.of(t)) for at, t in enumerate(texts)]

    def read(self, texts: Sequence[str], filler: Filler) -> list[Reading]:
        """First each text as written, then all the other readings."""
        written, others, picked = self.as_written(texts), [], []
        for reading, found in zip(written, filler.found_in(texts), strict=True):
            owner, whole = reading.owner, reading.transcript
            plain = _without_filler(whole, found)
            if self._speller:
                plain = _without_tones(_without(plain, _AFTER_LONE_CHARACTER))
            view = reading.view if plain is whole else pinyin_view(plain.text, self._stand_ins)
            others.append(Reading(owner, Way.PLAIN, plain, view))
            if (unbroken := _unbroken(plain)) is not plain:
                others.append(self._reading(owner, Way.PICKED, unbroken))
            if self._sees_layout:
                laid_out = _without_headings(whole, found)
                picked += [(owner, laid_out.picked(o)) for o in other_readings(laid_out.text)]
        fillers = filler.found_in([transcript.text for _, transcript in picked])
        for (owner, transcript), found in zip(picked, fillers, strict=True):
            cleaned = _unbroken(_without_filler(transcript, found))
            others.append(self._reading(owner, Way.PICKED, cleaned))
        others = self._respelt(self._speller, others) if self._speller else others
        return written + [r for r in others if r.view.units and r.view is not written[r.owner].view]

    def _respelt(self, speller: Speller, readings: list[Reading]) -> list[Reading]:
        found = speller.respell([(reading.transcript, reading.view) for reading in readings])
        return [
            r if transcript is r.transcript else self._reading(r.owner, r.way, transcript)
            for r, transcript in zip(readings, found, strict=True)
        ]

    def study(self, filler: Filler, lessons: Sequence[Lesson]) -> Filler:
        rewritten = [lesson for lesson in lessons if lesson.original]
        if not (rewritten and self._speller):
            return filler
        foreign = [self._foreign(self._speller, x.text, x.original) for x in rewritten]
        sources = [x.original or x.text for x in lessons if x.original or not x.rewritten]
        return filler.after([lesson.text for lesson in rewritten], foreign, sources)

    def _foreign(self, speller: Speller, text: str, source: str) -> Flags:
        """Which of a rewrite's characters are in its source under no spelling."""
        view, source_view = (pinyin_view(one, self._stand_ins) for one in (text, source))
        said = set(fold(source))
        foreign = np.array([fold(char) not in said for char in text], bool)
        related = speller.may_stand_for(view.units, source_view.units)
        starts = np.array(view.starts, np.int64)[related]
        sizes = np.array(view.ends, np.int64)[related] - starts
        foreign[starts.repeat(sizes) + counting(sizes)] = False
        return foreign

    def _reading(self, owner: int, way: Way, transcript: Transcript) -> Reading:
        return Reading(owner, way, transcript, pinyin_view(transcript.text, self._stand_ins))


def _without_filler(transcript: Transcript, found: Flags | None) -> Transcript:
    """Of each run, one mark that ends a sentence stays, to keep its neighbours apart."""
    if found is None:
        return transcript
    kept, text = ~found, transcript.text
    ends = np.array(
        [at for at in np.flatnonzero(found).tolist() if text[at] in _SENTENCE_ENDS], np.int64
    )
    kept[ends[np.unique(kept.cumsum()[ends], return_index=True)[1]]] = True
    return transcript if kept.all() else transcript.picked(np.flatnonzero(kept).tolist())


def _without_headings(transcript: Transcript, found: Flags | None) -> Transcript:
    """Without lines that are all filler, such as a hint above a grid."""
    if found is None or "\n" not in transcript.text:
        return transcript
    lines = _LINE.finditer(transcript.text)
    headings = [range(*line.span()) for line in lines if found[slice(*line.span())].all()]
    return _leaving_out(transcript, chain(*headings)) if headings else transcript


def _unbroken(transcript: Transcript) -> Transcript:
    return _without(_without_repeats(transcript), _INTERRUPTION)


def _without(transcript: Transcript, pattern: re.Pattern[str]) -> Transcript:
    found = list(pattern.finditer(kinds_of(transcript.text)))
    if len(found) < INTERRUPTIONS:
        return transcript
    return _leaving_out(transcript, (at for m in found for at in range(*m.span(m.lastindex or 0))))


def _without_tones(transcript: Transcript) -> Transcript:
    tones = [tone.start() for tone in _TONE.finditer(transcript.text)]
    return _leaving_out(transcript, tones) if len(tones) >= MANY_SYLLABLES else transcript


def _without_repeats(transcript: Transcript) -> Transcript:
    """Without a character that keeps coming between the others."""
    repeated = {found[0][0] for found in _EVERY_OTHER.finditer(transcript.text)}
    if not repeated:
        return transcript
    return _leaving_out(transcript, (at for at, c in enumerate(transcript.text) if c in repeated))


def _leaving_out(transcript: Transcript, places: Iterable[int]) -> Transcript:
    return transcript.picked(sorted(set(range(len(transcript.text))).difference(places)))
