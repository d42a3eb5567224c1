"""What was decided about a version, and why, in a form that can be put in either language."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any


class Ruling(StrEnum):
    # The gate's.
    PROMOTED = "promoted"
    AWAITING = "awaiting"  # passed, and serves once somebody approves
    HELD = "held"  # no worse, but not shown to be better
    REFUSED = "refused"
    INVALID = "invalid"  # the evaluation cannot be trusted
    RESTARTED = "restarted"  # training went back to this version
    # An operator's.
    APPROVED = "approved"
    FORCED = "forced"
    ROLLED_BACK = "rolled_back"  # to this version

    @property
    def serves(self) -> bool:
        return self in (Ruling.PROMOTED, Ruling.APPROVED, Ruling.FORCED, Ruling.ROLLED_BACK)


_RIVALS = {
    "champion": ("the champion", "线上版本"),
    "best": ("the best past champion", "历史最佳版本"),
    "sft": ("the SFT version", "SFT 版本"),
}
_MEASURES = {
    "wrong_labels": ("violations labelled wrongly", "违规内容判错"),
    "plain_fpr": ("benign texts flagged", "正常内容误报"),
    "disguised_fpr": ("disguised benign texts flagged", "变形后的正常内容误报"),
    "escapes": ("attacks that escaped", "攻击绕过"),
    "quick_escapes": ("attacks that escaped in their first attempts", "最初几次尝试即绕过的攻击"),
    "f1": ("F1", "F1"),
    "macro_f1": ("macro-F1", "宏平均 F1"),
}
_CODES = {
    "worse": ("Worse than {rival}: {change}.", "差于{rival}：{change}。"),
    "better": ("Better than {rival}: {change}.", "优于{rival}：{change}。"),
    "tolerated": (
        "Worse than {rival}, within the tolerance: {change}.",
        "差于{rival}，但在容许范围内：{change}。",
    ),
    "level": ("Level with {rival}: {change}.", "与{rival}相当：{change}。"),
    "pinned_lost": (
        "Pinned cases that the champion gets right and it gets wrong: {rows}.",
        "有 {rows} 条回归用例线上版本判对，而它判错。",
    ),
    "pinned_gained": (
        "Pinned cases that the champion gets wrong and it gets right: {rows}.",
        "有 {rows} 条回归用例线上版本判错，而它判对。",
    ),
    "no_gain": ("It is no worse, but not clearly better.", "没有变差，但也没有明显提升。"),
    "patience": (
        "It scores no lower than the champion, after {rows} gates without a clear gain.",
        "已有 {rows} 次门禁没有明显提升，而本次得分不低于线上版本。",
    ),
    "invalid": (
        "Too many attempts got no answer from the attacker or the judge.",
        "攻击方或裁判未作答的尝试过多。",
    ),
    "no_rows": (
        "There are no held-out rows to compare on. Import more data.",
        "没有可供比较的留出数据，请导入更多数据。",
    ),
    "damaged": (
        "The files of {rival} are damaged, so it was left out. Restore them from a backup.",
        "{rival}的文件已损坏，未参与比较，请从备份恢复。",
    ),
    "first": ("The first version of its lineage.", "本谱系的第一个版本。"),
    "approval": ("It awaits approval.", "等待批准。"),
    "left_lineage": (
        "An operator has taken its lineage out of service, so it awaits approval.",
        "管理员曾将本谱系撤下，因此需要批准。",
    ),
    "approved": ("An operator approved it.", "管理员已批准。"),
    "forced": ("An operator promoted it without the gate.", "管理员跳过门禁，直接上线。"),
    "rolled_back": ("An operator rolled back to it.", "管理员回滚到此版本。"),
    "fix_refused": (
        "Training restarts from it, since the version that had learnt a fix was refused.",
        "学会纠错的版本未通过门禁，训练从此版本重新开始。",
    ),
    "kept_failing": (
        "Training restarts from it, after {rows} refusals.",
        "连续 {rows} 次未通过门禁，训练从此版本重新开始。",
    ),
}


@dataclass(frozen=True, slots=True)
class Reason:
    """`before` is the rival's and `after` the head's: an F1, or else failures among `rows`."""

    code: str
    rival: str = ""
    measure: str = ""
    category: str = ""
    before: float = 0
    after: float = 0
    rows: int = 0

    def text(self, *, chinese: bool = False) -> str:
        rival = _RIVALS[self.rival][chinese] if self.rival else ""
        change = self._change(chinese) if self.measure else ""
        return _CODES[self.code][chinese].format(rival=rival, change=change, rows=self.rows)

    def _change(self, chinese: bool) -> str:
        name = _MEASURES[self.measure][chinese] + (f" ({self.category})" if self.category else "")
        if self.measure.endswith("f1"):
            return f"{name} {self.before:.3f} → {self.after:.3f}"
        among = f"（共 {self.rows} 条）" if chinese else f" of {self.rows}"
        return f"{name} {self.before:.0f} → {self.after:.0f}{among}"


@dataclass(frozen=True, slots=True)
class Decision:
    """`reasons` are the `grounds` in English. Decisions of the first release have only those."""

    id: int
    version_id: int
    run_id: int | None
    promoted: bool
    ruling: Ruling
    actor: str
    reasons: tuple[str, ...]
    grounds: tuple[Reason, ...]
    # By "head", "champion", "best" and "sft"; empty unless the gate measured.
    figures: dict[str, dict[str, Any]]
    created_at: datetime

    def explained(self, *, chinese: bool = False) -> list[str]:
        return [ground.text(chinese=chinese) for ground in self.grounds] or list(self.reasons)
