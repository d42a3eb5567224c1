"""Each stored row's signature, so that an import need not read every text again."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    owner = sa.ForeignKey("examples.digest", ondelete="CASCADE")
    op.create_table(
        "signatures",
        sa.Column("digest", sa.LargeBinary, owner, primary_key=True),
        sa.Column("method", sa.BigInteger, nullable=False),
        sa.Column("signature", sa.LargeBinary, nullable=False),
    )
