"""The policy in force."""

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.policy import Policy
from common.store.tables import policies


def current_policy(db: Connection) -> Policy | None:
    document = db.scalar(sa.select(policies.c.document).order_by(policies.c.id.desc()).limit(1))
    return None if document is None else msgspec.convert(document, Policy)


def set_policy(db: Connection, policy: Policy) -> None:
    if policy != current_policy(db):
        db.execute(sa.insert(policies).values(document=msgspec.to_builtins(policy)))
