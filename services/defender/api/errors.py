"""Every refusal has OpenAI's error shape, on every route."""

from typing import Any

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_TYPES = {401: "authentication_error", 429: "rate_limit_error", 503: "server_error"}


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None = None
    code: str


class ErrorReply(BaseModel):
    error: ErrorDetail


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "model": ErrorReply,
        "description": "400: malformed, or past a limit on items or length. 401: no valid key. "
        "413: the body is too large. 429: the queue is full.",
    },
    503: {
        "model": ErrorReply,
        "description": "No model is loaded, or it failed. Nothing was judged.",
    },
}


class Refusal(HTTPException):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(status, message, _HEADERS.get(status))
        self.code = code


def error_response(error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        error = Refusal(400, "invalid_request", _first_fault(error))
    elif isinstance(error.__cause__, RecursionError):
        error = Refusal(400, "invalid_request", "The JSON is nested too deeply. See /docs.")
    assert isinstance(error, HTTPException)
    detail = ErrorDetail(
        message=error.detail,
        type=_TYPES.get(error.status_code, "invalid_request_error"),
        code=getattr(error, "code", "invalid_request"),
    )
    return JSONResponse(ErrorReply(error=detail).model_dump(), error.status_code, error.headers)


def _first_fault(error: RequestValidationError) -> str:
    # Where a value may take several shapes, a broken limit or the deepest fault is the one meant.
    fault = max(error.errors(), key=lambda f: (f["type"].endswith("too_long"), len(f["loc"])))
    if fault["type"] == "json_invalid" or fault["loc"] == ("body",):
        return "The body is not a JSON object. Send one, with Content-Type: application/json."
    place = ".".join(str(part) for part in fault["loc"][1:] if "[" not in str(part))
    return f"{place[:100].encode(errors='replace').decode()}: {fault['msg']}. See /docs."
