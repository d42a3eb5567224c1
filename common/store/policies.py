"""The policy in force."""

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.policy import Policy
from common.readers.policy_file import default_policy
from common.store.tables import policies


def current_policy(db: Connection) -> Policy | None:
    document = db.scalar(sa.select(policies.c.document).order_by(policies.c.id.desc()).limit(1))
    return None if document is None else msgspec.convert(document, Policy)


def policy_in_force(db: Connection) -> Policy:
    return current_policy(db) or default_policy()


def set_policy(db: Connection, policy: Policy) -> None:
    if policy != current_policy(db):
        db.execute(sa.insert(policies).values(document=msgspec.to_builtins(policy)))
