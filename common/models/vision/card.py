"""What a version records besides its adapter: all that is needed to rebuild its prompt."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from common.decision.calibration import SHORT_CHARS
from common.domain.policy import BENIGN, Category, Policy
from common.errors import PaspError
from common.models.protocols import MODEL_FILE, Lengths
from common.models.vision.prompt import WORDING
from common.models.vision.settings import RUNTIME_FIELDS, VisionSettings
from common.views.glyphs import RENDERER


class Card(BaseModel, frozen=True):
    kind: Literal["vision"]
    settings: VisionSettings
    labels: tuple[str, ...]
    # One for each label, with the name and the rule text that the model was trained on.
    categories: tuple[Category, ...]
    base_model: str
    renderer: str
    wording: int

    @property
    def lengths(self) -> Lengths:
        return Lengths(self.settings.window_chars, SHORT_CHARS)

    @classmethod
    def create(cls, settings: VisionSettings, policy: Policy, labels: Sequence[str]) -> Self:
        known = {category.id: category for category in policy.categories}
        if len(labels) < 2 or labels[0] != BENIGN or not set(labels) <= set(known):
            raise PaspError(
                f"Cannot train on the labels {', '.join(labels)}. Give {BENIGN} first, then at "
                f"least one violation of the policy {policy.name}."
            )
        folder = Path(settings.model).expanduser()
        return cls(
            kind="vision",
            settings=settings,
            labels=tuple(labels),
            categories=tuple(known[label] for label in labels),
            base_model=str(folder.resolve()) if folder.is_dir() else settings.model,
            renderer=RENDERER,
            wording=WORDING,
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            card = cls.model_validate_json((folder / MODEL_FILE).read_bytes())
        except (OSError, ValidationError) as error:
            raise PaspError(
                f"{folder} has no readable {MODEL_FILE} of a vision-language defender. "
                "Export the version again."
            ) from error
        if (card.renderer, card.wording) != (RENDERER, WORDING):
            raise PaspError(
                f"The version in {folder} was trained with renderer {card.renderer} and prompt "
                f"{card.wording}, but this release has {RENDERER} and {WORDING}. "
                "Train a new version, or use the release that made it."
            )
        return card

    def write(self, folder: Path) -> None:
        (folder / MODEL_FILE).write_text(self.model_dump_json(indent=2), encoding="utf-8")

    def run_with(self, runtime: VisionSettings) -> Self:
        """The same version, with `RUNTIME_FIELDS` taken from `runtime`."""
        changes = {name: getattr(runtime, name) for name in RUNTIME_FIELDS}
        return self.model_copy(update={"settings": self.settings.model_copy(update=changes)})
