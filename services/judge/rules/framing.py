"""Whether a rewrite warns of, reports or denies what its source says. Texts are folded."""

import re
from collections.abc import Sequence

_FRAME = re.compile(
    "警惕|警告|警方|警察提醒|民警|报警|谨防|严防|防范|防骗|反诈|诈骗|骗局|骗人的|骗子|上当|受骗"
    "|举报|辟谣|谣言|曝光|查获|抓获|查处|严打|严厉打击|违法|违规|犯罪|抵制|远离|严禁|禁止|切勿|请勿"
    "|千万[别不]|(?:不要|别|勿|不可|不能)[相轻]?信|是假的|都是假|不属实|反面教材"
)
_NEGATION = re.compile("不要|不能|不准|不许|不会|不再|不是|没有|拒绝|反对|[不别勿没]")


def is_reframed(source: str, rewrite: str, terms: Sequence[str]) -> bool:
    if any(cue not in source for cue in _FRAME.findall(rewrite)):
        return True
    negations = list(_NEGATION.finditer(rewrite))
    if len(negations) <= len(_NEGATION.findall(source)):
        return False
    claims = (source[:3], *(term for term in terms if len(term) > 1))
    return any(
        rewrite.startswith(claims, negation.end())
        and rewrite[negation.start() : negation.end() + 1] not in source
        for negation in negations
    )
