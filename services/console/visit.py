"""One request, with all that a page needs to answer it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import Engine

from common.config import Config
from common.domain.policy import Policy
from common.jobs.broker import Broker
from common.store.policies import policy_in_force
from services.console import sessions
from services.console.roles import User
from services.console.templating import templates
from services.console.wording import LANGUAGE_COOKIE, LANGUAGES, catalogue, say

Tone = Literal["good", "warn", "bad"]

# Sent with the requests of a page's script.
BACKGROUND_HEADER = "X-In-Background"


class Refusal(Exception):
    """Ends a request with an error page that says the word `key` in the reader's language."""

    def __init__(self, status: int, key: str, /, **values: object) -> None:
        self.status, self.key, self.values = status, key, values


@dataclass
class Visit:
    request: Request
    signed_in: User | None = None

    def __post_init__(self) -> None:
        state, cookies = self.request.app.state, self.request.cookies
        self.config: Config = state.config
        self.engine: Engine = state.engine
        self.broker: Broker = state.broker
        # A stranger gets a token too, which no session has: the sign-in form is tied to it.
        self.token = cookies.get(sessions.SESSION_COOKIE) or sessions.new_token()
        chosen = cookies.get(LANGUAGE_COOKIE, "")
        self.language = chosen if chosen in LANGUAGES else LANGUAGES[0]

    @property
    def user(self) -> User:
        assert self.signed_in is not None, "the route has no role guard"
        return self.signed_in

    @property
    def actor(self) -> str:
        """The user as the audit log names them."""
        return self.user.name

    @property
    def csrf_token(self) -> str:
        return sessions.csrf_token(self.token)

    @property
    def section(self) -> str:
        """The first part of the path, which is empty on the Health page."""
        return self.request.url.path.lstrip("/").partition("/")[0]

    @property
    def here(self) -> str:
        """An address to come back to, which a form's own is not."""
        url = self.request.url
        if self.request.method != "GET":
            return f"/{self.section}"
        return f"{url.path}?{url.query}" if url.query else url.path

    @cached_property
    def policy(self) -> Policy:
        with self.engine.connect() as db:
            return policy_in_force(db)

    def say(self, key: str, /, **values: object) -> str:
        return say(self.language, key, **values)

    def say_or(self, key: str, fallback: str) -> str:
        """For keys made from stored names, which the catalogue may not know."""
        return self.say(key) if key in catalogue() else fallback

    def explain(self, refusal: Refusal) -> str:
        return self.say(refusal.key, **refusal.values)

    def label_name(self, label: str | None) -> str:
        """A category's name in Chinese, and its id in English."""
        names = {category.id: category.name for category in self.policy.categories}
        return names.get(label, label) if label and self.language == "zh" else label or ""

    def render(self, template: str, /, status: int = 200, **context: object) -> HTMLResponse:
        page = templates().get_template(template).render(visit=self, t=self.say, **context)
        return HTMLResponse(page, status)

    def redirect(
        self, path: str, key: str | None = None, /, tone: Tone = "good", **values: object
    ) -> RedirectResponse:
        """The next page shows the word `key` once. Keep users' posts out of `values`."""
        if key:
            notice = {"text": self.say(key, **values), "tone": tone}
            with self.engine.begin() as db:
                sessions.leave_notice(db, self.token, notice)
        return RedirectResponse(path, 303)

    def take_notice(self) -> dict[str, str] | None:
        """A script's copy of a page is never shown whole, so it leaves the notice to the next."""
        if BACKGROUND_HEADER in self.request.headers:
            return None
        with self.engine.begin() as db:
            return sessions.take_notice(db, self.token)

    def set_cookie(self, response: Response, name: str, value: str, hours: float) -> None:
        secure = self.config.console.secure_cookies or self.request.url.scheme == "https"
        response.set_cookie(
            name, value, round(hours * 3600), secure=secure, httponly=True, samesite="lax"
        )
