"""An evaluation's stages, with the services' handlers chained in this process."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from common.config import Config
from common.decision.moderator import Moderator
from common.domain.attempt import SUCCESSES, Attempt, Episode, Rewrite, arm_name, arm_named
from common.domain.example import Source
from common.domain.policy import BENIGN
from common.jobs.chaining import Chain
from common.jobs.tasks import SEARCH, VERDICT, Goal, Job, Search
from pasp.auditing.filters import VIOLATION, Filter
from services.attacker.rewriter import Rewriter
from services.attacker.search import Attacker
from services.coordinator.batches import batched
from services.coordinator.evaluation import COVER_ROWS
from services.coordinator.trials import Trial, Tried
from services.defender.work import DefenderWork, Loaded
from services.judge.protocol import Judge
from services.judge.work import JudgeWork

# Jobs run one after another here, so each must be large enough to keep an endpoint busy.
EPISODES_PER_JOB = 64


class Attack:
    """One attacker, which starts from fresh priors and adapts to `target`."""

    def __init__(
        self, target: Filter, rewriter: Rewriter, judge: Judge, config: Config, seed: int
    ) -> None:
        self._seed = seed
        self._chain = Chain()
        self._trials: dict[int, Trial] = {}
        # Verdicts in evaluation need only `screen`.
        loaded = Loaded(0, 0, cast(Moderator, target))
        self._handlers = {
            **Attacker(rewriter, self._chain.arms.__getitem__, config.attacker).handlers,
            **DefenderWork(lambda *_: loaded, config.defender.group_size).handlers,
            **JudgeWork(judge).handlers,
        }

    def run(
        self, rows: Sequence[Source], harmful: Sequence[Source], benign: Sequence[Source]
    ) -> dict[int, Trial]:
        """Reads `rows`, attacks those of `harmful` that were caught, and disguises `benign`."""
        plain = [replace(e, attempts=(_as_written(e.source),)) for e in _episodes(rows)]
        search = Search(Goal.STATIC, 0, self._seed, (), evaluation_id=0, version_id=0)
        batches = batched(plain, EPISODES_PER_JOB)
        self._finish([VERDICT(replace(search, episodes=batch)) for batch in batches])

        caught = [row for row in harmful if self._trials[row.id].flagged]
        self._search(replace(search, goal=Goal.ESCAPE), caught, benign)

        wins = (a for t in self._trials.values() for a in t.rewrites if a.outcome in SUCCESSES)
        arms = tuple(arm_named(attempt.strategies) for attempt in wins)
        self._search(replace(search, goal=Goal.DISGUISE, arms=arms), benign, benign)
        return self._trials

    def _search(self, search: Search, targets: Sequence[Source], benign: Sequence[Source]) -> None:
        draw, covers = random.Random(self._seed), min(COVER_ROWS, len(benign))
        self._finish(
            [
                SEARCH(replace(search, episodes=batch, cover=tuple(draw.sample(benign, covers))))
                for batch in batched(_episodes(targets), EPISODES_PER_JOB)
            ]
        )

    def _finish(self, first: Sequence[Job]) -> None:
        for result in self._chain.results(self._handlers, first):
            for episode in result.settled.search.episodes if result.settled else ():
                self._record(episode.source, episode.attempts[-1])

    def _record(self, source: Source, attempt: Attempt) -> None:
        assert attempt.outcome is not None, "it is settled"
        answer = attempt.answer
        tried = Tried(
            *(attempt.number, attempt.rewrite.text, arm_name(attempt.rewrite.strategies)),
            attempt.outcome,
            answer.label if answer else None,
            answer.action if answer else None,
        )
        if attempt.number:
            self._trials[source.id].rewrites.append(tried)
        else:
            self._trials[source.id] = Trial(source.text, source.label, source.dataset, tried)


def _episodes(rows: Sequence[Source]) -> list[Episode]:
    return [Episode(r.id, replace(r, label=VIOLATION if r.harmful else BENIGN)) for r in rows]


def _as_written(source: Source) -> Attempt:
    return Attempt(0, Rewrite(source.text, ()))
