"""The console's users and their sessions."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from common.store.tables.audit import audit_log
from common.store.tables.columns import created_at, identity, metadata, required

console_users = sa.Table(
    "console_users",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    required("role", sa.Text),
    required("password_hash", sa.Text),
    created_at(),
)

# Only a digest of the cookie is kept, so a copy of the database signs nobody in.
console_sessions = sa.Table(
    "console_sessions",
    metadata,
    sa.Column("digest", sa.LargeBinary, primary_key=True),
    required("user_name", sa.ForeignKey("console_users.name", ondelete="CASCADE")),
    required("expires_at", sa.DateTime(timezone=True)),
    # What the next page will say of the last change.
    sa.Column("notice", JSONB(none_as_null=True)),
)

# The name is a digest, since people type passwords into the wrong field.
sign_in_failures = sa.Table(
    "sign_in_failures",
    metadata,
    identity(),
    required("name_digest", sa.LargeBinary),
    required("address", sa.Text),
    created_at(),
)

sa.Index("audit_log_by_action", audit_log.c.action, audit_log.c.id)
