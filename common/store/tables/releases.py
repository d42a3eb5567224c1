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
