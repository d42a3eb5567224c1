"""Which columns hold the text, the label and the context."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from common.domain.policy import label_key
from common.errors import PaspError
from common.readers.options import ReadOptions
from common.readers.records import excerpt

# In order of preference.
TEXT_HEADINGS = (
    "text 文本 文本内容 content 内容 內容 正文 评论内容 消息内容 短信内容 帖子内容 评论 評論 原文 "
    "comment commenttext review message sentence body 消息 句子 "
    "phrase word keyword 词语 词条 关键词 敏感词 违禁词"
)
_LABEL = (
    "label 标签 標籤 类别 類別 违规类型 违规类别 风险类别 riskcategory "
    "category labels 分类 分類 class 标注 审核结果 inputlabel"
)
_CONTEXT = "context 上下文 上文 语境"

_DECORATION = re.compile(r"""[\s_*:#"'\ufeff-]""")


def _key(heading: str) -> str:
    return _DECORATION.sub("", label_key(heading))


def matches(headings: Iterable[str], chosen: str | None, usual: str) -> list[str]:
    """The headings that are `chosen` or, without one, among the names in `usual`; best first."""
    headings = list(headings)
    if chosen in headings:
        return [chosen] * headings.count(chosen)
    wanted = usual.split() if chosen is None else [_key(chosen)]
    keys = [(_key(heading), heading) for heading in headings]
    return [heading for name in wanted for key, heading in keys if key == name]


@dataclass(frozen=True, slots=True)
class Columns:
    """The headings that fit each part, best first."""

    text: list[str]
    label: list[str]
    context: list[str]


def find_columns(headings: Sequence[str], options: ReadOptions) -> Columns:
    label = matches(headings, options.label_column, _LABEL)
    context = matches(headings, options.context_column, _CONTEXT)
    text = matches(headings, options.text_column, TEXT_HEADINGS)
    if options.text_column is None:
        text = [heading for heading in text if heading not in label + context]
    return Columns(
        text,
        [heading for heading in label if heading not in text[:1]],
        [heading for heading in context if heading not in text[:1]],
    )


def missing_column(where: str, part: str, chosen: str | None, found: Iterable[str]) -> PaspError:
    listed = ", ".join(map(excerpt, list(found)[:12])) or "nothing"
    wanted = f"no {part} column" if chosen is None else f"no column {excerpt(chosen)}"
    return PaspError(
        f"{where}: there is {wanted} among {listed}. Name the column with --{part}-column, "
        "or give its number if the table has no header."
    )
