"""One call to one endpoint through the official client, with a deadline and no retries."""

import asyncio
import threading
from typing import Any

from common.chat.questions import CallOutcome, F, Question, Reply
from common.chat.replies import read_completion, read_error
from common.chat.settings import Endpoint
from common.errors import PaspError

try:
    import openai
except ImportError as error:
    raise PaspError(
        "An endpoint is configured, but its client is missing. "
        "Install pasp with its endpoints extra."
    ) from error


def request_options(endpoint: Endpoint, question: Question[Any]) -> dict[str, Any]:
    """All of a request but its messages."""
    options: dict[str, Any] = {
        "model": endpoint.model,
        endpoint.token_field: endpoint.output_tokens or question.output_tokens,
        "extra_body": endpoint.extra_body,
    }
    if endpoint.send_temperature:
        options["temperature"] = question.temperature
    if endpoint.json_mode == "object":
        options["response_format"] = {"type": "json_object"}
    elif endpoint.json_mode == "schema":
        schema = {"name": "answer", "schema": question.form.model_json_schema()}
        options["response_format"] = {"type": "json_schema", "json_schema": schema}
    return options


class Client:
    """Safe to call from many threads.

    Calls run on an event loop, where they can be cancelled: the client's own timeout starts
    again with every byte, and a busy server may send blank lines for many minutes.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # Always given, or the client would send the environment's OPENAI_* values to this URL.
        key = endpoint.api_key.get_secret_value() if endpoint.api_key else "none"
        headers: dict[str, Any] = dict.fromkeys(
            ("OpenAI-Organization", "OpenAI-Project"), openai.omit
        )
        self._client = openai.AsyncOpenAI(
            base_url=endpoint.url,
            api_key=key,
            default_headers=headers | {"Authorization": f"Bearer {key}"},
            max_retries=0,
            timeout=None,
            # A redirect would take the text to a host that nobody configured.
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
        )
        self._create = self._client.chat.completions.with_raw_response.create
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def call(self, question: Question[F]) -> Reply[F]:
        try:
            body = asyncio.run_coroutine_threadsafe(self._post(question), self._loop).result()
        except TimeoutError:
            fault = f"No reply within {self._endpoint.timeout_seconds:g} s. Raise timeout_seconds."
            return Reply(CallOutcome.TIMEOUT, fault=fault)
        except openai.APIStatusError as error:
            return read_error(error.status_code, error.body, error.response.headers)
        except openai.APIConnectionError:
            fault = f"No connection to {self._endpoint.url}. Check url, and that the server is up."
            return Reply(CallOutcome.UNAVAILABLE, fault=fault)
        return read_completion(body, question)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._client.close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _post(self, question: Question[Any]) -> bytes:
        async with asyncio.timeout(self._endpoint.timeout_seconds):
            response = await self._create(
                messages=[
                    {"role": "system", "content": question.instructions},
                    {"role": "user", "content": question.material},
                ],
                **request_options(self._endpoint, question),
            )
        return bytes(response.content)
