import random
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.domain.example import Example, Role
from common.readers import roles
from common.readers.roles import Entry, Exclusion, plan_roles

CHARACTERS = [chr(code) for code in range(0x4E30, 0x5200)]


def text(seed, length=30):
    return "".join(random.Random(seed).choices(CHARACTERS, k=length))


def entry(words, label="benign", origin="train", role=None):
    return Entry(Example(words, label), origin, role)


def rows(count, label="benign", origin="train", start=0):
    return [entry(text(f"{label}{origin}{n}"), label, origin) for n in range(start, start + count)]


def stored(entries):
    planned = plan_roles(entries).roles
    return [replace(row, role=role) for row, role in zip(entries, planned, strict=True)]


def split(entries, label="benign"):
    counts = Counter(row.role for row in entries if row.example.label == label)
    return [counts[role] for role in (Role.TRAIN, Role.CALIBRATION, Role.GATE, Role.TEST)]


def test_each_label_is_split_and_a_small_one_gives_a_larger_share():
    planned = stored(rows(1000) + rows(100, "rare") + rows(1, "single"))
    assert split(planned) == [780, 60, 60, 100]
    assert split(planned, "rare") == [60, 15, 15, 10]
    assert split(planned, "single") == [1, 0, 0, 0]


def test_reserved_rows_are_capped(monkeypatch):
    monkeypatch.setattr(roles, "MAX_RESERVED_ROWS", 5)
    assert split(stored(rows(100))) == [85, 5, 5, 5]


def test_eval_rows_replace_the_reserved_test_rows():
    planned = stored(rows(100) + rows(7, origin="eval"))
    assert split(planned[:100]) == [70, 15, 15, 0]
    assert split(planned[100:]) == [0, 0, 0, 7]


def test_starter_rows_have_their_own_split():
    assert split(stored(rows(100, origin="starter"))) == [70, 10, 8, 12]


def test_the_order_of_a_file_does_not_matter():
    entries = rows(200)
    assert stored(entries) == stored(entries[::-1])[::-1]


def test_rows_that_trickle_in_fill_the_same_shares_and_keep_their_roles():
    planned = []
    for start in range(0, 100, 5):
        before, planned = planned, stored(planned + rows(5, start=start))
        assert planned[:start] == before
    assert split(planned) == [60, 15, 15, 10]


def test_a_new_row_joins_its_cluster():
    first = stored(rows(100))
    planned = stored(first + [entry(row.example.text + "啊") for row in first])
    assert [row.role for row in planned[100:]] == [row.role for row in first]


def test_a_row_that_bridges_two_clusters_excludes_the_held_out_one():
    long = text(0, 100)
    ends = [entry(long[:70], role=Role.TRAIN), entry(long[30:], role=Role.GATE)]
    assert plan_roles(ends).roles == [Role.TRAIN, Role.GATE]
    assert plan_roles([*ends, entry(long)]).roles == [Role.TRAIN, Role.EXCLUDED, Role.TRAIN]


def test_conflicting_labels_exclude_both_rows():
    plan = plan_roles([entry(text(0), role=Role.TRAIN), entry(text(0) + " ", "spam")])
    assert plan.exclusions == {0: Exclusion.CONFLICT, 1: Exclusion.CONFLICT}


@pytest.mark.parametrize("origins", [("train", "eval"), ("eval", "train")])
def test_an_eval_row_like_a_train_row_is_excluded_whichever_came_first(origins):
    first = stored([entry(text(0), origin=origins[0])])
    planned = stored([*first, entry(text(0) + "啊", origin=origins[1])])
    assert {row.origin: row.role for row in planned} == {"train": Role.TRAIN, "eval": Role.EXCLUDED}


@pytest.mark.parametrize("origin", ["train", "eval"])
def test_starter_rows_yield_to_a_users_rows_and_never_affect_them(origin):
    users = rows(60, origin=origin)
    starter = stored([entry(row.example.text, "spam", "starter") for row in users[:30]])
    planned = stored(starter + users)
    assert {row.role for row in planned[:30]} == {Role.EXCLUDED}
    assert planned[30:] == stored(users)


ARRIVALS = st.tuples(
    st.integers(0, 9), st.sampled_from(["", "啊"]), st.sampled_from("aaab"), st.booleans()
)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(ARRIVALS, min_size=1, max_size=15), max_size=4))
def test_no_history_of_imports_puts_one_text_in_two_roles(imports):
    planned = []
    for arrivals in imports:
        new = [
            entry(text(seed) + ending, label, "eval" if is_eval else "train")
            for seed, ending, label, is_eval in arrivals
        ]
        before, planned = planned, stored(planned + new)
        assert all(b.role in (a.role, Role.EXCLUDED) for a, b in zip(before, planned, strict=False))
        used = {}
        for row in planned:
            if row.role is not Role.EXCLUDED:
                assert used.setdefault(row.example.text[:30], row.role) is row.role
        assert stored(planned) == planned
