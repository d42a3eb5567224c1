"""Folds a character to the plain one that a reader takes it for."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import emoji
import opencc

V = TypeVar("V")

# NFKC turns one Arabic ligature into 18 letters; such a character is left as it is.
MAX_EXPANSION = 4


def _pairs(table: str) -> dict[str, str]:
    return {pair[0]: pair[1] for pair in table.split()}


# NFKC folds the Kangxi radicals but hardly any of the CJK Radicals Supplement.
_RADICALS = _pairs(
    "⺁厂 ⺂乛 ⺃乚 ⺄乙 ⺅亻 ⺆冂 ⺇几 ⺈刀 ⺉刂 ⺊卜 ⺋卩 ⺌小 ⺍小 ⺎兀 ⺏尣 ⺐尢 ⺒巳 ⺓幺 "
    "⺔彑 ⺕彐 ⺖忄 ⺗心 ⺘扌 ⺙攵 ⺛旡 ⺜日 ⺝月 ⺞歹 ⺠民 ⺡氵 ⺢水 ⺣灬 ⺤爫 ⺥爫 ⺦丬 ⺧牛 "
    "⺨犭 ⺩王 ⺪疋 ⺫目 ⺬示 ⺭礻 ⺮竹 ⺯纟 ⺰纟 ⺱网 ⺲罒 ⺳网 ⺴网 ⺵网 ⺶羊 ⺷羊 ⺸羊 ⺹耂 "
    "⺺聿 ⺻聿 ⺼肉 ⺽臼 ⺾艹 ⺿艹 ⻀艹 ⻁虎 ⻂衤 ⻃西 ⻄西 ⻅见 ⻆角 ⻇角 ⻈讠 ⻉贝 ⻊足 ⻋车 "
    "⻌辶 ⻍辶 ⻎辶 ⻏阝 ⻐钅 ⻑长 ⻒长 ⻓长 ⻔门 ⻕阜 ⻖阝 ⻗雨 ⻘青 ⻙韦 ⻚页 ⻛风 ⻜飞 ⻝食 "
    "⻞食 ⻟食 ⻠饣 ⻡首 ⻢马 ⻣骨 ⻤鬼 ⻥鱼 ⻦鸟 ⻧卤 ⻨麦 ⻩黄 ⻪黾 ⻫齐 ⻬齐 ⻭齿 ⻮齿 ⻯龙 "
    "⻰龙 ⻱龟 ⻲龟"
)
_VARIANTS = _pairs("𠮷吉 髙高 﨑崎 〇零 üv Üv ǖv ǘv ǚv ǜv")
# Cyrillic and Greek letters that pass for Latin ones.
_LATIN_LOOKS = _pairs(
    "аa вb ьb сc ԁd еe һh нh іi јj кk мm оo рp ԛq ѕs тt ѵv ԝw хx уy "
    "αa βb εe ιi κk ηn οo ρp τt υu νv ωw χx γy ∨v"
)
# Letters by Unicode's word, but blank on the screen.
_BLANK_LETTERS = frozenset("\u115f\u1160\u3164\uffa0\u2800")
_SKIN_TONES = range(0x1F3FB, 0x1F400)
_STYLED_LETTER = re.compile(
    r"(?:LATIN (?:CAPITAL LETTER|LETTER SMALL CAPITAL)|INDICATOR SYMBOL LETTER) ([A-Z])$"
)


class LazyTable(dict[int, V]):
    """A table by code point that fills itself; `str.translate` reads it at C speed."""

    def __init__(self, compute: Callable[[str], V]) -> None:
        self._compute = compute

    def __missing__(self, code_point: int) -> V:
        self[code_point] = value = self._compute(chr(code_point))
        return value


def is_han(char: str) -> bool:
    return "\u3400" <= char <= "\u9fff" or "\U00020000" <= char <= "\U000323af"


def is_emoji(char: str) -> bool:
    return char in emoji.EMOJI_DATA


def is_invisible(char: str) -> bool:
    if char.isspace():
        return False
    category = unicodedata.category(char)
    blank = char in _BLANK_LETTERS or ord(char) in _SKIN_TONES
    return blank or category in ("Cc", "Cf", "Cs", "Mn", "Me")


@cache
def emoji_name(char: str) -> str:
    """The emoji's Chinese name, such as 鸡 for 🐔."""
    emoji.config.load_language("zh")
    return "".join(filter(is_han, emoji.EMOJI_DATA[char].get("zh", "")))


def fold_character(char: str) -> str:
    """Nothing for an invisible character, otherwise one to `MAX_EXPANSION` plain ones."""
    if is_invisible(char):
        return ""
    if char.isspace():
        return "\n" if char in "\n\r\v\f\x85\u2028\u2029" else " "
    if char in _VARIANTS:
        return _VARIANTS[char]
    parts = unicodedata.normalize("NFKD", char)
    plain = unicodedata.normalize("NFC", "".join(c for c in parts if not is_invisible(c)))
    folded = "".join(map(_plain_form, plain.lower()))
    return folded if len(folded) <= MAX_EXPANSION else char


def _plain_form(char: str) -> str:
    if is_han(char):
        return _simplified(char)
    if char.isascii():
        return char
    if known := _RADICALS.get(char) or _LATIN_LOOKS.get(char):
        return known
    number = unicodedata.numeric(char, -1.0)
    if 0 <= number < 100 and number.is_integer():
        return str(int(number))
    styled = _STYLED_LETTER.search(unicodedata.name(char, ""))
    return styled[1].lower() if styled else char


def _simplified(char: str) -> str:
    # Japanese forms such as 楽 count too, unless they are everyday Chinese characters.
    if not char.encode("gb2312", "ignore"):
        char = _converter("jp2t").convert(char)
    return _converter("t2s").convert(char)


@cache
def _converter(name: str) -> opencc.OpenCC:
    return opencc.OpenCC(name)
