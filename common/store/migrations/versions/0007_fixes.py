"""Fixes, and the rounds in which they are trained."""

from datetime import datetime

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0007"
down_revision = "0006"


def _time(name: str) -> sa.Column[datetime]:
    return sa.Column(name, sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False)


def upgrade() -> None:
    op.create_table(
        "fix_rounds",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("lineage_id", sa.BigInteger, sa.ForeignKey("lineages.id"), nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("before_id", sa.BigInteger, nullable=False),
        sa.Column("first_head_id", sa.BigInteger, nullable=False),
        sa.Column("checked_id", sa.BigInteger),
        sa.Column("after_id", sa.BigInteger),
        _time("created_at"),
    )
    op.create_table(
        "fixes",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False, index=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("context", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False, index=True),
        sa.Column("repeats", sa.Integer, server_default="0", nullable=False),
        sa.Column("notes", ARRAY(sa.Text), server_default="{}", nullable=False),
        sa.Column("tries", sa.Integer, server_default="0", nullable=False),
        sa.Column(
            "source_id", sa.BigInteger, sa.ForeignKey("examples.id", ondelete="CASCADE"), index=True
        ),
        sa.Column("lineage_id", sa.BigInteger, sa.ForeignKey("lineages.id")),
        sa.Column("round_id", sa.BigInteger, sa.ForeignKey("fix_rounds.id", ondelete="SET NULL")),
        sa.Column("clean_version_id", sa.BigInteger),
        sa.Column("compared_to_id", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("before", JSONB),
        sa.Column("after", JSONB),
        _time("created_at"),
        _time("changed_at"),
    )
