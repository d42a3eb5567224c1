import json
import subprocess
import sys

import pytest

from common.watching.logs import readable

POST = "加薇信领彩金"
PROGRAM = """
import asyncio, gc, logging, sys, threading, warnings
from celery import Celery
from celery.app.trace import build_tracer
from common.errors import PaspError
from common.settings.watching import WatchingConfig
from common.watching.logs import log_as_service

log_as_service("judge", WatchingConfig(log_format=sys.argv[2]))
log, post = logging.getLogger("services.judge"), sys.argv[1]

def fail():
    raise ValueError(post)

async def fail_later():
    fail()

async def forget_a_task():
    asyncio.create_task(fail_later())
    await asyncio.sleep(0)

log.warning("Two\\nlines, %d%%", 5, extra={"text": post})
log.warning("An error as an argument: %s", KeyError(post))
warnings.warn("A warning")
thread = threading.Thread(target=fail)
thread.start()
thread.join()
asyncio.run(forget_a_task())
gc.collect()
app = Celery()
task = app.task(fail)
build_tracer(task.name, task, app=app)("id", (), {}, {})
try:
    fail()
except ValueError as error:
    raise PaspError("Restore the folder.") from error
"""


def logged(log_format):
    command = [sys.executable, "-c", PROGRAM, POST, log_format]
    return subprocess.run(command, capture_output=True, text=True).stderr


@pytest.fixture(scope="module")
def lines():
    return logged("auto").splitlines()


def test_every_line_is_one_object_whoever_wrote_it(lines):
    entries = [json.loads(line) for line in lines]
    assert {entry["service"] for entry in entries} == {"judge"}
    assert entries[0]["message"] == "Two\nlines, 5%"
    assert {"py.warnings", "asyncio", "celery.app.trace"} < {entry["logger"] for entry in entries}


def test_a_traceback_gives_places_and_our_own_words_but_no_post(lines):
    assert POST not in "".join(lines)
    traceback = json.loads(lines[-1])["traceback"]
    assert any(line.endswith("in fail") for line in traceback) and "ValueError" in traceback
    assert traceback[-1] == "PaspError: Restore the folder."


def test_text_logs_hold_no_post_either():
    text = logged("text")
    assert POST not in text and "CRITICAL Nothing caught this error\n" in text


def test_a_line_can_be_made_readable_and_any_other_is_left_alone(lines):
    assert readable(lines[0]).endswith(" WARNING Two\nlines, 5%")
    for other in ("LOG: ready", "12", '{"a": 1}', "[]"):
        assert readable(other) == other
