import pytest

from common.errors import PaspError
from common.readers.brand_variants import BrandVariant, read_brand_variants


def read(tmp_path, content):
    (tmp_path / "brands.csv").write_bytes(content.encode("gb18030"))
    return read_brand_variants(tmp_path / "brands.csv")


def test_columns_are_found_by_name_and_the_reference_is_optional(tmp_path):
    assert read(tmp_path, '品牌,变体,参考解释\n青鹤,轻喝,"谐音,躲避\n审核"\n\n白桥,bai桥') == [
        BrandVariant(2, "轻喝", "青鹤", "谐音,躲避\n审核"),
        BrandVariant(5, "bai桥", "白桥"),
    ]
    assert read(tmp_path, "Variant\tBrand\n轻喝\t青鹤") == [BrandVariant(2, "轻喝", "青鹤")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("轻喝,青鹤", "Name its columns"),
        ("变体,品牌", "no rows"),
        ("变体,品牌\n轻喝,", "line 2: the variant or the brand is blank"),
        ("变体,品牌\n轻,喝,青鹤", "more cells than headings"),
        ("变体,品牌\n轻喝," + "鹤" * 1001, "over 1,000"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, message):
    with pytest.raises(PaspError, match=message):
        read(tmp_path, content)
