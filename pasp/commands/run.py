"""`pasp run`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from common.errors import PaspError
from pasp.commands.actor import command_actor
from pasp.files import options

log = logging.getLogger(__name__)

DEFAULT_MINUTES = 1.5
MAX_MINUTES = 10**6


def check_minutes(minutes: float) -> None:
    if not 0 <= minutes <= MAX_MINUTES:
        raise PaspError(f"--minutes is {minutes}. Give a number from 0 to {MAX_MINUTES:,}.")


def run(
    data: options.Data = None,
    evaluation: options.Evaluation = None,
    policy_file: Annotated[
        Path | None, typer.Option("--policy", help="A policy file to put in force.")
    ] = None,
    minutes: Annotated[float, typer.Option(help="Of self-play.")] = DEFAULT_MINUTES,
    report: Annotated[
        Path | None,
        typer.Option(help="The folder for report.json and report.html; else PASP_HOME/report."),
    ] = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    context_column: options.ContextColumn = None,
    label_map: options.LabelMap = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Import, train, play, evaluate and report. Without --data it uses the starter corpus."""
    from common.config import home_dir
    from common.readers.policy_file import default_policy, load_policy, remember_policy
    from common.store.importing import import_examples
    from common.store.policies import change_policy, current_policy
    from pasp.commands.setup import prepare_database
    from pasp.files.batches import read_batches
    from pasp.local import connected, services_running
    from pasp.reporting.document import prepare_folder
    from pasp.reporting.progress import follow, resumable
    from pasp.reporting.writing import summary, write_report
    from services.coordinator.planning import start_run

    check_minutes(minutes)
    for path in [*(data or []), *(evaluation or [])]:
        path.stat()  # a mistyped name should not have to wait for Postgres
    reading = options.read_options(
        text_column, label_column, context_column, label_map, sheet=sheet, encoding=encoding
    )
    given = load_policy(policy_file) if policy_file else None
    with connected() as (config, engine):
        with engine.begin() as db:
            policy = given or current_policy(db) or default_policy()
            batches = read_batches(data, evaluation, policy, reading)
            change_policy(db, command_actor(), policy)
            prepare_database(db)
            notices = import_examples(db, batches).notices() if batches else []
            started = start_run(db, config, minutes, endless=False)
            folder = report or home_dir() / "report"
            prepare_folder(folder)
        for notice in notices:  # only now, since an error above takes the import back
            log.info("%s", notice)
        remember_policy(policy)
        with resumable(), services_running(config, endless=False) as services:
            follow(engine, started.id, services.check)
        typer.echo(summary(write_report(engine, started.id, folder), folder))
