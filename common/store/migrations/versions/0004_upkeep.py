"""What erasure needs, and vacuuming that keeps up with the busy tables on any server."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

# The share of dead rows that starts a vacuum. Postgres's own is 0.2.
_DEAD_SHARES = {"jobs": 0, "experience": 0, "arms": 0, "attempts": 0.02, "chat_answers": 0.02}


def upgrade() -> None:
    op.create_table(
        "forgotten",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column(
            "created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False
        ),
    )
    op.create_index("forgotten_by_time", "forgotten", ["created_at"])
    op.add_column(
        "examples", sa.Column("relabelled", sa.Boolean, server_default=sa.false(), nullable=False)
    )
    for table, share in _DEAD_SHARES.items():
        settings = {
            "autovacuum_vacuum_scale_factor": share,
            "autovacuum_vacuum_threshold": 200,
            "autovacuum_vacuum_cost_limit": 2000,
            # Giving the last pages back locks the table, and they are needed again at once.
            "vacuum_truncate": "false",
        }
        both = (f"{p}{name} = {value}" for name, value in settings.items() for p in ("", "toast."))
        op.execute(f"ALTER TABLE {table} SET ({', '.join(both)})")
