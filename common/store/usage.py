"""Calls, tokens and cost of language models, by day, run, endpoint and outcome."""

from collections import Counter
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.lineage import Phase
from common.store.tables import chat_usage

TODAY = chat_usage.c.day == sa.cast(sa.func.timezone("UTC", sa.func.now()), sa.Date)

_ADD = sa.text(
    "INSERT INTO chat_usage AS old "
    "(day, run_id, role, endpoint, model, outcome, calls, input_tokens, output_tokens, cost) "
    "SELECT CAST(timezone('UTC', now()) AS date), coalesce(("
    "  SELECT id FROM runs WHERE id = (SELECT max(id) FROM runs) "
    f" AND phase NOT IN ('{Phase.DONE}', '{Phase.FAILED}')), 0), "
    ":role, :endpoint, :model, :outcome, :calls, :input_tokens, :output_tokens, :cost "
    "ON CONFLICT (day, run_id, role, endpoint, model, outcome) DO UPDATE SET "
    "calls = old.calls + excluded.calls, cost = old.cost + excluded.cost, "
    "input_tokens = old.input_tokens + excluded.input_tokens, "
    "output_tokens = old.output_tokens + excluded.output_tokens"
)
_SPENT = sa.select(
    sa.func.coalesce(sa.func.sum(chat_usage.c.input_tokens + chat_usage.c.output_tokens), 0),
    sa.func.coalesce(sa.func.sum(chat_usage.c.cost), 0),
).where(TODAY, chat_usage.c.role == sa.bindparam("role"))


def role_of(endpoint: str) -> str:
    return endpoint.partition(".")[0]


def add_usage(
    db: Connection,
    endpoint: str,
    outcome: str,
    *,
    model: str = "",
    calls: int = 1,
    input_tokens: int = 0,
    output_tokens: int = 0,
    cost: float = 0,
) -> None:
    """Counts toward the unfinished run, if there is one."""
    key = {"role": role_of(endpoint), "endpoint": endpoint, "model": model, "outcome": str(outcome)}
    tokens = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    db.execute(_ADD, {**key, **tokens, "calls": calls, "cost": cost})


def spent_today(db: Connection, role: str) -> tuple[int, float]:
    tokens, cost = db.execute(_SPENT, {"role": role}).one()
    return int(tokens), float(cost)


def of_run(run_id: int) -> sa.ColumnElement[bool]:
    return chat_usage.c.run_id == run_id


def usage_by_role(db: Connection, rows: sa.ColumnElement[bool]) -> dict[str, dict[str, Any]]:
    """`models` are the names that the replies gave, which may differ from the configured ones."""
    found = db.execute(sa.select(chat_usage).where(rows)).all()
    usage = {}
    for role in sorted({row.role for row in found}):
        own = [row for row in found if row.role == role]
        outcomes: Counter[str] = Counter()
        for row in own:
            outcomes[row.outcome] += row.calls
        usage[role] = {
            "models": sorted({row.model for row in own if row.model}),
            "input_tokens": sum(row.input_tokens for row in own),
            "output_tokens": sum(row.output_tokens for row in own),
            "cost": sum(row.cost for row in own),
            "outcomes": dict(outcomes.most_common()),
        }
    return usage
