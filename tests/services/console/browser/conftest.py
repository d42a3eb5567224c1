"""One Chromium and one running stack for all browser tests, which therefore share its state."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from common.store.runs import pause_play, resume_play
from services.console import accounts, sessions
from services.console.roles import Role
from tests.running_stack import PATIENCE_SECONDS, running_stack

PASSWORD = "a password for tests"
CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, one worker then starts the stack for all of them.

    Those that need play come last, so that the others know what the champion has learnt.
    """
    places = [at for at, item in enumerate(items) if item.path.parent == Path(__file__).parent]
    ours = sorted((items[at] for at in places), key=lambda item: "playing" in item.fixturenames)
    for at, item in zip(places, ours, strict=True):
        item.add_marker(pytest.mark.xdist_group("browser"))
        items[at] = item


@pytest.fixture(scope="package")
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Chromium is not on PATH. On Debian: apt-get install chromium")
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE_SECONDS * 1000 / 3)
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="package")
def stack(chromium, tmp_path_factory):
    """It has a champion, a newer head and some attacks, and a user named after each role.

    Play is paused, since it would take the processor from the pages.
    """
    with running_stack(tmp_path_factory.mktemp("stack")) as stack:
        with stack.engine.begin() as db:
            for role in Role:
                accounts.add_user(db, "test", role, role, PASSWORD)
            pause_play(db, "test")
        yield stack


@pytest.fixture
def playing(stack):
    with stack.engine.begin() as db:
        resume_play(db, "test")
    yield
    with stack.engine.begin() as db:
        pause_play(db, "test")


@pytest.fixture
def password():
    return PASSWORD


@pytest.fixture
def browse(chromium, stack):
    """Opens a page as a user, or as nobody. A script's error or a blocked resource fails it."""
    faults = []

    def note_violation(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with ExitStack() as contexts:

        def open_page(name, path="/", language="en"):
            context = contexts.enter_context(chromium.new_context(base_url=stack.console_url))
            context.set_default_timeout(PATIENCE_SECONDS * 1000 / 3)
            cookies = {"pasp_language": language} if language else {}
            if name:
                with stack.engine.begin() as db:
                    cookies[sessions.SESSION_COOKIE] = sessions.open_session(db, name, hours=1)
            context.add_cookies(
                [{"name": n, "value": v, "url": stack.console_url} for n, v in cookies.items()]
            )
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("console", note_violation)
            page.on("dialog", lambda d: d.accept() if d.type == "confirm" else faults.append(d))
            page.goto(path)
            return page

        yield open_page
    assert not faults
