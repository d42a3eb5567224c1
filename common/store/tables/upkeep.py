"""What erasure must remember."""

import sqlalchemy as sa

from common.store.tables.columns import created_at, metadata

# The hash of each text that `pasp forget` erased, and when it last did so.
forgotten = sa.Table(
    "forgotten",
    metadata,
    sa.Column("digest", sa.LargeBinary, primary_key=True),
    created_at(),
    sa.Index("forgotten_by_time", "created_at"),
)
