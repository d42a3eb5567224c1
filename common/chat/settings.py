"""The configuration of language-model endpoints. No URL and no model has a default."""

from collections.abc import Mapping
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator


class _Settings(
    BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True
):
    pass


class Endpoint(_Settings, frozen=True):
    """An OpenAI-compatible server. Its limits hold for all replicas together."""

    url: str
    model: str = Field(min_length=1)
    # Excluded fields are left out of the settings that are stored with a run.
    api_key: SecretStr | None = Field(None, exclude=True)
    extra_body: dict[str, Any] = Field({}, exclude=True, repr=False)

    token_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    # Replaces each question's own limit, for a model that reasons before it answers.
    output_tokens: int | None = Field(None, ge=1)
    send_temperature: bool = True
    json_mode: Literal["object", "schema", "off"] = "object"

    concurrency: int = Field(16, ge=1, le=512)
    replica_concurrency: int | None = Field(None, ge=1, le=512)
    """The most calls that one replica has in flight; unset, one replica may use them all."""
    requests_per_minute: float | None = Field(None, gt=0)
    tokens_per_minute: float | None = Field(None, gt=0)
    timeout_seconds: float = Field(120, gt=0, le=3600)
    retries: int = Field(2, ge=0, le=10)

    # For a million tokens, in any one currency.
    input_price: float = Field(0, ge=0)
    output_price: float = Field(0, ge=0)

    @field_validator("url")
    @classmethod
    def _holds_no_secret(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write it as https://host/v1")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("leave out the user, password and query, and give the key as api_key")
        return url

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("a key has only printable ASCII characters")
        return SecretStr(text) if text else None

    @property
    def calls_per_replica(self) -> int:
        return min(self.concurrency, self.replica_concurrency or self.concurrency)

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6


Purpose = Literal["training", "evaluation"]
PURPOSES: tuple[Purpose, ...] = ("training", "evaluation")


class AttackerEndpoint(Endpoint, frozen=True):
    weight: float = Field(1, gt=0)
    only_for: Purpose | None = None


class RoleSettings(_Settings, frozen=True):
    """A role pauses when it has used either cap within one UTC day."""

    daily_cost: float | None = Field(None, gt=0)
    daily_tokens: int | None = Field(None, gt=0)

    @property
    def by_name(self) -> Mapping[str, Endpoint]:
        """The role's endpoints, under the names that limits and reports use."""
        raise NotImplementedError

    @property
    def calls_at_once(self) -> int:
        """In one replica."""
        return sum(endpoint.calls_per_replica for endpoint in self.by_name.values())

    @property
    def jobs_at_once(self) -> int:
        """Enough that calls stay in flight when jobs need one each, and one more in hand."""
        return self.calls_at_once + 1

    @model_validator(mode="after")
    def _cost_cap_can_be_reached(self) -> Self:
        endpoints = self.by_name.values()
        if self.daily_cost and endpoints and not any(e.cost(1, 1) for e in endpoints):
            raise ValueError("daily_cost needs input_price and output_price on the endpoint")
        return self


class AttackerEndpoints(RoleSettings, frozen=True):
    endpoints: dict[str, AttackerEndpoint] = {}
    # Beside the endpoints' weights; 0 leaves the rule rewriter out.
    rules_weight: float = Field(1, ge=0)
    rules_only_for: Purpose | None = None

    @property
    def by_name(self) -> dict[str, AttackerEndpoint]:
        return {f"attacker.{name}": self.endpoints[name] for name in sorted(self.endpoints)}

    def endpoints_for(self, purpose: Purpose) -> dict[str, AttackerEndpoint]:
        return {name: e for name, e in self.by_name.items() if e.only_for in (None, purpose)}

    def rules_weight_for(self, purpose: Purpose) -> float:
        return self.rules_weight if self.rules_only_for in (None, purpose) else 0

    @model_validator(mode="after")
    def _someone_attacks(self) -> Self:
        if not self.endpoints and not self.rules_weight:
            raise ValueError("rules_weight = 0 needs at least one of attacker.endpoints")
        for purpose in PURPOSES:
            if not self.endpoints_for(purpose) and not self.rules_weight_for(purpose):
                raise ValueError(f"only_for and rules_only_for leave no attacker for {purpose}")
        return self


class JudgeConfig(RoleSettings, frozen=True):
    endpoint: Endpoint | None = None
    # Off, readability is scored with the source in sight, as in the paper.
    blind_readability: bool = True

    @property
    def by_name(self) -> dict[str, Endpoint]:
        return {"judge": self.endpoint} if self.endpoint else {}
