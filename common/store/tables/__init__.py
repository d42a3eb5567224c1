"""The schema. Postgres holds all state; `migrations/` brings a database to this shape."""

from common.store.tables.accounts import console_sessions, console_users, sign_in_failures
from common.store.tables.audit import audit_log
from common.store.tables.columns import metadata
from common.store.tables.data import (
    doubts,
    examples,
    label_checks,
    list_entries,
    policies,
    signatures,
)
from common.store.tables.endpoints import chat_answers, chat_usage, endpoint_calls, endpoint_states
from common.store.tables.fixes import fix_rounds, fixes
from common.store.tables.inspecting import judge_marks, tries, try_sides
from common.store.tables.live import reviews, shadow_counts, shadows
from common.store.tables.releases import (
    decisions,
    evaluations,
    gate_uses,
    gates,
    lineages,
    play_pause,
    runs,
    versions,
)
from common.store.tables.upkeep import forgotten
from common.store.tables.watching import lineage_totals, replicas
from common.store.tables.work import arms, attempts, episode_ids, experience, jobs, leaders

__all__ = [
    "arms",
    "attempts",
    "audit_log",
    "chat_answers",
    "chat_usage",
    "console_sessions",
    "console_users",
    "decisions",
    "doubts",
    "endpoint_calls",
    "endpoint_states",
    "episode_ids",
    "evaluations",
    "examples",
    "experience",
    "fix_rounds",
    "fixes",
    "forgotten",
    "gate_uses",
    "gates",
    "jobs",
    "judge_marks",
    "label_checks",
    "leaders",
    "lineage_totals",
    "lineages",
    "list_entries",
    "metadata",
    "play_pause",
    "policies",
    "replicas",
    "reviews",
    "runs",
    "shadow_counts",
    "shadows",
    "sign_in_failures",
    "signatures",
    "tries",
    "try_sides",
    "versions",
]
