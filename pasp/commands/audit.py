"""`pasp audit`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from common.errors import PaspError
from common.readers.options import ReadOptions
from pasp.commands.measuring import Json, as_document
from pasp.commands.moderate import NO_MODEL
from pasp.commands.pausing import stopping_when_paused
from pasp.commands.serve import ModelFolder
from pasp.files import options

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from common.config import Config
    from common.domain.policy import Policy
    from services.judge.protocol import Judge


def audit(
    word_list: Annotated[
        Path, typer.Argument(metavar="WORDLIST", help="Lines, separated words or a table.")
    ],
    evaluation: Annotated[
        list[Path] | None,
        typer.Option("--eval", help="Labelled text, instead of the stored test rows. Repeatable."),
    ] = None,
    model: ModelFolder = None,
    seed: Annotated[int | None, typer.Option(help="Of the attack; else the seed setting.")] = None,
    report: Annotated[
        Path | None,
        typer.Option(help="The folder for audit.html, .md and .json; else PASP_HOME/report."),
    ] = None,
    as_json: Json = False,
    word_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The list's column: its name, its number or all."),
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The list's sheet.")] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a list not in UTF-8, GB18030 or UTF-16.")
    ] = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    context_column: options.ContextColumn = None,
    label_map: options.LabelMap = None,
) -> None:
    """Show what a keyword list wrongly blocks and what gets past it, beside the defender."""
    from common.config import home_dir
    from common.readers.word_lists import read_phrases
    from pasp.auditing.audit import audit_list
    from pasp.auditing.rows import file_rows, stored_rows
    from pasp.auditing.writing import summary, write_audit
    from pasp.files.batches import read_batches
    from pasp.local import connected
    from pasp.reporting.document import prepare_folder
    from services.attacker.service import configured_rewriter
    from services.defender.champion_cache import ChampionCache
    from services.defender.release import open_release

    listed = ReadOptions(word_column, sheet=sheet, encoding=encoding)
    if not (entries := read_phrases(word_list, listed, option="--word-column")):
        raise PaspError(f"{word_list} holds no words. Check that it is the right file.")
    for path in evaluation or []:
        path.stat()  # a mistyped name should not have to wait for Postgres
    reading = options.read_options(text_column, label_column, context_column, label_map)
    folder = report or home_dir() / "report"
    with connected() as (config, engine), stopping_when_paused():
        moderator = open_release(config, model) if model else ChampionCache(config).current(engine)
        if moderator is None:
            raise PaspError(NO_MODEL)
        with engine.connect() as db:
            rows = (
                file_rows(db, read_batches(None, evaluation, moderator.policy, reading))
                if evaluation
                else stored_rows(db, config.coordinator.evaluated_per_label)
            )
        prepare_folder(folder)
        rewriter = configured_rewriter(config, engine, "evaluation")
        judge = _judge(config, engine, moderator.policy)
        seed = config.seed if seed is None else seed
        result = audit_list(entries, moderator, rows, rewriter, judge, config, seed)
    write_audit(result, folder)
    typer.echo(as_document(result) if as_json else summary(result, folder))


def _judge(config: "Config", engine: "Engine", policy: "Policy") -> "Judge":
    """Under the model's policy, which for an export need not be the stored one."""
    from services.judge.rules import RuleJudge

    if config.judge.endpoint is None:
        return RuleJudge()
    from common.chat.asking import Chat
    from services.judge.llm.judge import ModelJudge

    chat = Chat(engine, "judge", config.judge)
    return ModelJudge(chat, lambda: policy, blind=config.judge.blind_readability)
