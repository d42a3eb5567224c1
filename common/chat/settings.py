"""The configuration of language-model endpoints. No URL and no model has a default."""

from collections.abc import Mapping
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from common.settings.section import Section


class _Settings(Section, frozen=True, allow_inf_nan=False, hide_input_in_errors=True):
    pass


class Endpoint(_Settings, frozen=True):
    """An OpenAI-compatible server. Its limits hold for all replicas together."""

    url: str
    """The base URL, such as `https://host/v1`, without credentials or a query."""
    model: str = Field(min_length=1)
    """The model's name on that server."""
    api_key: SecretStr | None = Field(None, exclude=True)
    """Sent as a bearer token, and left out of stored settings, reports and logs."""
    extra_body: dict[str, Any] = Field({}, exclude=True, repr=False)
    """More fields for every request. Left out of stored settings, as the key is."""

    token_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """OpenAI's reasoning models need `max_completion_tokens`, which DeepSeek ignores."""
    output_tokens: int | None = Field(None, ge=1)
    """A reply's limit, reasoning included; unset, 2,048 for attackers and 256 for the judge."""
    send_temperature: bool = True
    """Sends 1 for attackers and 0 for the judge. Turn it off for a model that rejects it."""
    json_mode: Literal["object", "schema", "off"] = "object"
    """`schema` makes llama.cpp or vLLM enforce the fields; `off` sends no format."""

    concurrency: int = Field(16, ge=1, le=512)
    """The most calls in flight, in all replicas together."""
    replica_concurrency: int | None = Field(None, ge=1, le=512)
    """The most calls that one replica has in flight; unset, one replica may use them all."""
    requests_per_minute: float | None = Field(None, gt=0)
    """The most calls a minute, which are spaced evenly."""
    tokens_per_minute: float | None = Field(None, gt=0)
    """The same in tokens. A call counts as its prompt's characters plus its output limit."""
    timeout_seconds: float = Field(120, gt=0, le=3600)
    """How long a whole call may take, however the reply trickles in."""
    retries: int = Field(2, ge=0, le=10)
    """The further tries after a failure that may pass."""

    input_price: float = Field(0, ge=0)
    """The price of a million input tokens, in any one currency."""
    output_price: float = Field(0, ge=0)
    """The price of a million output tokens."""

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
    """Its share of rewrites, beside the other endpoints' weights and `rules_weight`."""
    only_for: Purpose | None = None
    """Keeps this attacker to one side; unset, it works for both."""


class RoleSettings(_Settings, frozen=True):
    daily_cost: float | None = Field(None, gt=0)
    """The role pauses when its endpoints have cost this much within one UTC day."""
    daily_tokens: int | None = Field(None, gt=0)
    """The role pauses when it has used this many tokens within one UTC day."""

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
    endpoints: dict[str, AttackerEndpoint] = Field({})
    """Language models that attack, each under a name of your choice."""
    rules_weight: float = Field(1, ge=0)
    """The rule rewriter's share of the rewrites that it can write; 0 leaves it out."""
    rules_only_for: Purpose | None = None
    """Keeps the rule rewriter to one side; unset, it works for both."""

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
    """A language model that judges in place of the rules."""
    blind_readability: bool = True
    """Off, readability is scored with the source in sight, in one call instead of two."""

    @property
    def by_name(self) -> dict[str, Endpoint]:
        return {"judge": self.endpoint} if self.endpoint else {}
