"""The replicas at work, and each lineage's total of trained groups."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "replicas",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("slots", sa.Integer, nullable=False),
        sa.Column("busy", sa.Float, nullable=False),
        sa.Column("ready", sa.Boolean, server_default=sa.false(), nullable=False),
        sa.Column(
            "seen_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False
        ),
    )
    op.create_table(
        "lineage_totals",
        sa.Column("lineage_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("groups", sa.BigInteger, nullable=False),
    )
    op.execute("INSERT INTO lineage_totals SELECT lineage_id, sum(groups) FROM versions GROUP BY 1")
