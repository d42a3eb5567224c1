"""The use and the limits of language-model endpoints."""

import sqlalchemy as sa

from common.store.tables.columns import identity, metadata, required

# `run_id` is 0 outside a run; `model` is as the reply named it.
chat_usage = sa.Table(
    "chat_usage",
    metadata,
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("run_id", sa.BigInteger, primary_key=True),
    sa.Column("role", sa.Text, primary_key=True),
    sa.Column("endpoint", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("outcome", sa.Text, primary_key=True),
    required("calls", sa.BigInteger),
    required("input_tokens", sa.BigInteger),
    required("output_tokens", sa.BigInteger),
    required("cost", sa.Float),
)

chat_answers = sa.Table(
    "chat_answers",
    metadata,
    sa.Column("key", sa.LargeBinary, primary_key=True),
    sa.Column("answer", sa.Text),
    required("expires_at", sa.DateTime(timezone=True), index=True),
)

endpoint_states = sa.Table(
    "endpoint_states",
    metadata,
    sa.Column("endpoint", sa.Text, primary_key=True),
    required("next_call_at", sa.DateTime(timezone=True), server_default=sa.func.now()),
    required("paused_until", sa.DateTime(timezone=True), server_default=sa.func.now()),
    sa.Column("reason", sa.Text),
)

# One row for each call in flight.
endpoint_calls = sa.Table(
    "endpoint_calls",
    metadata,
    identity(),
    required("endpoint", sa.Text),
    required("leased_until", sa.DateTime(timezone=True)),
)
