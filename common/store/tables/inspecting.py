"""What people ask of the loop, and say of its attacks."""

import sqlalchemy as sa

from common.store.tables.columns import created_at, identity, metadata, required
from common.store.tables.work import attempts

# Texts typed on the Try page. `label` is the violation as which one was attacked.
tries = sa.Table(
    "tries",
    metadata,
    identity(),
    required("owner", sa.Text),
    required("text", sa.Text),
    required("context", sa.Text),
    sa.Column("label", sa.Text),
    created_at(),
)

# One for each version tried. Its jobs belong to an evaluation outside any run, so the loop neither
# counts them nor drops them, and they have arms of their own.
try_sides = sa.Table(
    "try_sides",
    metadata,
    sa.Column(
        "evaluation_id", sa.ForeignKey("evaluations.id", ondelete="CASCADE"), primary_key=True
    ),
    required("try_id", sa.ForeignKey("tries.id", ondelete="CASCADE")),
    sa.Column("reading", sa.LargeBinary),
    sa.Column("attempts", sa.LargeBinary),
)

# A reviewer's word on a judged rewrite. It holds no text, outlives its attempt, and goes with its
# source.
judge_marks = sa.Table(
    "judge_marks",
    metadata,
    sa.Column("episode_id", sa.BigInteger, primary_key=True),
    sa.Column("number", sa.SmallInteger, primary_key=True),
    required("source_id", sa.ForeignKey("examples.id", ondelete="CASCADE"), index=True),
    required("judge", sa.Text),
    required("accepted", sa.Boolean),
    required("judged_rightly", sa.Boolean),
    required("reviewer", sa.Text),
    created_at(),
)

# Both columns only grow, so the loop's writes touch the last few pages of it.
sa.Index("attempts_by_version", attempts.c.version_id, attempts.c.episode_id)
