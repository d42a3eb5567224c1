"""The loop's work in progress, and what its attacks leave behind."""

import sqlalchemy as sa

from common.store.tables.columns import created_at, flag, identity, metadata, required

# A finished job's row is deleted in the transaction that stores its results.
jobs = sa.Table(
    "jobs",
    metadata,
    identity(),
    required("task", sa.Text),
    required("payload", sa.LargeBinary),
    sa.Column("evaluation_id", sa.ForeignKey("evaluations.id")),
    required("claims", sa.Integer, server_default="0"),
    sa.Column("leased_until", sa.DateTime(timezone=True)),
    required("sent_at", sa.DateTime(timezone=True), server_default=sa.func.now()),
    flag("parked"),
    sa.Column("error", sa.Text),
    created_at(),
)

# One row for each service of which only one replica may work at a time.
leaders = sa.Table(
    "leaders",
    metadata,
    sa.Column("service", sa.Text, primary_key=True),
    required("holder", sa.Text),
    required("leased_until", sa.DateTime(timezone=True)),
)

episode_ids = sa.Sequence("episode_ids", metadata=metadata)

# No foreign keys on the two busy tables: each would cost a lookup for every row written.
attempts = sa.Table(
    "attempts",
    metadata,
    sa.Column("episode_id", sa.BigInteger, primary_key=True),
    sa.Column("number", sa.SmallInteger, primary_key=True),
    required("lineage_id", sa.BigInteger),
    sa.Column("evaluation_id", sa.BigInteger),
    required("source_id", sa.BigInteger),
    required("text", sa.Text),
    required("strategies", sa.Text),
    required("outcome", sa.Text),
    sa.Column("version_id", sa.BigInteger),
    sa.Column("label", sa.Text),
    sa.Column("action", sa.Text),
    sa.Column("intent", sa.Text),
    sa.Column("risk", sa.Float),
    sa.Column("readability", sa.Float),
    sa.Column("preservation", sa.Float),
    created_at(),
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
    required("wins", sa.Float),
    required("losses", sa.Float),
)

# A group's row is deleted in the transaction that publishes the version trained on it.
experience = sa.Table(
    "experience",
    metadata,
    identity(),
    required("lineage_id", sa.BigInteger),
    required("source_id", sa.BigInteger),
    required("payload", sa.LargeBinary),
)
