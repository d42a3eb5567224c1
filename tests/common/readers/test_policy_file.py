import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.domain.policy import Budgets, Category, Policy
from common.errors import PaspError
from common.readers.policy_file import (
    default_policy,
    dump_policy,
    load_policy,
    parse_policy,
    remember_policy,
    remembered_policy,
)

SPAM = "categories:\n  - id: spam\n"


def test_the_default_policy_knows_chinese_labels_but_guesses_no_numbers():
    policy = default_policy()
    names = ["不违规", "博彩", "低俗色情", "谩骂引战", "欺诈", "黑产广告"]
    assert tuple(map(policy.resolve, names)) == policy.labels
    assert policy.resolve("正常") == "benign"
    assert policy.resolve("0") is policy.resolve("1") is None
    assert policy.budgets == Budgets()


def test_values_are_read_as_typed():
    text = "categories:\n- {id: no, name: 010, aliases: [0, off, 1.0]}\n- {id: x, enabled: no}"
    first, second = parse_policy(text, "p").violations
    assert first == Category("no", "010", "", ("0", "off", "1.0"))
    assert not second.enabled


def test_categories_may_share_a_rule_through_an_alias():
    policy = parse_policy("categories:\n- {id: a, rule: &r 推广}\n- {id: b, rule: *r}", "p")
    assert [category.rule for category in policy.violations] == ["推广", "推广"]


def test_a_policy_typed_in_a_chinese_editor_loads(tmp_path):
    text = "budgets:\n\u3000review:\xa02%\n" + SPAM + "    aliases: 广告，垃圾\n    rule:\n"
    (tmp_path / "p.yaml").write_bytes(text.replace("\n", "\r\n").encode("gb18030"))
    policy = load_policy(tmp_path / "p.yaml")
    assert policy.violations == (Category("spam", "spam", "", ("广告", "垃圾")),)
    assert policy.budgets == Budgets(review=0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SPAM + "    alias: [x]", "entry 1 > alias: unknown key .*aliases"),
        (SPAM + "budget: {}", "budget: unknown key .*budgets"),
        (SPAM + "budgets: {pass: 0.1}", "unknown key .*review, block"),
        (SPAM + "  - {id: ads, aliases: [SPAM]}", "stands for both spam and ads"),
        (SPAM + "    name: 不违规", "stands for both benign and spam"),
        (SPAM + "  - id: spam", "two categories have the id"),
        (SPAM + "    id: ads", "line 3: the key 'id' is given twice"),
        (SPAM + "    enabled: perhaps", "enabled"),
        (SPAM + "    enabled: false", "no enabled violation"),
        (SPAM + "  - {id: benign, enabled: false}", "cannot be disabled"),
        (SPAM + "budgets: {review: 0.001, block: 0.01}", "above the review budget"),
        (SPAM + "budgets: {review: 5}", "review: .*less than 1"),
        (SPAM + "budgets: {review: nan}", "review"),
        ("categories:\n  - id: benign", "no enabled violation"),
        ("categories:\n  - id: a b", "may hold only"),
        ("categories:\n\t- id: a", "line 2"),
        ("categories: " + "[" * 5000, "nested"),
        ("categories: &a [*a]", "recursive"),
        (f"a: &a {'x' * 3000}\nb: [{'*a,' * 100}]", "line 2: with each .alias written out"),
        (SPAM + '    rule: "\\UFFFFFFFF"', "escape that is no character"),
        ("", "not a policy"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_policy_is_explained(text, message):
    with pytest.raises(PaspError, match=message):
        parse_policy(text, "p")


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["no", "0", "null", "~", "1e3", "a, b", "广告: #1"]),
    st.text(st.sampled_from("a中 \n:#-'\"\\😀"), max_size=200).map(str.strip),
)
def test_a_dumped_policy_loads_unchanged(word, rule):
    policy = Policy(word, (Category("x", word, rule, (word,)),), budgets=Budgets(0.5, 1e-05))
    assert parse_policy(dump_policy(policy), "p").version == policy.version


def test_the_remembered_policy_is_the_last_one_given():
    assert remembered_policy() is None
    remember_policy(parse_policy(SPAM, "p"))
    remember_policy(default_policy())
    assert remembered_policy() == default_policy()
