"""How much work to offer, so that a replica which joins finds some."""

import math
from collections import Counter

from sqlalchemy import Connection

from common.chat.settings import RoleSettings
from common.config import Config
from common.store.replicas import present_replicas

# No search starts while this many versions' worth of groups are unpublished.
MAX_BACKLOG = 1.5


def searches_on_offer(db: Connection, config: Config) -> int:
    """`searches_in_flight` for each replica of the service that has most, and can use them."""
    present = Counter(replica.service for replica in present_replicas(db))
    useful = (
        _useful(present["attacker"], config.attacker),
        _useful(present["judge"], config.judge),
        present["defender"],
    )
    return config.coordinator.searches_in_flight * max(1, *useful)


def _useful(replicas: int, role: RoleSettings) -> int:
    """Once an endpoint's calls are all in flight, more work would only wait and grow stale."""
    filling = (math.ceil(e.concurrency / e.calls_per_replica) for e in role.by_name.values())
    return min(replicas, max(filling, default=replicas))
