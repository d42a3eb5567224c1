"""One vLLM replica over HTTP. Token ids go in and come out, so nothing is tokenised twice.

vLLM ignores request fields that it does not know, so every reply is checked for what was asked.
"""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any, TypeVar

import httpx2
import msgspec
from PIL import Image

from common.config import VllmConfig
from common.errors import ModelAway, ModelFailure
from common.models.vision.answers import Ids

T = TypeVar("T")

# The release whose source these requests were checked against.
VLLM_VERSION = "0.36.0"

GENERATE = "/inference/v1/generate"
LOAD = "/v1/load_lora_adapter"
UNLOAD = "/v1/unload_lora_adapter"
MODELS = "/v1/models"

CONNECT_SECONDS = 3
# vLLM writes this for minus infinity and for NaN.
_NO_LOGPROB = -9999.0
_AWAY = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)
_REMEDIES: Mapping[int, str] = {
    HTTPStatus.UNAUTHORIZED: "Set defender.vllm.api_key to the server's key.",
    HTTPStatus.FORBIDDEN: "Start it with --enable-scale-out.",
}
_LOAD_REMEDY = (
    "Start it with --enable-lora, a --max-lora-rank of at least defender.vision.lora_rank and "
    "VLLM_ALLOW_RUNTIME_LORA_UPDATING=True, and check that it can read defender.vllm.adapters_dir."
)


class AdapterForgotten(ModelFailure):
    """It does not know the adapter, as after a restart."""


@dataclass(frozen=True, slots=True)
class Input:
    """`sent_ids` has one placeholder for each image, which the server must expand to `ids`."""

    ids: Ids
    sent_ids: Ids
    image_urls: tuple[str, ...]
    # The same for all continuations of one prompt.
    affinity: int

    def __add__(self, more: Ids) -> "Input":
        return replace(self, ids=self.ids + more, sent_ids=self.sent_ids + more)


@dataclass(frozen=True, slots=True)
class Output:
    ids: Ids
    logprobs: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class ModelCard:
    id: str
    root: str | None = None
    parent: str | None = None


@dataclass(frozen=True, slots=True)
class _ModelList:
    data: list[ModelCard]


@dataclass(frozen=True, slots=True)
class _Logprob:
    logprob: float


@dataclass(frozen=True, slots=True)
class _Logprobs:
    content: list[_Logprob]


@dataclass(frozen=True, slots=True)
class _Choice:
    token_ids: Ids
    finish_reason: str
    logprobs: _Logprobs


@dataclass(frozen=True, slots=True)
class _Generated:
    model: str
    prompt_token_ids: Ids
    choices: list[_Choice]
    prompt_logprobs: list[dict[int, _Logprob] | None] | None = None


