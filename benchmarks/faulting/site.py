"""The deployment under test, and what can be seen of its work from outside."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Engine

from benchmarks.faulting.caller import Caller
from benchmarks.faulting.disks import Disk
from benchmarks.replicas import Fleet
from common.config import Config

# A trained version for the learner, and a new search for the coordinator. The others must finish
# a new job, since one that was in hand would not show that they hear their queue.
_FIRST_WORK = """
SELECT split_part(task, '.', 1), min(at) FROM ledger_ends
  WHERE added > :since AND task NOT LIKE '%.poison' GROUP BY 1
UNION ALL SELECT 'learner', min(created_at) FROM versions WHERE created_at > :since AND groups > 0
UNION ALL SELECT 'coordinator', min(at) FROM ledger
  WHERE at > :since AND kind = 'attacker.search' AND items[1] LIKE '%/new'
"""


@dataclass
class Site:
    config: Config
    engine: Engine
    fleet: Fleet
    disk: Disk
    caller: Caller | None = None
    seen: Counter[str] = field(default_factory=Counter)

    def ask(self, query: str, **values: Any) -> list[Any]:
        with self.engine.begin() as db:
            result = db.execute(sa.text(query), values)
            return list(result.all()) if result.returns_rows else []

    def count(self, rows: str) -> int:
        return int(self.ask(f"SELECT count(*) FROM {rows}")[0][0])

    def first_work(self, since: datetime) -> dict[str, float]:
        """Seconds from `since` to each service's first piece of work, if it has done any."""
        found = self.ask(_FIRST_WORK, since=since)
        return {service: (at - since).total_seconds() for service, at in found if at}
