"""Who changed what."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from common.store.tables.columns import created_at, identity, metadata, required

# `details` holds ids and settings, never a user's post.
audit_log = sa.Table(
    "audit_log",
    metadata,
    identity(),
    required("actor", sa.Text),
    required("action", sa.Text),
    required("details", JSONB),
    created_at(),
)