def image_url(page: Image.Image) -> str:
    """Always our own pixels: vLLM would fetch any other kind of URL."""
    png = io.BytesIO()
    page.save(png, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


class Server:
    def __init__(self, url: str, config: VllmConfig) -> None:
        address = httpx2.URL(url.rstrip("/").removesuffix("/v1"))
        self.name = f"vLLM at {address.netloc.decode()}"
        key = config.api_key and config.api_key.get_secret_value()
        self._http = httpx2.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx2.Timeout(config.timeout_seconds, connect=CONNECT_SECONDS),
            # The server closes an idle connection after 5 s, which would fail a request on it.
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
            trust_env=False,  # users' text must not go to a proxy
        )

    def models(self) -> dict[str, ModelCard]:
        listed = self._parsed(self._send("GET", MODELS), _ModelList)
        return {card.id: card for card in listed.data}

    def load(self, name: str, path: str) -> None:
        reply = self._send("POST", LOAD, {"lora_name": name, "lora_path": path})
        if reply.is_success:
            return
        # Another process may have loaded it first.
        if reply.status_code == HTTPStatus.BAD_REQUEST and (known := self.models().get(name)):
            if known.root == path:
                return
            raise ModelFailure(
                f"{self.name} has {name} from {known.root}, not from {path}. "
                "Give every process the same defender.vllm.server_adapters_dir."
            )
        raise ModelFailure(f"{self.name} did not load {path}: {reply.text[:300]} {_LOAD_REMEDY}")

    def unload(self, name: str) -> None:
        reply = self._send("POST", UNLOAD, {"lora_name": name})
        if not reply.is_success and reply.status_code != HTTPStatus.NOT_FOUND:
            raise ModelFailure(f"{self.name} did not unload {name}. See its log.")

    def generate(self, model: str, prompt: Input, sampling: Mapping[str, Any]) -> list[Output]:
        outputs = []
        for choice in self._generate(model, prompt, sampling).choices:
            logprobs = tuple(token.logprob for token in choice.logprobs.content)
            finished = choice.finish_reason in ("stop", "length")
            if not (finished and 0 < len(choice.token_ids) == len(logprobs)):
                raise self._unexpected("an unfinished response")
            outputs.append(Output(choice.token_ids, logprobs))
        return outputs

    def score(self, model: str, prompt: Input, ids: Ids) -> tuple[float, ...]:
        """The log-prob of each of `ids` after the prompt."""
        sampling = {
            "max_tokens": 1,
            "prompt_logprobs": 0,
            "prompt_logprob_start": len(prompt.ids) - 1,
            "skip_reading_prefix_cache": False,
            "detokenize": False,
        }
        rows = self._generate(model, prompt + ids, sampling).prompt_logprobs or []
        found = zip(rows[len(prompt.ids) :], ids, strict=False)
        logprobs = tuple(row[id].logprob for row, id in found if row and id in row)
        if len(logprobs) != len(ids):
            raise self._unexpected("no log-probs of the prompt")
        if any(logprob <= _NO_LOGPROB for logprob in logprobs):
            raise ModelFailure(f"{self.name} gave scores that are not numbers. Restart it.")
        return logprobs

    def _generate(self, model: str, prompt: Input, sampling: Mapping[str, Any]) -> _Generated:
        # All given outright, since a checkpoint has defaults of its own.
        plain = {"n": 1, "temperature": 1.0, "top_p": 1.0, "top_k": 0, "repetition_penalty": 1.0}
        asked = {**plain, "logprobs": 0, **sampling}
        body = {
            "model": model,
            "token_ids": prompt.sent_ids,
            "content_parts": [{"type": "image_url", "url": url} for url in prompt.image_urls],
            "sampling_params": asked,
            "return_token_ids": True,
        }
        reply = self._send("POST", GENERATE, body)
        if reply.status_code == HTTPStatus.NOT_FOUND:
            raise AdapterForgotten(
                f"{self.name} does not serve {model}. Check that it is vLLM {VLLM_VERSION}, "
                "and not a load balancer."
            )
        generated = self._parsed(reply, _Generated)
        if generated.model != model:
            raise self._unexpected(f"an answer from {generated.model} instead of {model}")
        if generated.prompt_token_ids != prompt.ids:
            raise ModelFailure(
                f"{self.name} read another prompt than the learner does. Serve the model that "
                "defender.vision.model names, with its own image settings."
            )
        if len(generated.choices) != asked["n"]:
            raise self._unexpected("the wrong number of responses")
        return generated

    def _send(self, method: str, path: str, body: Any = None) -> httpx2.Response:
        try:
            reply = self._http.request(method, path, json=body)
        except httpx2.ReadTimeout as error:
            raise ModelFailure(
                f"{self.name} took too long. Add replicas, or raise defender.vllm.timeout_seconds."
            ) from error
        except httpx2.RequestError as error:
            raise ModelAway(
                f"{self.name} is unreachable ({type(error).__name__}). "
                "Start it, or correct defender.vllm.urls."
            ) from error
        if reply.status_code in _AWAY:
            raise ModelAway(f"{self.name} answers {reply.status_code}. Wait, or restart it.")
        if remedy := _REMEDIES.get(reply.status_code):
            raise ModelFailure(f"{self.name} answers {reply.status_code}. {remedy}")
        return reply

    def _parsed(self, reply: httpx2.Response, kind: type[T]) -> T:
        if not reply.is_success:  # its message may quote the prompt
            raise ModelFailure(f"{self.name} answers {reply.status_code}. See its log.")
        try:
            return msgspec.json.decode(reply.content, type=kind)
        except msgspec.DecodeError as error:
            raise self._unexpected(f"a reply that does not fit the request ({error})") from error

    def _unexpected(self, what: str) -> ModelFailure:
        return ModelFailure(f"{self.name} gave {what}. Check that it is vLLM {VLLM_VERSION}.")
