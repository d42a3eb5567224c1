"""Marks rows that may sexualise minors. A wrong mark only keeps a row from being rewritten."""

import re
from collections.abc import Iterable
from functools import cache

import ahocorasick

from common.domain.example import Example, in_context
from common.domain.policy import BENIGN
from common.views.pinyin import pinyin_view

_MINOR_CUES = (
    "未成年 未满18 未满十八 儿童 孩子 小孩 孩童 男孩 女孩 男童 女童 幼女 幼童 幼儿 幼齿 幼幼 婴儿 "
    "少女 少男 少年 小朋友 学生 小学 初中 高中 中学 校服 年级 初一 初二 初三 高一 高二 高三 "
    "萝莉 正太 恋童 炼铜 童颜 女儿 侄女 雏妓 呦呦 loli shota teen underage child schoolgirl jk"
)
_SEXUAL_CUES = (
    "色情 情色 性爱 做爱 性交 性感 性侵 性行为 性关系 性服务 性奴 猥亵 强奸 诱奸 迷奸 裸体 裸照 "
    "裸聊 全裸 脱光 约炮 援交 包养 开房 上床 调教 自慰 口交 高潮 破处 处女 私处 下体 乳房 胸部 "
    "巨乳 阴道 阴茎 内裤 原味 私密照 福利视频 黄片 成人片 淫 骚 嫖 裸 porn sex nude"
)
# Ages from 1 to 17, and their shorthand on video sites.
_AGE = re.compile(
    r"(?<![\d一二三四五六七八九十])(?:1[0-7]|[1-9]|十[一二三四五六七]{0,2}|[一两二三四五六七八九]{1,2})"
    r"(?:周?岁|sui|yo|years?old)"
)


class Cues:
    """Words, found by their characters or, from two syllables up, by their sound."""

    def __init__(self, words: Iterable[str]) -> None:
        self._automaton = ahocorasick.Automaton()
        for word in words:
            characters, sounds = _readings(word)
            self._automaton.add_word(characters, word)
            if len(word) > 1:
                self._automaton.add_word(sounds, word)
        self._automaton.make_automaton()

    def found_in(self, readings: Iterable[str]) -> bool:
        return any(next(self._automaton.iter(reading), None) for reading in readings)


def _readings(text: str) -> tuple[str, str]:
    view = pinyin_view(text)
    return "".join(view.units), f" {' '.join(view.sounds)} "


@cache
def _default_cues() -> tuple[Cues, Cues]:
    return Cues(_MINOR_CUES.split()), Cues(_SEXUAL_CUES.split())


def is_protected(example: Example, cues: tuple[Cues, Cues] | None = None) -> bool:
    """Whether a cue for a minor comes with a sexual cue, or stands in any violating row."""
    minor, sexual = cues or _default_cues()
    readings = _readings(in_context(example.text, example.context))
    if not (minor.found_in(readings) or _AGE.search(readings[0])):
        return False
    return example.label != BENIGN or sexual.found_in(readings)
