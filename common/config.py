"""One typed configuration: `PASP_*` variables over `config.toml` over the defaults."""

import math
import os
from pathlib import Path
from typing import Any, Literal, Self

import platformdirs
from pydantic import (
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from common.chat.settings import AttackerEndpoints, JudgeConfig
from common.domain.lineage import Method
from common.domain.strategies import STRATEGY_IDS, strategies_named
from common.errors import PaspError
from common.models.compact.settings import ALL_VIEWS, CompactSettings
from common.models.vision.settings import RUNTIME_FIELDS, VisionSettings
from common.presets import with_presets
from common.settings.api import ApiConfig
from common.settings.console import ConsoleConfig
from common.settings.fixes import FixesConfig
from common.settings.gate import GateConfig
from common.settings.jobs import JobsConfig
from common.settings.retention import RetentionConfig
from common.settings.review import ReviewConfig
from common.settings.section import Section
from common.settings.watching import WatchingConfig


def _is_root() -> bool:
    # Postgres runs as another user then, who cannot enter root's home.
    return hasattr(os, "geteuid") and os.geteuid() == 0


def home_dir() -> Path:
    default = "/var/lib/pasp" if _is_root() else platformdirs.user_data_dir("pasp")
    return Path(os.environ.get("PASP_HOME") or default).expanduser().absolute()


def cache_dir() -> Path:
    """Downloads and tables derived from them, shared by all homes."""
    default = "/var/cache/pasp" if _is_root() else platformdirs.user_cache_dir("pasp")
    return Path(os.environ.get("PASP_CACHE") or default).expanduser().absolute()


class AttackerConfig(AttackerEndpoints, frozen=True):
    train_attempts: int = Field(6, ge=1)
    eval_attempts: int = Field(12, ge=1)
    recommended_arms: int = Field(3, ge=1)
    max_combinations: int = Field(100, ge=0)
    arm_decay: float = Field(0.9, gt=0, le=1)
    hardest_failures: int = Field(2, ge=0)
    member_credit: bool = True
    # Families or ids: those that training never uses, and those to which evaluation is limited.
    held_out: tuple[str, ...] = ()
    evaluated: tuple[str, ...] = ()

    @property
    def rewrites_per_source(self) -> int:
        """The most that one attacked source teaches."""
        return max(1, self.hardest_failures)

    @field_validator("held_out", "evaluated")
    @classmethod
    def _known_strategies(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        strategies_named(names)
        return names

    @model_validator(mode="after")
    def _leaves_a_strategy(self) -> Self:
        if strategies_named(self.held_out).issuperset(STRATEGY_IDS):
            raise ValueError("held_out leaves no strategy to train on")
        return self


class VllmConfig(Section, frozen=True):
    # Each replica's own address. A load balancer would hide which of them have an adapter.
    urls: tuple[HttpUrl, ...] = ()
    api_key: SecretStr | None = Field(None, exclude=True)
    # A folder that the servers can read too; unset, PASP_HOME/adapters.
    adapters_dir: Path | None = None
    # The same folder as the servers see it, if that differs.
    server_adapters_dir: str | None = None
    concurrency: int = Field(64, ge=1)
    timeout_seconds: float = Field(120, gt=0)
    # The most that a probe's log-probs may differ from the learner's, as a mean over its tokens.
    probe_tolerance: float = Field(0.15, gt=0)


class DefenderConfig(Section, frozen=True):
    kind: Literal["compact", "vision"] = "compact"
    group_size: int = Field(4, ge=2)
    compact: CompactSettings = ALL_VIEWS
    vision: VisionSettings = VisionSettings()
    vllm: VllmConfig = VllmConfig()

    @property
    def name(self) -> str:
        """Versions with different names cannot share a lineage."""
        base, settings = (
            (f"vision:{self.vision.model}", self.vision)
            if self.kind == "vision"
            else (self.kind, self.compact)
        )
        learned = settings.model_dump(exclude={"model", *RUNTIME_FIELDS}, exclude_defaults=True)
        return " ".join([base, *(f"{k}={v}" for k, v in learned.items())])


class LearnerConfig(Section, frozen=True):
    method: Method = Method.SELF_PLAY
    # Of PICL's consistency term, beside the supervised loss.
    consistency_weight: float = Field(1.0, ge=0)
    clip: float = Field(0.2, gt=0)
    kl_weight: float = Field(0.01, ge=0)
    std_floor: float = Field(0.1, ge=0)
    max_policy_lag: int = Field(2, ge=0)
    # Replaces fields of the defender's own recipe.
    recipe: dict[str, int | float] = Field({})


class CoordinatorConfig(Section, frozen=True):
    endless: bool = True
    gate_minutes: float = Field(10, gt=0)
    episodes_per_job: int = Field(64, ge=1)
    searches_in_flight: int = Field(4, ge=1)
    plain_share: float = Field(0.2, ge=0, lt=1)
    evaluated_per_label: int = Field(20_000, ge=1)
    attacked_per_category: int = Field(100, ge=1)


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PASP_", env_nested_delimiter="__", extra="forbid", frozen=True
    )

    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    models_url: str | None = None
    api_key: SecretStr | None = None
    preset: Literal["default", "paper"] = "default"
    starter_rows: bool = True
    seed: int = 0
    jobs: JobsConfig = JobsConfig()
    attacker: AttackerConfig = AttackerConfig()
    judge: JudgeConfig = JudgeConfig()
    defender: DefenderConfig = DefenderConfig()
    learner: LearnerConfig = LearnerConfig()
    coordinator: CoordinatorConfig = CoordinatorConfig()
    api: ApiConfig = ApiConfig()
    gate: GateConfig = GateConfig()
    retention: RetentionConfig = RetentionConfig()
    watching: WatchingConfig = WatchingConfig()
    console: ConsoleConfig = ConsoleConfig()
    review: ReviewConfig = ReviewConfig()
    fixes: FixesConfig = FixesConfig()

    @field_validator("learner")
    @classmethod
    def _suit_defender(cls, given: LearnerConfig, info: ValidationInfo) -> LearnerConfig:
        defender = info.data.get("defender")
        if given.method is Method.BASE and defender and defender.kind == "compact":
            raise ValueError(
                'method "base" needs a pretrained model, and the compact defender has none; '
                'choose another method, or set defender.kind to "vision"'
            )
        return given

    @field_validator("coordinator")
    @classmethod
    def _suit_endpoints(cls, given: CoordinatorConfig, info: ValidationInfo) -> CoordinatorConfig:
        """A job waits for its slowest call, so endpoints get small jobs, and many of them."""
        roles = [info.data[role] for role in ("attacker", "judge") if role in info.data]
        if not (calls := sum(role.calls_at_once for role in roles)):
            return given
        chosen = given.model_dump(exclude_unset=True)
        size = chosen.get("episodes_per_job", 4)
        # Three times over, since searches shrink as they succeed and also visit the defender.
        searches = max(given.searches_in_flight, math.ceil(3 * calls / size))
        suited = {"episodes_per_job": size, "searches_in_flight": searches}
        return given.model_copy(update=suited | chosen)

    @model_validator(mode="before")
    @classmethod
    def _apply_presets(cls, given: Any) -> Any:
        return with_presets(given) if isinstance(given, dict) else given

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        file = TomlConfigSettingsSource(settings_cls, home_dir() / "config.toml")
        return init_settings, env_settings, file, file_secret_settings


def load_config() -> Config:
    """`PASP_SECRETS_DIR` may hold files named like the variables, such as `pasp_api_key`."""
    where = f"the PASP_* variables or {home_dir() / 'config.toml'}"
    try:
        return Config(_secrets_dir=os.environ.get("PASP_SECRETS_DIR"))
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise PaspError(f"Bad setting ({faults}). Correct it in {where}.") from error
    except ValueError as error:
        raise PaspError(f"Unreadable settings ({error}). Correct {where}.") from error
