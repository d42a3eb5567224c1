"""Checks the key and the body's size before a request costs anything."""

import hmac
from collections.abc import Sequence

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from services.defender.api.errors import Refusal, error_response

GUARDED_PREFIX = "/v1/"


class Guard:
    def __init__(self, app: ASGIApp, keys: Sequence[str], max_body_bytes: int) -> None:
        self._app, self._max_body_bytes = app, max_body_bytes
        self._keys = [key.encode() for key in keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or GUARDED_PREFIX not in scope["path"]:
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(received)  # a chunked body declares none
            return message

        try:
            self._check_key(headers.get(b"authorization", b""))
            self._check_size(int(headers.get(b"content-length", 0)))
        except Refusal as refusal:
            return await error_response(refusal)(scope, receive, send)
        return await self._app(scope, receive_within_limit, send)

    def _check_key(self, authorization: bytes) -> None:
        scheme, _, token = authorization.partition(b" ")
        known = any(hmac.compare_digest(token.strip(), key) for key in self._keys)
        if self._keys and not (known and scheme.lower() == b"bearer"):
            message = "Send a key from PASP_API_KEY as `Authorization: Bearer KEY`."
            raise Refusal(401, "invalid_api_key", message)

    def _check_size(self, size: int) -> None:
        if size > self._max_body_bytes:
            message = f"The body is over {self._max_body_bytes:,} bytes. Send fewer texts at once."
            raise Refusal(413, "body_too_large", message)
