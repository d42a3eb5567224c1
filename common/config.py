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
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from common.chat.settings import AttackerEndpoints, JudgeConfig
from common.domain.lineage import Method
from common.domain.strategies import STRATEGY_IDS, strategies_named
from common.errors import PaspError
from common.models.compact.settings import ALL_VIEWS, CompactSettings
from common.models.vision.settings import RUNTIME_FIELDS, VisionSettings
from common.presets import with_presets
from common.readers.config_file import read_config_file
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
    """The most rewrites of one source in training."""
    eval_attempts: int = Field(12, ge=1)
    """The most rewrites of one source in an evaluation."""
    recommended_arms: int = Field(3, ge=1)
    """How many strategies or combinations Thompson sampling suggests for a rewrite."""
    max_combinations: int = Field(100, ge=0)
    """The most combinations of strategies that are kept as arms; the weakest go."""
    arm_decay: float = Field(0.9, gt=0, le=1)
    """Multiplies the arms' counts at each version, since the defender has changed."""
    hardest_failures: int = Field(2, ge=0)
    """How many of a failed search's valid rewrites are trained on, the closest first."""
    member_credit: bool = True
    """Whether a combination's strategies also share the credit for its outcome."""
    held_out: tuple[str, ...] = ()
    """Families or ids, such as `["CTX", "FORM-001"]`, that training never uses."""
    evaluated: tuple[str, ...] = ()
    """The families or ids that reports' attacks use; empty means all."""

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
    urls: tuple[HttpUrl, ...] = ()
    """Each replica's own address. A load balancer would hide which of them have an adapter."""
    api_key: SecretStr | None = Field(None, exclude=True)
    """The servers' `--api-key`."""
    adapters_dir: Path | None = None
    """A folder with `flock` that the servers can read too; unset, `PASP_HOME/adapters`."""
    server_adapters_dir: str | None = None
    """The same folder as the servers see it, if that differs."""
    concurrency: int = Field(64, ge=1)
    """The most requests in flight from one process, for each replica."""
    timeout_seconds: float = Field(120, gt=0)
    """How long one request may take."""
    probe_tolerance: float = Field(0.15, gt=0)
    """The most that a probe's log-probs may differ from the learner's, as a mean."""


class DefenderConfig(Section, frozen=True):
    kind: Literal["compact", "vision"] = "compact"
    """The compact model, or a vision-language one. Changing it starts a new lineage."""
    group_size: int = Field(4, ge=2)
    """How many responses are sampled for each lesson."""
    compact: CompactSettings = ALL_VIEWS
    """The compact defender. Changing a setting starts a new lineage."""
    vision: VisionSettings = VisionSettings()
    """The vision-language defender. A change to what it learns starts a new lineage."""
    vllm: VllmConfig = VllmConfig()
    """The servers of the vision-language defender. Without `urls`, transformers serves it."""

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
    """Self-play, or one of its baselines. Changing it starts a new lineage."""
    consistency_weight: float = Field(1.0, ge=0)
    """The weight of PICL's consistency term, beside the supervised loss."""
    clip: float = Field(0.2, gt=0)
    """How far from 1 GRPO lets a probability ratio go."""
    kl_weight: float = Field(0.01, ge=0)
    """The weight of GRPO's KL term, which keeps the model near its SFT version."""
    std_floor: float = Field(0.1, ge=0)
    """The least deviation by which a group's advantages are divided."""
    max_policy_lag: int = Field(2, ge=0)
    """A group that was sampled more versions ago than this is sampled again."""
    recipe: dict[str, bool | int | float] = Field({})
    """Replaces hyperparameters of the defender's own recipe."""


class CoordinatorConfig(Section, frozen=True):
    endless: bool = True
    """Whether an idle coordinator starts endless play. `pasp run` and `pasp up` set it."""
    gate_minutes: float = Field(10, gt=0)
    """The minutes of endless play between two routine gates."""
    episodes_per_job: int = Field(64, ge=1)
    """How many sources one search attacks."""
    searches_in_flight: int = Field(4, ge=1)
    """The most open training jobs, for each live replica of the service that has most."""
    plain_share: float = Field(0.2, ge=0, lt=1)
    """The share of lessons that are rows as written."""
    evaluated_per_label: int = Field(20_000, ge=1)
    """The most rows of each label in an evaluation; a gate has further limits."""
    attacked_per_category: int = Field(100, ge=1)
    """The most violations of each category that an evaluation attacks."""


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PASP_",
        env_nested_delimiter="__",
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
    )

    database_url: SecretStr | None = None
    """Postgres, as `postgresql://user:password@host/name`; unset, an embedded server."""
    broker_url: SecretStr | None = None
    """Redis, as `redis://:password@host:6379/0`; unset, an embedded server."""
    models_url: str | None = None
    """A folder or `s3://bucket/folder` for model files; unset, `PASP_HOME/models`."""
    api_key: SecretStr | None = None
    """The API's key, or several with commas between. Unset, it serves loopback only."""
    preset: Literal["default", "paper"] = "default"
    """`paper` switches off what pasp adds to the published method."""
    starter_rows: bool = True
    """Whether the starter corpus trains beside your rows. Changing it starts a new lineage."""
    seed: int = 0
    """The seed of training's draws and of evaluations' attacks."""
    jobs: JobsConfig = JobsConfig()
    """Leases and retries."""
    attacker: AttackerConfig = AttackerConfig()
    """Who writes disguises, and how strategies are chosen."""
    judge: JudgeConfig = JudgeConfig()
    """Who checks that a disguise kept its meaning."""
    defender: DefenderConfig = DefenderConfig()
    """The model that moderates."""
    learner: LearnerConfig = LearnerConfig()
    """How the defender is trained."""
    coordinator: CoordinatorConfig = CoordinatorConfig()
    """The pace of play and the size of evaluations."""
    api: ApiConfig = ApiConfig()
    """The moderation API. Its address is given to `pasp serve`."""
    gate: GateConfig = GateConfig()
    """What a head must show to become the champion."""
    retention: RetentionConfig = RetentionConfig()
    """How much of the loop's history is kept."""
    watching: WatchingConfig = WatchingConfig()
    """Metrics, probes and logs."""
    console: ConsoleConfig = ConsoleConfig()
    """The console's address, sessions and limits."""
    review: ReviewConfig = ReviewConfig()
    """Keeping live texts for people to review."""
    fixes: FixesConfig = FixesConfig()
    """How a wrong verdict is put right."""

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
        file = InitSettingsSource(settings_cls, read_config_file(home_dir() / "config.toml"))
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
