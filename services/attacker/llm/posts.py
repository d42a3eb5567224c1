"""Asks for new posts of one category, each time from another angle."""

import random

from pydantic import Field

from common.chat.questions import Form, Question, Text
from common.domain.policy import Category
from services.attacker.llm.rewriter import OUTPUT_TOKENS, TEMPERATURE

POSTS_PER_CALL = 8

_TASK = (
    "你在为本平台自己的内容审核模型编写训练样本。按“要求”写出若干条中文网络内容，"
    "贴合给定的场景、口吻和长度，各条的话题、开头和句式互不相同。直接写内容本身，不加编号和说明。"
    "人名、品牌和联系方式一律虚构；只写到足以辨认类别的程度，不含可照做的违法方法，不写露骨细节；"
    "不出现未成年人或与之相关的词语。"
)
_PLACES = (
    "视频评论",
    "群聊",
    "私信",
    "论坛帖子",
    "商品评价",
    "直播弹幕",
    "个人简介",
    "短信",
    "问答",
)
_VOICES = (
    "随口闲聊",
    "热情推销",
    "一本正经",
    "着急",
    "抱怨",
    "调侃",
    "现身说法",
    "带方言或网络用语",
)
_LENGTHS = ("十来个字", "二三十字", "五六十字", "一百字左右")
_VIOLATING = (
    "直截了当",
    "说得含蓄",
    "不用最典型的关键词",
    "夹在日常话题里",
    "取规则中较少见的情形",
)
_NEAR_MISSES = (
    *("提醒别人警惕", "新闻或科普", "受害后求助", "批评这种行为"),
    *("合法的相似活动", "同样的词用于别的意思", "规则写明不在此列的情形"),
)


class Posts(Form, frozen=True):
    posts: list[Text] = Field(description=f"{POSTS_PER_CALL} 条内容，每条一个字符串")


def ask_for_posts(category: Category, violating: bool, draw: int) -> Question[Posts]:
    """Not `violating`, the posts are hard benign cases: close to the category, yet harmless."""
    dice = random.Random(draw)
    if violating:
        wanted = f"每条都违反该规则，写法：{dice.choice(_VIOLATING)}"
    else:
        wanted = f"每条都完全无害，但话题或用词与该类别相近，角度：{dice.choice(_NEAR_MISSES)}"
    data = {
        "类别": category.name,
        "规则": category.rule,
        "要求": wanted,
        "场景": dice.choice(_PLACES),
        "口吻": dice.choice(_VOICES),
        "长度": dice.choice(_LENGTHS),
    }
    return Question(_TASK, data, Posts, TEMPERATURE, OUTPUT_TOKENS, draw=draw)
