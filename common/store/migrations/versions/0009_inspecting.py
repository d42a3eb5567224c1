"""Texts typed on the Try page, marks on the judge, and attempts by version."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def _created_at() -> sa.Column:
    return sa.Column(
        "created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False
    )


def _owned_by(column: str) -> sa.ForeignKey:
    return sa.ForeignKey(column, ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "tries",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("context", sa.Text, nullable=False),
        sa.Column("label", sa.Text),
        _created_at(),
    )
    op.create_table(
        "try_sides",
        sa.Column("evaluation_id", sa.BigInteger, _owned_by("evaluations.id"), primary_key=True),
        sa.Column("try_id", sa.BigInteger, _owned_by("tries.id"), nullable=False),
        sa.Column("reading", sa.LargeBinary),
        sa.Column("attempts", sa.LargeBinary),
    )
    op.create_table(
        "judge_marks",
        sa.Column("episode_id", sa.BigInteger, primary_key=True),
        sa.Column("number", sa.SmallInteger, primary_key=True),
        sa.Column("source_id", sa.BigInteger, _owned_by("examples.id"), nullable=False, index=True),
        sa.Column("judge", sa.Text, nullable=False),
        sa.Column("accepted", sa.Boolean, nullable=False),
        sa.Column("judged_rightly", sa.Boolean, nullable=False),
        sa.Column("reviewer", sa.Text, nullable=False),
        _created_at(),
    )
    op.create_index("attempts_by_version", "attempts", ["version_id", "episode_id"])
