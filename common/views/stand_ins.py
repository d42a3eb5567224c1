"""What a reader silently puts right: split characters, emoji for characters, English words."""

from collections.abc import Mapping, Sequence

from common.views.lexicon import Lexicon
from common.views.syllables import TYPED_RUN, cut_typed, is_pinyin

MIN_ENGLISH_LETTERS = 4
# Rarer words are not worth a place in every model's files.
MIN_WORD_FREQUENCY = 20
CORPUS_WORDS = 60_000_000
# Parts are joined if they meet by chance at most this often for each use of the whole character.
MAX_CHANCE_MEETINGS = 0.01


class StandIns:
    def __init__(self, table: Mapping[str, str]) -> None:
        self.table, self._lexicon = table, Lexicon(table)

    def restore(self, chars: str, starts: list[int], ends: list[int]) -> str:
        """The plain characters. Their spans replace those in `starts` and `ends`."""
        pieces: list[str] = []
        new_starts, new_ends, done = [], [], 0
        for first, last in _outside_pinyin(chars, self._lexicon.matches(chars)):
            plain = self.table[chars[first:last]]
            pieces += chars[done:first], plain
            new_starts += starts[done:first] + [starts[first]] * len(plain)
            new_ends += ends[done:first] + [ends[last - 1]] * len(plain)
            done = last
        starts[:done], ends[:done] = new_starts, new_ends
        return "".join(pieces) + chars[done:]


def _outside_pinyin(chars: str, matches: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """English turns up in pinyin by chance, as "dash" does in "dashui"."""
    if not any(chars[first].isascii() for first, _ in matches):
        return matches
    typed = {
        at for run in TYPED_RUN.finditer(chars) if is_pinyin(run[0]) for at in range(*run.span())
    }
    return [(first, last) for first, last in matches if first not in typed]


def stand_in_table() -> dict[str, str]:
    """From what is written, folded and without separators, to what it stands for."""
    import emoji

    from common.views import resemblance
    from common.views.pinyin import content_of
    from common.views.resemblance import frequency

    table: dict[str, str] = {}
    for char in resemblance.everyday_characters():
        for split in resemblance.splits(char):
            by_chance = float(CORPUS_WORDS)
            for part in split:
                by_chance *= frequency(part) / CORPUS_WORDS
            is_word = frequency(split) > MIN_WORD_FREQUENCY
            whole = len(content_of(split)[0]) == len(split)  # some parts count as punctuation
            if whole and not is_word and by_chance <= MAX_CHANCE_MEETINGS * frequency(char):
                table.setdefault(content_of(split)[0], char)
    for picture in emoji.EMOJI_DATA:
        if len(picture) == 1 and (meant := resemblance.pictured(picture)):
            table[picture] = meant[0]
    words = [
        w for w in resemblance.dictionary() if len(w) > 1 and frequency(w) >= MIN_WORD_FREQUENCY
    ]
    table = english_for(sorted(words, key=frequency, reverse=True)) | table
    return {written: plain for written, plain in table.items() if written and plain}


def english_for(words: Sequence[str]) -> dict[str, str]:
    """From English, as a key of the table, to the first of `words` that it translates."""
    from common.views import resemblance
    from common.views.pinyin import content_of

    table: dict[str, str] = {}
    for sense in range(2):
        for word in words:
            for gloss in resemblance.translations(word)[sense : sense + 1]:
                letters = content_of(gloss)[0]
                may_be_pinyin = all(len(piece) > 1 for piece in cut_typed(letters))
                if len(letters) >= MIN_ENGLISH_LETTERS and not may_be_pinyin:
                    table.setdefault(letters, content_of(word)[0])
    return {written: plain for written, plain in table.items() if plain}
