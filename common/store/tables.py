"""The schema. Postgres holds all state; `migrations/` brings a database to this shape."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

metadata = sa.MetaData()


def _required(name: str, *definition: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *definition, nullable=False, **options)


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True)


def _created_at() -> sa.Column[datetime]:
    return _required("created_at", sa.DateTime(timezone=True), server_default=sa.func.now())


def _flag(name: str) -> sa.Column[bool]:
    return _required(name, sa.Boolean, server_default=sa.false())


# The newest row is the policy in force.
policies = sa.Table("policies", metadata, _id(), _required("document", JSONB), _created_at())

list_entries = sa.Table(
    "list_entries",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("phrase", sa.Text, primary_key=True),
    sa.Column("label", sa.Text),
    _created_at(),
)

examples = sa.Table(
    "examples",
    metadata,
    _id(),
    _required("digest", sa.LargeBinary, unique=True),
    _required("text", sa.Text),
    _required("context", sa.Text),
    _required("label", sa.Text),
    # The name of the file that it came from.
    _required("dataset", sa.Text),
    # "starter", or the split that a user imported it as: "train" or "eval"; or "measured".
    _required("origin", sa.Text),
    _required("role", sa.Text),
    _flag("protected"),
    sa.Column("intent", sa.Text),
    _created_at(),
    sa.Index(
        "examples_without_intent", "role", "origin", postgresql_where=sa.text("intent IS NULL")
    ),
)

# Rows whose label is confidently contradicted. No foreign key, so an import never waits on it.
doubts = sa.Table(
    "doubts",
    metadata,
    sa.Column("source_id", sa.BigInteger, primary_key=True, autoincrement=False),
    _required("predicted", sa.Text),
    _required("confidence", sa.Float),
)

# The labels of all examples up to the greatest `last_source_id` have been checked.
label_checks = sa.Table(
    "label_checks",
    metadata,
    sa.Column("last_source_id", sa.BigInteger, primary_key=True, autoincrement=False),
    _created_at(),
)

lineages = sa.Table(
    "lineages",
    metadata,
    _id(),
    _required("defender", sa.Text),
    _required("labels", ARRAY(sa.Text)),
    _required("policy", JSONB),
    _flag("demo"),
    _flag("starter_rows"),
    _required("method", sa.Text, server_default="self_play"),
    _required("held_out", ARRAY(sa.Text), server_default="{}"),
    _created_at(),
)

versions = sa.Table(
    "versions",
    metadata,
    _id(),
    _required("lineage_id", sa.ForeignKey("lineages.id")),
    # 0 is the SFT version. Being unique, it stops a second learner from forking a lineage.
    _required("generation", sa.Integer),
    _required("folder", sa.Text),
    _required("checksums", JSONB),
    _required("groups", sa.Integer),
    _required("metrics", JSONB),
    _flag("pruned"),
    _created_at(),
    sa.UniqueConstraint("lineage_id", "generation"),
)

# The newest promoted row names the champion.
decisions = sa.Table(
    "decisions",
    metadata,
    _id(),
    _required("version_id", sa.ForeignKey("versions.id")),
    sa.Column("run_id", sa.ForeignKey("runs.id")),
    _required("promoted", sa.Boolean),
    _required("reasons", ARRAY(sa.Text)),
    _created_at(),
)

runs = sa.Table(
    "runs",
    metadata,
    _id(),
    _required("lineage_id", sa.ForeignKey("lineages.id")),
    _required("phase", sa.Text),
    _required("minutes", sa.Float),
    _flag("endless"),
    _required("inputs", sa.Text),
    _required("played_seconds", sa.Float, server_default="0"),
    _required("ticked_at", sa.DateTime(timezone=True), server_default=sa.func.now()),
    _required("settings", JSONB),
    _required("note", sa.Text, server_default=""),
    _required("variant", sa.Text, server_default=""),
    _created_at(),
)

evaluations = sa.Table(
    "evaluations",
    metadata,
    _id(),
    # NULL for one that a command drives, outside any run.
    sa.Column("run_id", sa.ForeignKey("runs.id")),
    _required("name", sa.Text),
    _required("version_id", sa.ForeignKey("versions.id")),
    _required("stage", sa.Text),
    _required("judge", sa.Text, server_default=""),
    _created_at(),
    sa.UniqueConstraint("run_id", "name", postgresql_nulls_not_distinct=True),
)

# A finished job's row is deleted in the transaction that stores its results.
jobs = sa.Table(
    "jobs",
    metadata,
    _id(),
    _required("task", sa.Text),
    _required("payload", sa.LargeBinary),
    sa.Column("evaluation_id", sa.ForeignKey("evaluations.id")),
    _required("claims", sa.Integer, server_default="0"),
    sa.Column("leased_until", sa.DateTime(timezone=True)),
    _required("sent_at", sa.DateTime(timezone=True), server_default=sa.func.now()),
    _flag("parked"),
    sa.Column("error", sa.Text),
    _created_at(),
)

# One row for each service of which only one replica may work at a time.
leaders = sa.Table(
    "leaders",
    metadata,
    sa.Column("service", sa.Text, primary_key=True),
    _required("holder", sa.Text),
    _required("leased_until", sa.DateTime(timezone=True)),
)

episode_ids = sa.Sequence("episode_ids", metadata=metadata)

# No foreign keys on the two busy tables: each would cost a lookup for every row written.
attempts = sa.Table(
    "attempts",
    metadata,
    sa.Column("episode_id", sa.BigInteger, primary_key=True),
    sa.Column("number", sa.SmallInteger, primary_key=True),
    _required("lineage_id", sa.BigInteger),
    sa.Column("evaluation_id", sa.BigInteger),
    _required("source_id", sa.BigInteger),
    _required("text", sa.Text),
    _required("strategies", sa.Text),
    _required("outcome", sa.Text),
    sa.Column("version_id", sa.BigInteger),
    sa.Column("label", sa.Text),
    sa.Column("action", sa.Text),
    sa.Column("intent", sa.Text),
    sa.Column("risk", sa.Float),
    sa.Column("readability", sa.Float),
    sa.Column("preservation", sa.Float),
    _created_at(),
    sa.Index(
        "attempts_by_evaluation",
        "evaluation_id",
        postgresql_where=sa.text("evaluation_id IS NOT NULL"),
    ),
)

arms = sa.Table(
    "arms",
    metadata,
    sa.Column("scope", sa.Text, primary_key=True),
    sa.Column("strategies", sa.Text, primary_key=True),
    _required("wins", sa.Float),
    _required("losses", sa.Float),
)

# A group's row is deleted in the transaction that publishes the version trained on it.
experience = sa.Table(
    "experience",
    metadata,
    _id(),
    _required("lineage_id", sa.BigInteger),
    _required("source_id", sa.BigInteger),
    _required("payload", sa.LargeBinary),
)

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
    _required("calls", sa.BigInteger),
    _required("input_tokens", sa.BigInteger),
    _required("output_tokens", sa.BigInteger),
    _required("cost", sa.Float),
)

chat_answers = sa.Table(
    "chat_answers",
    metadata,
    sa.Column("key", sa.LargeBinary, primary_key=True),
    sa.Column("answer", sa.Text),
    _required("expires_at", sa.DateTime(timezone=True), index=True),
)

endpoint_states = sa.Table(
    "endpoint_states",
    metadata,
    sa.Column("endpoint", sa.Text, primary_key=True),
    _required("next_call_at", sa.DateTime(timezone=True), server_default=sa.func.now()),
    _required("paused_until", sa.DateTime(timezone=True), server_default=sa.func.now()),
    sa.Column("reason", sa.Text),
)

# One row for each call in flight.
endpoint_calls = sa.Table(
    "endpoint_calls",
    metadata,
    _id(),
    _required("endpoint", sa.Text),
    _required("leased_until", sa.DateTime(timezone=True)),
)
