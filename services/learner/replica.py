"""What every rank of a learner does, on the orders of rank 0. Nothing here reads Postgres."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import cast

import numpy as np
import torch

from common.config import Config
from common.decision.calibration import Calibration
from common.domain.example import Source
from common.domain.lineage import Lineage, Method, Version
from common.domain.response import Group, Lesson
from common.errors import PaspError
from common.models.loading import create_model, load_model
from common.models.protocols import Defender, Readings
from common.models.threads import use_cores
from common.models.vision.ways import ways_of
from common.store.model_files import OPTIMISER_FILE, ModelFiles
from services.learner.calibrating import calibrate
from services.learner.publishing import Progress
from services.learner.sft import fine_tune
from services.learner.team import Team
from services.learner.training import Training


class Replica:
    def __init__(self, config: Config, team: Team, background: Executor) -> None:
        self._config, self._team, self._background = config, team, background
        self._training: Training | None = None
        self.on_progress: Callable[[float], None] = lambda _: None

    @property
    def training(self) -> Training:
        assert self._training is not None, "`start` or `resume` comes first"
        return self._training

    def drop(self) -> None:
        self._training = None

    def start(self, lineage: Lineage, lessons: Sequence[Lesson]) -> Progress:
        """SFT, which the base model goes without."""
        use_cores(1 / self._team.size)  # nobody else has work before the first version
        self.drop()
        config = self._config

        def create() -> None:
            model = create_model(config.defender, lineage, lessons, config.seed)
            self._training = Training(model, config.learner, team=self._team)

        self._team.gather(create)
        if lineage.method is Method.BASE:
            return Progress(None, {})
        model, recipe = self.training.model, self.training.recipe
        faults = fine_tune(model, recipe, lessons, config.seed, self.on_progress, self._team)
        return Progress(None, dict(faults))

    def resume(self, head: Version, sft: Version, method: Method) -> None:
        use_cores(0.5 / self._team.size)
        self.drop()  # frees the old model first
        self._team.gather(lambda: self._load(head, sft, method))

    def step(
        self, groups: Mapping[int, Group], run_progress: float, upcoming: Sequence[Group]
    ) -> None:
        if upcoming:
            # Its result is not needed, and any error comes again in the step that it is for.
            self._background.submit(self._prepare, self.training, upcoming)
        self.training.step(groups, run_progress)

    def take_progress(self, parent: Version) -> Progress:
        return self.training.take_progress(parent)

    def calibrate(
        self, held_out: Sequence[Source], rows: Mapping[str, int]
    ) -> dict[str, Calibration]:
        """One for each way of answering, by the name of its file."""
        model = self.training.model
        if not torch.stack([weight.isfinite().all() for weight in model.parameters()]).all():
            raise PaspError(
                "Training gave weights that are not numbers, so they were not published. "
                "Lower the learning rate in learner.recipe."
            )
        ways = ways_of(model)
        if self._team.size > 1:
            ways = {file: cast(Defender, _TeamReader(w, self._team)) for file, w in ways.items()}
        return {file: calibrate(way, held_out, rows) for file, way in ways.items()}

    def _load(self, head: Version, sft: Version, method: Method) -> None:
        # The lineage's method counts, since its waiting experience was made for that one.
        learner = self._config.learner.model_copy(update={"method": method})
        files, steps = ModelFiles(self._config), int(head.metrics.get("steps", 0))
        with files.local_copy(head, for_training=True) as folder:
            defender = self._config.defender
            model, exact = load_model(folder, defender.vision), not defender.vllm.urls
            training = Training(model, learner, steps, exact_sampler=exact, team=self._team)
            if OPTIMISER_FILE in head.checksums:
                state = torch.load(folder / OPTIMISER_FILE, map_location="cpu")
                training.optimiser.load_state_dict(state)
        if not method.supervised:
            with files.local_copy(sft) as folder:
                training.model.attach_reference(folder)
        self._training = training

    def _prepare(self, training: Training, groups: Sequence[Group]) -> None:
        own = [groups[at] for at in self._team.share_of([group.lesson.text for group in groups])]
        responses = [g.responses or [training.model.compose(g.lesson)] for g in own]
        training.model.tokens([g.lesson.text for g in own], responses)


class _TeamReader:
    """As much of a defender as calibration needs, with the texts shared among the ranks."""

    def __init__(self, model: Defender, team: Team) -> None:
        self.labels, self.lengths = model.labels, model.lengths
        self._model, self._team = model, team

    def read(self, texts: Sequence[str]) -> Readings:
        own = self._team.share_of(texts)
        parts = self._team.gather(lambda: (own, self._model.read([texts[at] for at in own])))
        order = np.argsort([at for indices, _ in parts for at in indices])
        intents = [intent for _, part in parts for intent in part.intents]
        logits = np.concatenate([part.logits for _, part in parts])
        return Readings(logits[order], [intents[at] for at in order])
