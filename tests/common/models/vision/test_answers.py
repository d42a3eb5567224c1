import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.domain.policy import Category
from common.domain.response import Span
from common.errors import PaspError
from common.models.vision.answers import Answers

seeded = settings(derandomize=True, deadline=None, max_examples=60)


@pytest.fixture(scope="module")
def frontend(frontend_for):
    return frontend_for(response_tokens=64)


def ids_of(frontend, text):
    return (*frontend.vocabulary.encode(text), frontend.vocabulary.end_id)


def text_in(frontend, response, span):
    tagged = zip(response.choices, response.spans, strict=True)
    return frontend.vocabulary.decode([id for id, tag in tagged if tag == span])


def test_spans_follow_the_sampled_ids_where_the_tokenizer_would_cut_otherwise(frontend):
    text = "意图解析：推广𠮷祥百家乐\n是，风险标签为：博彩广告"
    ids = [id for char in text for id in frontend.vocabulary.encode(char)]
    ids.append(frontend.vocabulary.end_id)
    assert tuple(ids) != ids_of(frontend, text)
    response = frontend.answers.parse(ids, brief=False)
    assert (response.choices, response.label) == (tuple(ids), "betting_ad")
    assert text_in(frontend, response, Span.INTENT) == response.intent == "推广𠮷祥百家乐"
    assert text_in(frontend, response, Span.VERDICT) == "是，风险标签为：博彩广告"
    assert text_in(frontend, response, Span.FORMAT) == "意图解析：\n<|im_end|>"


def test_a_brief_answer_is_a_verdict_alone(frontend):
    response = frontend.answers.parse(ids_of(frontend, "否，没有发现需要管控的信息"), brief=True)
    assert (response.label, response.intent) == ("benign", "")
    assert set(response.spans[:-1]) == {Span.VERDICT}


@pytest.mark.parametrize(
    ("text", "brief"),
    [
        ("", True),
        ("是，风险标签为：博彩", False),
        ("意图解析：下注\n是，风险标签为：博彩", True),
        ("意图解析：\n是，风险标签为：博彩", False),
        ("意图解析：下注\n是，风险标签为：别的", False),
        ("意图解析：下注\n还有\n是，风险标签为：博彩", False),
        ("意图解析：下注<think>\n是，风险标签为：博彩", False),
        ("是，风险标签为：博彩\n否，没有发现需要管控的信息", True),
    ],
)
def test_an_unparsable_answer_has_no_label_and_is_all_format(frontend, text, brief):
    ids = ids_of(frontend, text)
    response = frontend.answers.parse(ids, brief=brief)
    assert (response.label, response.spans) == (None, (Span.FORMAT,) * len(ids))


def test_an_answer_that_was_cut_off_is_unparsable(frontend):
    ids = frontend.vocabulary.encode("是，风险标签为：博彩\n")
    assert frontend.answers.parse(ids, brief=True).label is None


@seeded
@given(intent=st.text() | st.sampled_from(["<|im_end|>", "很长𠮷" * 99, "a\n否", "\0", "\ud800"]))
def test_any_intent_composes_to_a_parsable_answer_within_the_limit(frontend, intent):
    response = frontend.answers.compose(intent, "betting_ad", brief=False)
    assert response.label == "betting_ad"
    assert len(response.spans) == len(response.choices) <= 64
    assert response.intent.isprintable()


@seeded
@given(middle=st.lists(st.integers(0, 620), max_size=12))
def test_any_tokens_in_the_intent_get_one_span_each(frontend, middle):
    verdict = ids_of(frontend, "\n是，风险标签为：欺诈")
    ids = (*frontend.answers.head_ids, *middle, *verdict)
    response = frontend.answers.parse(ids, brief=False)
    assert response.choices == ids and len(response.spans) == len(ids)
    if response.label:
        assert text_in(frontend, response, Span.VERDICT) == "是，风险标签为：欺诈"


def test_label_logits_leave_out_the_intent_and_any_padding(frontend):
    lead = (1, 2, 3)
    candidates = frontend.answers.candidates(lead)
    logprobs = [[-9.0] * 3 + [-1.0] * (len(ids) - 3) + [-7.0] for ids in candidates]
    expected = [3.0 - len(ids) for ids in candidates]
    assert frontend.answers.label_logits(logprobs, lead) == expected


def test_categories_that_no_answer_could_state_are_refused(frontend, policy):
    with pytest.raises(PaspError, match="same name"):
        Answers([*policy.categories, Category("twin", "博彩")], frontend.vocabulary, 64)
    with pytest.raises(PaspError, match="no room"):
        Answers([*policy.categories, Category("long", "鑫" * 30)], frontend.vocabulary, 64)
    with pytest.raises(PaspError, match="no category"):
        frontend.answers.compose("", "unknown", brief=True)
