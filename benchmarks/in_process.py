"""The services' own functions, called one after another with no queue and no database."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from common.config import Config
from common.decision.moderator import Moderator
from common.domain.attempt import Episode
from common.domain.balance import BalancedDraw
from common.domain.example import Source
from common.domain.lineage import Method
from common.domain.policy import Policy
from common.domain.response import Group
from common.errors import PaspError
from common.jobs.chaining import Chain
from common.jobs.tasks import SEARCH, Goal, Job, Search
from common.models.lessons import teachable
from common.models.loading import load_model
from common.models.protocols import Trainable
from services.attacker.rules import RuleRewriter
from services.attacker.search import Attacker
from services.coordinator.feeding import training_search
from services.defender.work import DefenderWork, Loaded
from services.judge.rules import RuleJudge
from services.judge.work import JudgeWork
from services.learner.calibrating import calibrate
from services.learner.training import Training

# The version id under which the offline method attacks the model as it was at the start.
_SFT = -1


class InProcessLoop:
    """The defender is the learner's own model, so no version is saved, copied or loaded.

    `model` is the SFT version. Every row of `train` is played, so leave out those in doubt.
    """

    def __init__(
        self,
        config: Config,
        model: Trainable,
        policy: Policy,
        train: Sequence[Source],
        held_out: Sequence[Source],
    ) -> None:
        self.training = Training(model, config.learner)
        self._config, self._policy, self._held_out = config, policy, held_out
        self._draw = BalancedDraw(
            [(s.label, s) for s in train if not s.protected], config.seed, lambda s: s.dataset
        )
        self._chain = Chain()
        self._groups: deque[Group] = deque()
        self._ids = count()
        self._method, fitting = config.learner.method, partial(teachable, config.defender)
        if self._method is Method.BASE:
            raise PaspError("The base model is never trained. Choose another learner.method.")
        self._handlers = {
            **Attacker(RuleRewriter(), self._chain.arms.__getitem__, config.attacker).handlers,
            **JudgeWork(RuleJudge(), fitting).handlers,
            **DefenderWork(self._load, config.defender.group_size, fitting).handlers,
        }
        self.recalibrate()
        if self._method is Method.OFFLINE:
            with TemporaryDirectory() as folder:
                model.save(Path(folder))
                self._sft = self._calibrated(load_model(Path(folder), config.defender.vision), _SFT)

    def recalibrate(self) -> None:
        self.loaded = self._calibrated(self.training.model, 0)

    def run(self, first: Job) -> list[Episode]:
        """Runs a job and all that follow from it; gives the episodes as they ended."""
        episodes = {}
        for result in self._chain.results(self._handlers, [first]):
            self._groups += result.experience.groups if result.experience else ()
            if result.settled:
                episodes.update({e.id: e for e in result.settled.search.episodes})
        return list(episodes.values())

    def next_version(self, run_progress: float) -> dict[str, float]:
        """Plays and trains for one version's worth of groups; gives its metrics."""
        size = self.training.recipe.groups_per_step
        while not self.training.version_is_due:
            while len(self._groups) < size:
                self.run(self._search())
            batch = {next(self._ids): self._groups.popleft() for _ in range(size)}
            self.training.step(batch, run_progress)
        self.recalibrate()
        self._decay_arms()
        progress = self.training.take_progress(None)
        return progress.metrics | {"groups": progress.groups}

    def _search(self) -> Job:
        harmful, cover, plain = training_search(self._draw, list, self._config)
        episodes = tuple(Episode(next(self._ids), source) for source in harmful)
        search = Search(Goal.TRAIN, 0, episodes[0].id, episodes, cover=cover, plain=plain)
        target = _SFT if self._method is Method.OFFLINE else None
        held_out = self._config.attacker.held_out
        return SEARCH(replace(search, version_id=target, method=self._method, held_out=held_out))

    def _load(self, _lineage_id: int, version_id: int | None) -> Loaded:
        return self._sft if version_id == _SFT else self.loaded

    def _calibrated(self, model: Trainable, version_id: int) -> Loaded:
        calibration = calibrate(model, self._held_out, dict.fromkeys(model.labels, 1))
        return Loaded(version_id, 0, Moderator(model, calibration, self._policy, "in-process"))

    def _decay_arms(self) -> None:
        attacker = self._config.attacker
        for scope, arms in self._chain.arms.items():
            best = sorted(
                arms, key=lambda arm: (len(arm) > 1, -arms[arm][0] / (sum(arms[arm]) + 5))
            )
            kept = best[: sum(len(arm) == 1 for arm in arms) + attacker.max_combinations]
            decay = attacker.arm_decay
            self._chain.arms[scope] = {a: (arms[a][0] * decay, arms[a][1] * decay) for a in kept}
