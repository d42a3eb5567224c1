"""Lineages, their versions, and the runs and evaluations that choose a champion."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from common.store.tables.columns import created_at, flag, identity, metadata, required

lineages = sa.Table(
    "lineages",
    metadata,
    identity(),
    required("defender", sa.Text),
    required("labels", ARRAY(sa.Text)),
    required("policy", JSONB),
    flag("demo"),
    flag("starter_rows"),
    required("method", sa.Text, server_default="self_play"),
    required("held_out", ARRAY(sa.Text), server_default="{}"),
    created_at(),
)

versions = sa.Table(
    "versions",
    metadata,
    identity(),
    required("lineage_id", sa.ForeignKey("lineages.id")),
    # 0 is the SFT version. Being unique, it stops a second learner from forking a lineage.
    required("generation", sa.Integer),
    required("folder", sa.Text),
    required("checksums", JSONB),
    required("groups", sa.Integer),
    required("metrics", JSONB),
    flag("pruned"),
    created_at(),
    sa.Column("restored_from", sa.ForeignKey("versions.id")),
    flag("pinned"),
    flag("rejected"),
    # At a gate, it scored higher than the best champion before it.
    flag("record"),
    sa.UniqueConstraint("lineage_id", "generation"),
)

# The newest promoted row names the champion.
decisions = sa.Table(
    "decisions",
    metadata,
    identity(),
    required("version_id", sa.ForeignKey("versions.id")),
    sa.Column("run_id", sa.ForeignKey("runs.id")),
    required("promoted", sa.Boolean),
    required("reasons", ARRAY(sa.Text)),
    created_at(),
    required("ruling", sa.Text, server_default="promoted"),
    required("actor", sa.Text, server_default="gate"),
    required("grounds", JSONB, server_default="[]"),
    required("figures", JSONB, server_default="{}"),
    sa.Index("decisions_by_version", "version_id"),
    sa.Index("promotions", "id", postgresql_where=sa.text("promoted")),
)

runs = sa.Table(
    "runs",
    metadata,
    identity(),
    required("lineage_id", sa.ForeignKey("lineages.id")),
    required("phase", sa.Text),
    required("minutes", sa.Float),
    flag("endless"),
    required("inputs", sa.Text),
    required("played_seconds", sa.Float, server_default="0"),
    required("ticked_at", sa.DateTime(timezone=True), server_default=sa.func.now()),
    required("settings", JSONB),
    required("note", sa.Text, server_default=""),
    required("variant", sa.Text, server_default=""),
    created_at(),
    flag("gate_asked"),
)

evaluations = sa.Table(
    "evaluations",
    metadata,
    identity(),
    # NULL for one that a command drives, outside any run.
    sa.Column("run_id", sa.ForeignKey("runs.id")),
    required("name", sa.Text),
    required("version_id", sa.ForeignKey("versions.id")),
    required("stage", sa.Text),
    required("judge", sa.Text, server_default=""),
    created_at(),
    sa.UniqueConstraint("run_id", "name", postgresql_nulls_not_distinct=True),
)

# The gate in progress, if any. Its row goes with its decision.
gates = sa.Table(
    "gates",
    metadata,
    sa.Column("run_id", sa.ForeignKey("runs.id"), primary_key=True, autoincrement=False),
    required("head_id", sa.BigInteger),
    # Version ids by "champion", "best" and "sft".
    required("rivals", JSONB),
    required("damaged", ARRAY(sa.Text), server_default="{}"),
    required("source_ids", ARRAY(sa.BigInteger)),
    required("pinned_ids", ARRAY(sa.BigInteger)),
    # The newest decision when it began. Any later one makes it void.
    required("last_decision_id", sa.BigInteger),
)

# How often each gate row has been tried, and when it will have its whole allowance back.
gate_uses = sa.Table(
    "gate_uses",
    metadata,
    sa.Column("source_id", sa.ForeignKey("examples.id", ondelete="CASCADE"), primary_key=True),
    required("uses", sa.Integer),
    required("rested_at", sa.DateTime(timezone=True)),
)

# Has one row while play is paused.
play_pause = sa.Table(
    "play_pause",
    metadata,
    sa.Column("paused", sa.Boolean, primary_key=True, server_default=sa.true()),
    required("actor", sa.Text),
    created_at(),
)
