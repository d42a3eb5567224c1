"""The console's pages, put together."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from sqlalchemy import Engine

from common.config import Config
from common.jobs.broker import Broker
from services.console.failures import show_failures
from services.console.guards import check_guarded
from services.console.pages import (
    attacks,
    audit,
    data,
    fix,
    health,
    lists,
    policy,
    review,
    sign_in,
    try_,
    versions,
)
from services.console.protection import Protection

PAGES = (sign_in, health, try_, attacks, review, fix, versions, policy, data, lists, audit)


def create_app(config: Config, engine: Engine, broker: Broker) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.config, app.state.engine, app.state.broker = config, engine, broker
    for page in PAGES:
        check_guarded(page.router)
        app.include_router(page.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    show_failures(app)
    app.add_middleware(Protection)
    return app
