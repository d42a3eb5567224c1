"""The replicas that are at work, and totals that would be slow to add up."""

import sqlalchemy as sa

from common.store.tables.columns import flag, metadata, required

# Each process renews its own row, and deletes those that nobody renews.
replicas = sa.Table(
    "replicas",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    required("service", sa.Text),
    required("host", sa.Text),
    required("pid", sa.Integer),
    required("address", sa.Text),
    required("slots", sa.Integer),
    required("busy", sa.Float),
    flag("ready"),
    required("seen_at", sa.DateTime(timezone=True), server_default=sa.func.now()),
)

# The sum of `versions.groups`, added to in the transaction that publishes a version.
lineage_totals = sa.Table(
    "lineage_totals",
    metadata,
    sa.Column("lineage_id", sa.BigInteger, primary_key=True, autoincrement=False),
    required("groups", sa.BigInteger),
)
