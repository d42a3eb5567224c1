"""Corrections that users give."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from common.store.tables.columns import created_at, identity, metadata, required

# One try at some fixes. Its row is deleted when it ends.
fix_rounds = sa.Table(
    "fix_rounds",
    metadata,
    identity(),
    required("lineage_id", sa.ForeignKey("lineages.id")),
    required("stage", sa.Text),
    # The champion and the head when it began.
    required("before_id", sa.BigInteger),
    required("first_head_id", sa.BigInteger),
    # The head that was last checked, and the champion that is measured at the end.
    sa.Column("checked_id", sa.BigInteger),
    sa.Column("after_id", sa.BigInteger),
    created_at(),
)

fixes = sa.Table(
    "fixes",
    metadata,
    identity(),
    # Of the text and the context, whatever their white space.
    required("digest", sa.LargeBinary, index=True),
    required("text", sa.Text),
    required("context", sa.Text),
    required("label", sa.Text),
    required("actor", sa.Text),
    required("channel", sa.Text),
    required("state", sa.Text, index=True),
    required("repeats", sa.Integer, server_default="0"),
    required("notes", ARRAY(sa.Text), server_default="{}"),
    required("tries", sa.Integer, server_default="0"),
    sa.Column("source_id", sa.ForeignKey("examples.id", ondelete="CASCADE"), index=True),
    sa.Column("lineage_id", sa.ForeignKey("lineages.id")),
    sa.Column("round_id", sa.ForeignKey("fix_rounds.id", ondelete="SET NULL")),
    sa.Column("clean_version_id", sa.BigInteger),
    # The held-out rows up to this one have been searched for copies of the post.
    required("compared_to_id", sa.BigInteger, server_default="0"),
    sa.Column("before", JSONB(none_as_null=True)),
    sa.Column("after", JSONB(none_as_null=True)),
    created_at(),
    required("changed_at", sa.DateTime(timezone=True), server_default=sa.func.now()),
)
