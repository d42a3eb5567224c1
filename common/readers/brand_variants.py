"""Disguised spellings of brands, each with its brand and perhaps an explanation."""

from dataclasses import dataclass
from pathlib import Path

from common.errors import PaspError
from common.readers.columns import TEXT_HEADINGS, matches
from common.readers.options import NO_OPTIONS, ReadOptions
from common.readers.records import BadRow
from common.readers.small_tables import read_lines, split_header

MAX_CELL_CHARS = 1_000

_SPELLING = f"变体 变体写法 品牌变体 變體 写法 variant spelling disguisedspelling {TEXT_HEADINGS}"
_BRAND = "品牌 品牌名 品牌名称 原品牌 brand brandname"
_REFERENCE = "参考解释 参考答案 解释 说明 參考解釋 reference referenceexplanation explanation"


@dataclass(frozen=True, slots=True)
class BrandVariant:
    line: int
    spelling: str
    brand: str
    reference: str = ""


def read_brand_variants(path: Path, options: ReadOptions = NO_OPTIONS) -> list[BrandVariant]:
    name = str(path)
    header, rows = split_header(
        read_lines(path, options),
        name,
        lambda _, cells: all(matches(cells, None, usual) for usual in (_SPELLING, _BRAND)),
    )
    if not header or not rows:
        raise PaspError(
            f"{name} has no rows under a header. Name its columns 变体 (variant), 品牌 (brand) "
            "and, if there is one, 参考解释 (reference)."
        )
    columns = [
        next(map(header.index, matches(header, None, usual)), None)
        for usual in (_SPELLING, _BRAND, _REFERENCE)
    ]
    variants = []
    for row in rows:
        spelling, brand, reference = cells = [row.cell(column) for column in columns]
        if any(row.cells[len(header) :]):
            problem = "there are more cells than headings. Quote a cell that holds the separator."
            raise BadRow(name, row.number, problem)
        if not (spelling and brand):
            raise BadRow(name, row.number, "the variant or the brand is blank. Fill it in.")
        if max(map(len, cells)) > MAX_CELL_CHARS:
            raise BadRow(name, row.number, f"a cell is over {MAX_CELL_CHARS:,} characters. Cut it.")
        variants.append(BrandVariant(row.number, spelling, brand, reference))
    return variants
