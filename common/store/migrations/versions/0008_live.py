"""The review queue, and shadow comparisons."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0008"
down_revision = "0007"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "reviews",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False, unique=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("context", sa.Text, nullable=False),
        sa.Column("verdict", JSONB, nullable=False),
        sa.Column("candidate", JSONB),
        sa.Column("doubt", sa.Float, nullable=False),
        sa.Column("seen", sa.BigInteger, nullable=False),
        sa.Column("skipped_by", ARRAY(sa.Text), server_default="{}", nullable=False),
        sa.Column("reviewer", sa.Text),
        sa.Column("claimed_until", _TIME),
        sa.Column("answer", sa.Text),
        sa.Column("answered_at", _TIME),
        sa.Column("fix_id", sa.BigInteger),
        sa.Column("created_at", _TIME, server_default=sa.func.now(), nullable=False),
    )
    op.create_index(
        "reviews_by_reviewer",
        "reviews",
        ["reviewer"],
        postgresql_where=sa.text("reviewer IS NOT NULL"),
    )
    op.create_table(
        "shadows",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column(
            "version_id",
            sa.BigInteger,
            sa.ForeignKey("versions.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("shed", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("fault", sa.Text, server_default="", nullable=False),
        sa.Column("stopped_at", _TIME),
        sa.Column("created_at", _TIME, server_default=sa.func.now(), nullable=False),
    )
    op.create_table(
        "shadow_counts",
        sa.Column(
            "shadow_id",
            sa.BigInteger,
            sa.ForeignKey("shadows.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("served_model", sa.Text, primary_key=True),
        sa.Column("served_action", sa.Text, primary_key=True),
        sa.Column("served_label", sa.Text, primary_key=True),
        sa.Column("action", sa.Text, primary_key=True),
        sa.Column("label", sa.Text, primary_key=True),
        sa.Column("texts", sa.BigInteger, nullable=False),
    )
