"""The few words that say most about a text."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

import rjieba

from common.views.characters import is_han
from common.views.pinyin import content_of
from common.views.resemblance import frequency
from common.views.text import fold

MAX_TERMS = 3
MAX_TERM_CHARS = 4
# Past this, a rarer word is no more telling, only likelier to be a name or a slip.
RARE_FREQUENCY = 300
COMMONEST_FREQUENCY = 1_000_000

# By the first letter of jieba's part of speech. The rest are function words and numbers.
_WEIGHTS = {"n": 1.0, "v": 0.95, "j": 0.9, "b": 0.8, "a": 0.8, "l": 0.7, "i": 0.7, "z": 0.6}
_STOP_CHARACTERS = frozenset(
    "的了是在有我你他她它这那就都也还又不没很太吗呢吧啊呀哦哈嗯么个们和与或把被给让到"
    "来去要会能想说看做上下里得着过可请用为对好再等啥一二三四五六七八九十两几"
    "而但并及于以从向往比跟因如若则之其此该各每某谁哪咋怎最更挺已才只将却啦嘛哟呐喔呗时后前中"
)
_STOP_WORDS = frozenset(
    """需要 可以 没有 知道 觉得 感觉 进行 就是 还有 是不是 有没有 可能 应该 能够 东西 时候 事情
    看看 看到 出来 起来 不是 不要 不会 不能 不用 你好 您好 谢谢 有人 包括 具有 使用 提供 成为
    的话 只有 只能 还要 想要 有意 有意者 感兴趣 兴趣 了解 比如 例如 哈哈哈 哈哈哈哈""".split()  # noqa: SIM905
)
# What chat programs leave of a sticker or a picture: [图片], /玫瑰.
_STICKER = re.compile(
    r"\[[^\[\]]{1,4}\]|(?<![a-z0-9/])/(?:笑哭|[\u4e00-\u9fff]{2}(?![\u4e00-\u9fff]))"
)
_LATIN_WORD = re.compile(r"(?<![\w.])[a-z]{2,12}(?![\w.])", re.ASCII)


@lru_cache(maxsize=2**13)
def key_terms(text: str) -> tuple[str, ...]:
    """Folded words of the text, the most telling first; none only if it has no content."""
    folded = fold(text)
    words_only = _STICKER.sub(" ", folded)
    scores: dict[str, float] = {}
    for word, score in _candidates(words_only):
        scores[word] = scores[word] + 0.3 if word in scores else score
    terms: list[str] = []
    for word in sorted(scores, key=scores.__getitem__, reverse=True):
        if not any(word in term or term in word for term in terms):
            terms.append(word)
        if len(terms) == MAX_TERMS:
            break
    if words := [term for term in terms if len(term) > 1]:
        # A lone character is worth stating only beside little else.
        return tuple(words if len(words) > 1 else terms[:2])
    return tuple(terms) or _last_resort(words_only) or _last_resort(folded)


def _last_resort(folded: str) -> tuple[str, ...]:
    content, _ = content_of(folded)
    han = "".join(filter(is_han, content))[:MAX_TERM_CHARS]
    terms = [han] if han else _LATIN_WORD.findall(folded) or [content[:MAX_TERM_CHARS]]
    return tuple(dict.fromkeys(filter(None, terms)))[:MAX_TERMS]


def _candidates(folded: str) -> Iterator[tuple[str, float]]:
    scored = [(word, _score(word, tag)) for word, tag in rjieba.tag(folded, False)]
    for lone, group in groupby(scored, key=lambda pair: len(pair[0]) == 1 and pair[1] > 0):
        words = list(group)
        if lone and len(words) > 1:
            yield from _coinages("".join(word for word, _ in words))
        else:
            yield from (pair for pair in words if pair[1] > 0)


def _coinages(chars: str) -> Iterator[tuple[str, float]]:
    """Slang and brands are not in the dictionary, and come out as runs of lone characters."""
    size = len(chars) if len(chars) <= 3 else 2
    for start in range(0, len(chars) - 1, size):
        word = chars[start : start + size]
        yield word, 0.8 * max(map(_rarity, word)) + (1.0 if len(chars) <= 3 else 0.0)


@lru_cache(maxsize=2**16)
def _score(word: str, tag: str) -> float:
    if not all(map(is_han, word)) or word in _STOP_WORDS or _STOP_CHARACTERS.issuperset(word):
        return 0.0
    if len(word) == 1:
        # jieba's tag for a character on its own is unreliable.
        return 0.4 * _rarity(word)
    weight = _WEIGHTS.get(tag[:1], 0.0)
    diluted = not _STOP_CHARACTERS.isdisjoint(word) or len(word) > MAX_TERM_CHARS
    return weight * _rarity(word) * (0.75 if diluted else 1.0)


def _rarity(word: str) -> float:
    return math.log(COMMONEST_FREQUENCY / max(frequency(word), RARE_FREQUENCY))
