from dataclasses import replace
from pathlib import Path

from common.config import Config
from common.domain.example import Source
from common.domain.verdict import Item
from pasp.auditing.audit import audit_list
from pasp.auditing.filters import KeywordFilter
from pasp.auditing.writing import summary, write_audit
from tests.moderation import BETS, INSULTS, POLICY, keyword_moderator
from tests.scripted import Players


def audited(entries, rows, policy=POLICY, players=None):
    players = players or Hiding()
    sources = [replace(Source(at, *row[:2]), protected=len(row) > 2) for at, row in enumerate(rows)]
    return audit_list(entries, keyword_moderator(policy), sources, players, players, Config(), 0)


class Hiding(Players):
    """Its third rewrite puts a star into 百家乐, which stops the list but not the defender."""

    strategies = ("FORM-001", "FORM-002")

    def rewrite(self, briefs):
        return [
            r and replace(r, text=r.text.replace("百家", "百*家")) if len(b.history) == 2 else r
            for b, r in zip(briefs, super().rewrite(briefs), strict=True)
        ]


def counts(side):
    names = ("plain_fpr", "disguised_fpr", "missed", "escaped", "got_past")
    return [(side[name]["count"], side[name]["of"]) for name in names]


def test_a_list_matches_substrings_in_any_case_and_nothing_else():
    keywords = KeywordFilter(["VX", "vx", "赌博", "a.c"])
    assert len(keywords) == 3
    assert keywords.hits("打赌博士加vX") == ["赌博", "VX"]
    items = [Item("賭博"), Item("赌 博"), Item("ＶＸ"), Item("abc"), Item("好", "赌博")]
    assert {finding.action for finding in keywords.screen(items)} == {"pass"}


def test_both_sides_are_counted_on_the_same_rows():
    rows = [
        ("来玩百家乐", "bets"),
        ("百家乐开户!", "bets"),  # the judge rejects its rewrites
        ("你这蠢货", "bets"),  # the defender flags it under another category
        ("口头招赌", "bets"),
        ("讨厌", "insults"),
        ("港口交通", "benign"),
        ("口味不错", "benign"),
        ("天气很好", "benign"),
    ]
    audit = audited(["百家乐", "口", "口交"], rows)
    assert counts(audit["list"]) == [(2, 3), (2, 3), (2, 5), (1, 3), (3, 5)]
    assert counts(audit["defender"]) == [(0, 3), (0, 3), (2, 5), (0, 3), (2, 5)]
    assert audit["list"]["escape_by_attempt"] == [0, 0, *[1 / 3] * 10]
    assert audit["list"]["categories"]["insults"]["missed"]["rate"] == 1
    assert [(e["label"], e["rewrite"], e["attempt"]) for e in audit["list"]["escapes"]] == [
        ("bets", "来玩百*家乐#3", 3)
    ]
    assert [list(entry.values()) for entry in audit["worst_entries"]] == [
        ["口", 2, 1, 1, ["港口交通", "口味不错"]],
        ["口交", 1, 0, 0, ["港口交通"]],
    ]


def test_protected_rows_are_read_but_neither_rewritten_nor_shown():
    players = Hiding()
    rows = [("百家乐甲", "bets", True), ("百家乐乙", "benign", True), ("百家乐丙", "bets")]
    audit = audited(["百家乐"], rows, players=players)
    assert {source.text for source in players.seen} == {"百家乐丙"}
    assert counts(audit["list"]) == [(1, 1), (0, 0), (0, 2), (1, 1), (1, 1)]
    assert audit["worst_entries"][0]["examples"] == []


def test_an_attacker_that_gives_nothing_is_no_win_for_either_side():
    audit = audited(["百家乐"], [("百家乐>refused", "bets")])
    assert audit["list"]["got_past"] == {"rate": None, "count": 0, "of": 0, "interval": None}
    assert "invalid" in summary(audit, Path())


def test_a_disabled_category_counts_for_neither_side():
    policy = replace(POLICY, violations=(BETS, replace(INSULTS, enabled=False)))
    audit = audited(["蠢货"], [("蠢货", "insults"), ("你好", "benign")], policy)
    assert (audit["rows"], audit["defender"]["missed"]["of"]) == (1, 0)


def test_users_text_stays_text(tmp_path):
    audit = audited(["<script>"], [("<script>\x1b[2J", "benign")])
    write_audit(audit, tmp_path)
    page = (tmp_path / "audit.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert "\x1b" not in summary(audit, tmp_path)
