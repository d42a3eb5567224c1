"""What users give: the policy, word lists and labelled rows."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from common.store.tables.columns import created_at, flag, identity, metadata, required

# The newest row is the policy in force.
policies = sa.Table("policies", metadata, identity(), required("document", JSONB), created_at())

list_entries = sa.Table(
    "list_entries",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("phrase", sa.Text, primary_key=True),
    sa.Column("label", sa.Text),
    created_at(),
)

examples = sa.Table(
    "examples",
    metadata,
    identity(),
    required("digest", sa.LargeBinary, unique=True),
    required("text", sa.Text),
    required("context", sa.Text),
    required("label", sa.Text),
    # The name of the file that it came from.
    required("dataset", sa.Text),
    # "starter", or the split that a user imported it as: "train" or "eval"; or "measured".
    required("origin", sa.Text),
    required("role", sa.Text),
    flag("protected"),
    sa.Column("intent", sa.Text),
    created_at(),
    # It took the place of a row with another label, whose date it keeps.
    flag("relabelled"),
    sa.Index(
        "examples_without_intent", "role", "origin", postgresql_where=sa.text("intent IS NULL")
    ),
)

# What finds a row's near-duplicates. One that is missing, or of another method, is made again.
signatures = sa.Table(
    "signatures",
    metadata,
    sa.Column(
        "digest",
        sa.LargeBinary,
        sa.ForeignKey(examples.c.digest, ondelete="CASCADE"),
        primary_key=True,
    ),
    required("method", sa.BigInteger),
    required("signature", sa.LargeBinary),
)

# Rows whose label is confidently contradicted. No foreign key, so an import never waits on it.
doubts = sa.Table(
    "doubts",
    metadata,
    sa.Column("source_id", sa.BigInteger, primary_key=True, autoincrement=False),
    required("predicted", sa.Text),
    required("confidence", sa.Float),
)

# The labels of all examples up to the greatest `last_source_id` have been checked.
label_checks = sa.Table(
    "label_checks",
    metadata,
    sa.Column("last_source_id", sa.BigInteger, primary_key=True, autoincrement=False),
    created_at(),
)
