"""Gated releases: rulings with their figures, rollbacks, pins, the gate's rows and the pause."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "versions", sa.Column("restored_from", sa.BigInteger, sa.ForeignKey("versions.id"))
    )
    for table, name in (
        ("versions", "pinned"),
        ("versions", "rejected"),
        ("versions", "record"),
        ("runs", "gate_asked"),
    ):
        op.add_column(table, sa.Column(name, sa.Boolean, server_default=sa.false(), nullable=False))
    for name, kind, default in (
        ("ruling", sa.Text, "promoted"),
        ("actor", sa.Text, "gate"),
        ("grounds", JSONB, "[]"),
        ("figures", JSONB, "{}"),
    ):
        op.add_column("decisions", sa.Column(name, kind, server_default=default, nullable=False))
    op.execute("UPDATE decisions SET ruling = 'refused' WHERE NOT promoted")
    op.create_index("decisions_by_version", "decisions", ["version_id"])
    op.create_index("promotions", "decisions", ["id"], postgresql_where=sa.text("promoted"))
    op.create_table(
        "gates",
        sa.Column(
            "run_id", sa.BigInteger, sa.ForeignKey("runs.id"), primary_key=True, autoincrement=False
        ),
        sa.Column("head_id", sa.BigInteger, nullable=False),
        sa.Column("rivals", JSONB, nullable=False),
        sa.Column("damaged", ARRAY(sa.Text), server_default="{}", nullable=False),
        sa.Column("source_ids", ARRAY(sa.BigInteger), nullable=False),
        sa.Column("pinned_ids", ARRAY(sa.BigInteger), nullable=False),
        sa.Column("last_decision_id", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "gate_uses",
        sa.Column(
            "source_id",
            sa.BigInteger,
            sa.ForeignKey("examples.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("uses", sa.Integer, nullable=False),
        sa.Column("rested_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "play_pause",
        sa.Column("paused", sa.Boolean, primary_key=True, server_default=sa.true()),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column(
            "created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False
        ),
    )
