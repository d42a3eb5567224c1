"""What is kept of live traffic: texts for review, and how a candidate's verdicts differ."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from common.store.tables.columns import created_at, identity, metadata, required

# One row for each distinct text. `verdict` and `candidate` quote it too, in their evidence.
reviews = sa.Table(
    "reviews",
    metadata,
    identity(),
    required("digest", sa.LargeBinary, unique=True),
    required("text", sa.Text),
    required("context", sa.Text),
    required("verdict", JSONB),
    # The verdict of a version in shadow, if it differs.
    sa.Column("candidate", JSONB(none_as_null=True)),
    # From 0 to 1: how little the models could tell.
    required("doubt", sa.Float),
    required("seen", sa.BigInteger),
    required("skipped_by", ARRAY(sa.Text), server_default="{}"),
    # Who holds the claim, or gave the answer.
    sa.Column("reviewer", sa.Text),
    sa.Column("claimed_until", sa.DateTime(timezone=True)),
    sa.Column("answer", sa.Text),
    sa.Column("answered_at", sa.DateTime(timezone=True)),
    # The fix that the answer became. No foreign key, so that either may be erased alone.
    sa.Column("fix_id", sa.BigInteger),
    created_at(),
    sa.Index("reviews_by_reviewer", "reviewer", postgresql_where=sa.text("reviewer IS NOT NULL")),
)

# The newest row is the comparison under way, unless it has stopped.
shadows = sa.Table(
    "shadows",
    metadata,
    identity(),
    required("version_id", sa.ForeignKey("versions.id", ondelete="CASCADE")),
    # Sampled texts that were not compared, because a replica was busy or the candidate failed.
    required("shed", sa.BigInteger, server_default="0"),
    # Why a replica last could not run the candidate.
    required("fault", sa.Text, server_default=""),
    sa.Column("stopped_at", sa.DateTime(timezone=True)),
    created_at(),
)

# How many texts got each pair of verdicts, over all replicas.
shadow_counts = sa.Table(
    "shadow_counts",
    metadata,
    sa.Column("shadow_id", sa.ForeignKey("shadows.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("served_model", sa.Text, primary_key=True),
    sa.Column("served_action", sa.Text, primary_key=True),
    sa.Column("served_label", sa.Text, primary_key=True),
    sa.Column("action", sa.Text, primary_key=True),
    sa.Column("label", sa.Text, primary_key=True),
    required("texts", sa.BigInteger),
)
