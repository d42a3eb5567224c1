"""What a lineage's compact models share and never train: characters, sounds, patterns, terms."""

import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
import torch
from numpy.typing import NDArray

from common.domain.policy import BENIGN
from common.domain.response import Lesson
from common.models.compact.encoding import Encoded, encode
from common.models.compact.filler import Filler
from common.models.compact.grams import KINDS, GramTable, choose_grams, gram_slots
from common.models.compact.intents import TermFinder
from common.models.compact.positions import Batch
from common.models.compact.readings import Reader
from common.models.compact.settings import CompactSettings
from common.models.compact.speller import PER_NAT, Speller, Spelling, Symbols
from common.models.compact.stretches import Indices
from common.models.compact.tally import tally
from common.models.compact.terms import LONGEST_TERM, choose_terms, usual_words
from common.models.compact.written import MAX_ROWS_OF_LABEL, WrittenReader, at_most
from common.views.stand_ins import StandIns, english_for
from common.views.syllables import all_syllables, blurred, sounds_of

# Rows 0 and 1 of every table are the blank and the unknown.
FIRST_ROW = 2
_LESSONS_AT_ONCE = 1000


@dataclass(frozen=True)
class Vocabulary:
    """`looks` has a row for each of `characters`; `known` and `rarity` describe the patterns."""

    characters: str
    syllables: list[str]
    stand_ins: dict[str, str]
    terms: list[str]
    looks: NDArray[np.float16]
    known: NDArray[np.int32]
    rarity: NDArray[np.float32]
    term_sounds: Indices
    written: WrittenReader
    settings: CompactSettings
    # A lineage that was begun without these goes on without, and learns no filler either.
    spelling: Spelling | None = None
    tallied: NDArray[np.float16] | None = None

    @property
    def mends(self) -> bool:
        return self.spelling is not None

    def batch(self, texts: Sequence[str], filler: Filler, *, sft: bool = False) -> Batch:
        encoded = encode(self.reader.read(texts, filler), self._character_rows, self._sound_rows)
        rows, weights = self.grams.look_up(self._slots(encoded))
        if not self.settings.pinyin_view:
            weights[:, [kind.by_sound for kind in KINDS]] = 0
        written = None
        if not sft:
            transcripts = [reading.without_pinyin() for reading in encoded.readings]
            written = torch.from_numpy(self.written.margins(transcripts, *encoded.spans))
        # The speller numbers characters as their rows do.
        bonus = self.speller.pair_bonus(encoded.characters) if self.speller else np.zeros(len(rows))
        tensor = torch.from_numpy
        return Batch(
            encoded, tensor(rows).long(), tensor(weights), tensor(bonus) / PER_NAT, written
        )

    @cached_property
    def reader(self) -> Reader:
        return Reader(self._stand_ins, self.speller, self.settings.image_view)

    @cached_property
    def speller(self) -> Speller | None:
        if self.spelling is None:
            return None
        return Speller(Symbols(self.characters, self.syllables), self.spelling)

    @cached_property
    def grams(self) -> GramTable:
        return GramTable(self.known, self.rarity)

    @cached_property
    def term_finder(self) -> TermFinder:
        letters = np.array(self.terms, f"<U{LONGEST_TERM}").view(np.uint32)
        rows = np.zeros(1 + max(map(ord, self.characters)), np.int64)
        rows[list(map(ord, self.characters))] = FIRST_ROW + np.arange(len(self.characters))
        characters = np.where(letters > 0, rows[letters.clip(max=len(rows) - 1)], 0)
        _, onsets = np.unique([sound[:2] for sound in self._sounds], return_inverse=True)
        onsets = np.concatenate([np.arange(FIRST_ROW), FIRST_ROW + onsets])
        return TermFinder(characters.reshape(-1, LONGEST_TERM), self.term_sounds, onsets)

    @cached_property
    def _sounds(self) -> list[str]:
        return sorted({blurred(syllable) for syllable in self.syllables})

    @cached_property
    def _sound_rows(self) -> dict[str, int]:
        rows = dict(zip(self._sounds, count(FIRST_ROW)))
        return _with_digits({syllable: rows[blurred(syllable)] for syllable in self.syllables})

    @cached_property
    def _character_rows(self) -> dict[str, int]:
        return _with_digits(dict(zip(self.characters, count(FIRST_ROW))))

    @cached_property
    def _stand_ins(self) -> StandIns:
        return StandIns(self.stand_ins)

    def _slots(self, encoded: Encoded) -> Indices:
        # Typed pinyin has no character, so its sound stands in.
        typed = FIRST_ROW + len(self.characters) + encoded.sounds
        return gram_slots(
            np.where(encoded.characters == 1, typed, encoded.characters), encoded.sounds
        )

    @classmethod
    def build(
        cls, labels: Sequence[str], lessons: Sequence[Lesson], settings: CompactSettings
    ) -> "Vocabulary":
        from common.models.compact.spelling_fit import fit_spelling
        from common.models.compact.tables import MEANING_SIZE, frozen_tables

        tables, terms = frozen_tables(), choose_terms(lessons)
        draft = cls(
            characters=tables.characters,
            syllables=sorted(all_syllables() | {*string.ascii_lowercase, "0"}),
            stand_ins=tables.stand_ins | english_for(usual_words(lessons)),
            terms=terms,
            looks=tables.looks if settings.image_view else tables.looks[:, :MEANING_SIZE].copy(),
            known=np.zeros(0, np.int32),
            rarity=np.zeros(0, np.float32),
            term_sounds=np.zeros((len(terms), LONGEST_TERM), np.int64),
            written=WrittenReader.fit(labels, lessons),
            settings=settings,
        )
        for row, term in zip(draft.term_sounds, terms, strict=True):
            row[: len(term)] = [draft._sound_rows.get(sound, 1) for sound in sounds_of(term)]
        marked = (
            (slots, np.array([lesson.label != BENIGN for lesson in some])[owners])
            for some, slots, owners in draft._written_slots(lessons)
        )
        known, rarity = choose_grams(marked, len(lessons))
        counted = draft._written_slots(at_most(MAX_ROWS_OF_LABEL, lessons))
        tallied = tally(GramTable(known, rarity), labels, counted)
        symbols = Symbols(draft.characters, draft.syllables)
        spelling = fit_spelling(symbols, lessons, draft._stand_ins, settings)
        return replace(draft, known=known, rarity=rarity, spelling=spelling, tallied=tallied)

    def _written_slots(
        self, lessons: Sequence[Lesson]
    ) -> Iterator[tuple[Sequence[Lesson], Indices, Indices]]:
        """Some lessons at a time, with their slots and each position's lesson."""
        for first in range(0, len(lessons), _LESSONS_AT_ONCE):
            some = lessons[first : first + _LESSONS_AT_ONCE]
            readings = self.reader.as_written([lesson.text for lesson in some])
            encoded = encode(readings, self._character_rows, self._sound_rows)
            yield some, self._slots(encoded), encoded.owners


def _with_digits(rows: dict[str, int]) -> dict[str, int]:
    """Which digit it is says nothing that would hold for the next post."""
    return rows | dict.fromkeys(string.digits, rows["0"])
