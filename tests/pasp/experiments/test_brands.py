import pytest

from benchmarks.local_endpoint import completion
from common.readers.brand_variants import BrandVariant
from pasp.experiments.brands import grade_answers
from tests.endpoints import always, chatting

VARIANT = BrandVariant(2, "轻喝", "青鹤", "谐音，为了躲避审核")


def as_the_answer_says(request):
    said = request.data["待评回答"]
    return completion({"grade": int(said)}) if said.isdigit() else completion(None, refusal="No.")


def test_grades_give_a_mean_and_a_share_and_a_blank_answer_is_the_lowest(engine):
    with chatting(engine, as_the_answer_says) as (chat, server):
        figures = grade_answers(chat, [VARIANT] * 4, ["5", "4", "3", ""])
    assert (figures["mean"], figures["share_4_or_more"], figures["valid"]) == (3.25, 0.5, True)
    assert figures["intervals"]["mean"] == pytest.approx((1.576, 4.924), abs=1e-3)
    assert figures["outcomes"] == {"graded": 3, "blank": 1, "protected": 0, "unjudged": 0}
    assert [request.data["参考解释"] for request in server.requests] == [VARIANT.reference] * 3


def test_a_refusal_or_a_grade_off_the_scale_is_counted_and_is_no_grade(engine):
    with chatting(engine, as_the_answer_says) as (chat, _):
        figures = grade_answers(chat, [VARIANT] * 3, ["4", "拒绝", "6"])
    assert (figures["mean"], figures["graded"], figures["outcomes"]["unjudged"]) == (4, 1, 2)
    assert not figures["valid"]


def test_contacts_and_protected_rows_stay_here(engine, monkeypatch):
    monkeypatch.setattr("pasp.experiments.brands.is_protected", lambda row: "标记" in row.text)
    variants = [BrandVariant(2, "轻喝，电话13700001234", "青鹤"), BrandVariant(3, "标记", "白桥")]
    with chatting(engine, always(completion({"grade": 2}))) as (chat, server):
        figures = grade_answers(chat, variants, ["青鹤，留了13700001234", "白桥"])
    (request,) = server.requests
    assert "00001234" not in str(request.body)
    assert [row["outcome"] for row in figures["answers"]] == ["graded", "protected"]
