"""The logs of workers and the API: one JSON object a line, and no user's text."""

import json
import logging
import sys
import threading
import traceback
from datetime import UTC, datetime
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from common.errors import PaspError, describe
from common.settings.watching import WatchingConfig

log = logging.getLogger(__name__)

_OUR_PACKAGES = ("pasp", "services", "common")


def log_as_service(service: str, config: WatchingConfig) -> None:
    """Also takes over warnings, and the errors that nothing catches."""
    as_text = config.log_format == "text" or (config.log_format == "auto" and sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_TextLines(service) if as_text else _JsonLines(service))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: _log_uncaught(error)
    threading.excepthook = lambda caught: _log_uncaught(caught.exc_value)
    sys.unraisablehook = lambda caught: _log_uncaught(caught.exc_value)


def readable(line: str) -> str:
    """A line of a log as people read it. One that is not ours comes back as it is."""
    try:
        return _as_text(json.loads(line))
    except (ValueError, KeyError, TypeError):
        return line


def _log_uncaught(error: BaseException | None) -> None:
    if not isinstance(error, SystemExit):
        log.critical("Nothing caught this error", exc_info=error)


def _entry(service: str, record: logging.LogRecord) -> dict[str, Any]:
    error = record.exc_info[1] if record.exc_info else None
    entry: dict[str, Any] = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname,
        "service": service,
        "pid": record.process,
        "logger": record.name,
        "message": _message(record, error),
    }
    return entry | {"traceback": _traceback(error)} if error else entry


def _message(record: logging.LogRecord, error: BaseException | None) -> str:
    # Celery and asyncio write an error's own words into the message, and those may quote a post.
    if error and record.name.partition(".")[0] not in _OUR_PACKAGES:
        return "Unexpected error"
    if isinstance(record.msg, BaseException):
        return describe(record.msg)
    if record.args and isinstance(record.args, tuple):
        safe = tuple(describe(a) if isinstance(a, BaseException) else a for a in record.args)
        return str(record.msg) % safe
    return record.getMessage()


def _traceback(error: BaseException) -> list[str]:
    """The places and kinds of an error and of its causes, the first cause first."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link and link not in chain:
        chain.append(link)
        link = link.__cause__ or link.__context__
    lines = []
    for link in reversed(chain):
        frames = traceback.extract_tb(link.__traceback__)
        lines += [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        words = f": {link}" if isinstance(link, PaspError | OSError) else ""
        lines.append(type(link).__name__ + words)
    return lines


def _as_text(entry: dict[str, Any]) -> str:
    line = f"{entry['time']} {entry['level']} {entry['message']}"
    return "\n    ".join([line, *entry.get("traceback", [])])


class _JsonLines(JsonFormatter):
    def __init__(self, service: str) -> None:
        super().__init__(json_ensure_ascii=False)
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        # Not the record's extra fields, in which Celery passes whole tracebacks.
        return self.serialize_log_record(_entry(self._service, record))


class _TextLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        return _as_text(_entry(self._service, record))
