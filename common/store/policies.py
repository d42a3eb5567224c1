"""The policy in force."""

from dataclasses import replace

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.lineage import Version
from common.domain.policy import Budgets, Policy
from common.readers.policy_file import default_policy
from common.store.audit import record_change
from common.store.database import lock
from common.store.runs import lineage_by_id
from common.store.tables import policies

_LOCK = "policy"


def current_policy(db: Connection) -> Policy | None:
    document = db.scalar(sa.select(policies.c.document).order_by(policies.c.id.desc()).limit(1))
    return None if document is None else msgspec.convert(document, Policy)


def policy_in_force(db: Connection) -> Policy:
    return current_policy(db) or default_policy()


def policy_for(db: Connection, version: Version) -> Policy:
    """The policy in force, unless it lacks a category that this version gives."""
    lineage, policy = lineage_by_id(db, version.lineage_id), current_policy(db)
    return policy if policy and set(lineage.labels) <= set(policy.labels) else lineage.policy


def set_policy(db: Connection, policy: Policy) -> None:
    if policy != current_policy(db):
        db.execute(sa.insert(policies).values(document=msgspec.to_builtins(policy)))


def change_policy(db: Connection, actor: str, policy: Policy) -> None:
    lock(db, _LOCK)
    old = policy_in_force(db)
    set_policy(db, policy)
    if policy != old:
        details = {"policy": policy.version, "replaced": old.version}
        if policy.budgets != old.budgets:
            for action in ("review", "block"):
                before, after = (getattr(one.budgets, action) for one in (old, policy))
                details[f"{action}_budget"] = f"{100 * before:g}% → {100 * after:g}%"
        record_change(db, actor, "policy.change", **details)


def change_budgets(db: Connection, actor: str, budgets: Budgets, seen: str) -> Policy | None:
    """None if the policy in force is no longer the version `seen`."""
    lock(db, _LOCK)
    if (old := policy_in_force(db)).version != seen:
        return None
    change_policy(db, actor, policy := replace(old, budgets=budgets))
    return policy
