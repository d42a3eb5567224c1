"""`pasp eval`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from common.errors import PaspError
from pasp.files import options

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 100


def eval_(
    version: Annotated[
        list[str] | None,
        typer.Option(metavar="sft|champion|head|N", help="Repeatable; else the champion."),
    ] = None,
    evaluation: Annotated[
        list[Path] | None,
        typer.Option("--eval", help="Labelled text to measure on. Repeatable; else the test rows."),
    ] = None,
    strategies: Annotated[
        list[str] | None,
        typer.Option(metavar="CTX,FORM-001", help="Attack with these families or ids alone."),
    ] = None,
    attempts: Annotated[
        int | None, typer.Option(min=1, max=MAX_ATTEMPTS, help="On each violation.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Of the attacks.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For eval.html, eval.md and eval.json.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    context_column: options.ContextColumn = None,
    label_map: options.LabelMap = None,
    label: options.Label = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Measure stored versions. Nothing is trained or imported, and the champion stays."""
    from common.domain.services import PLAYERS
    from common.readers.policy_file import default_policy
    from common.store.measured_rows import store_measured
    from common.store.policies import current_policy
    from common.store.version_names import find_version
    from pasp.experiments import evaluating
    from pasp.experiments.measuring import Measuring, yardstick
    from pasp.files.batches import read_batches
    from pasp.local import connected, services_running
    from pasp.reporting import document
    from pasp.reporting.progress import resumable

    limits = {"eval_attempts": attempts, "evaluated": _strategy_names(strategies or [])}
    for path in evaluation or []:
        path.stat()  # a mistyped name should not have to wait for Postgres
    reading = options.read_options(
        text_column, label_column, context_column, label_map, label, sheet=sheet, encoding=encoding
    )
    with connected() as (config, engine):
        attacker = config.attacker.model_copy(update={k: v for k, v in limits.items() if v})
        config = config.model_copy(
            update={"attacker": attacker, "seed": config.seed if seed is None else seed}
        )
        with engine.begin() as db:
            versions = {name: find_version(db, name) for name in version or ["champion"]}
            evaluating.check_players(db, config)
            policy = current_policy(db) or default_policy()
            files = read_batches(None, evaluation, policy, reading)
            given = store_measured(db, files) if files else []
            subjects = [evaluating.subject_of(db, one, given) for one in versions.values()]
            if report:
                document.prepare_folder(report)
        measuring = Measuring(config, engine, subjects)
        if measuring.begun_earlier:
            log.info("Resuming the evaluation.")
        with resumable(), services_running(config, endless=False, services=PLAYERS) as services:
            measuring.finish(services.check)
        figures = {name: measuring.figures(at) for at, name in enumerate(versions)}
        result = yardstick(config) | {"versions": figures}
        sections = evaluating.evaluation_sections(result)
        if report:
            from pasp.reporting.plots import plots_of

            if plots := plots_of(evaluating.titled_versions(result)):
                sections.insert(1, document.Section("Plots", plots=plots))
            document.write_document(report, "eval", sections, result)
            log.info("Report: %s", report / "eval.html")
        typer.echo(document.as_json(result) if as_json else document.as_text(sections))
        measuring.close()


def _strategy_names(given: list[str]) -> tuple[str, ...]:
    from common.domain.strategies import strategies_named

    names = sorted({name.strip().upper() or '""' for part in given for name in part.split(",")})
    try:
        strategies_named(names)
    except ValueError as error:
        raise PaspError(f"--strategies: {error}.") from error
    return tuple(names)
