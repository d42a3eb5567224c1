"""Runs jobs one after another in this process, with no queue and no database."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from common.jobs.tasks import Handlers, Job, Result
from common.store.arms import ArmCounts, with_credits


class Chain:
    """Stands in for the workers, and for the table of arms."""

    def __init__(self) -> None:
        self.arms: dict[str, ArmCounts] = defaultdict(dict)

    def results(self, handlers: Handlers, first: Iterable[Job]) -> Iterator[Result]:
        """Of these jobs and of all that follow from them."""
        jobs = deque(first)
        while jobs:
            job = jobs.popleft()
            result = handlers[job.task](job.payload)
            jobs += result.jobs
            if result.settled:
                scope = result.settled.search.arm_scope
                self.arms[scope] = with_credits(self.arms[scope], result.settled.credits)
            yield result
