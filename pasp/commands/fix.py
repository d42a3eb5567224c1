"""`pasp fix`"""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from common.domain.example import Example
from common.domain.fix import UNDER_WAY, Fix, FixState
from common.errors import PaspError
from pasp.commands.actor import command_actor
from pasp.commands.fixes import AsJson, print_fixes
from pasp.files import options

if TYPE_CHECKING:
    from sqlalchemy import Connection, Engine

    from common.config import Config

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
# A coordinator that is starting, or being restarted, is away for less than this.
STOPPED_SECONDS = 20.0


def fix(
    text: Annotated[str | None, typer.Argument(help="A post that was judged wrongly.")] = None,
    label: Annotated[
        str | None, typer.Option(metavar="CATEGORY", help="The right category, or benign.")
    ] = None,
    context: Annotated[str, typer.Option(help="The title or comment that it answers.")] = "",
    file: Annotated[Path | None, typer.Option(help="Many posts, as for `pasp import`.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait, and print the report.")] = False,
    as_json: AsJson = False,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    context_column: options.ContextColumn = None,
    label_map: options.LabelMap = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Put a missed or wrongly blocked post right, in any disguise."""
    if (text is None) == (file is None):
        raise PaspError("Give either a post or --file.")
    if file and context:
        raise PaspError("--context is for a single post. For a file, use --context-column.")
    if text is not None and label is None:
        raise PaspError("Give the post's right category with --label, or --label benign.")
    reading = options.read_options(
        text_column, label_column, context_column, label_map, label, sheet, encoding
    )
    if file:
        file.stat()  # a mistyped name should not have to wait for Postgres

    from common.readers.examples import read_examples
    from common.store.fix_waits import WAITS, what_fixes_wait_for
    from common.store.policies import policy_in_force
    from pasp.local import connected

    with connected() as (config, engine):
        with engine.begin() as db:
            posts = [Example(text or "", label or "", context)]
            if file:
                posts = read_examples(file, policy_in_force(db), reading)
            given, waits_for = _submit(db, config, posts, file), what_fixes_wait_for(db)
        if wait:
            given = _settled(engine, given)
    print_fixes(given, as_json, in_full=wait or not file)
    if not wait and any(one.state in UNDER_WAY for one in given):
        log.info("%s", WAITS[waits_for] if waits_for else "Follow it with `pasp fixes list`.")
    elif any(one.state is not FixState.SHIPPED for one in given):
        raise typer.Exit(1)


def _submit(
    db: "Connection", config: "Config", posts: Sequence[Example], file: Path | None
) -> list[Fix]:
    from common.readers.roles import identity
    from common.store.fixes import submit_fix

    given: dict[bytes, Fix] = {}
    for number, post in enumerate(posts, 1):
        try:
            one = submit_fix(db, config.fixes, post, command_actor(), "cli", approved=True)
            if given.setdefault(identity(post), one).id != one.id:
                raise PaspError("An earlier row gives it another label. Keep only the right one.")
        except PaspError as error:
            if file is None:
                raise
            raise PaspError(f"Post {number} of {file}: {error} Nothing was stored.") from error
    return list(given.values())


def _settled(engine: "Engine", given: list[Fix]) -> list[Fix]:
    from common.store.fix_waits import WAITS, Wait, what_fixes_wait_for
    from common.store.fixes import existing_fix

    said, running_at = "", time.monotonic()
    while True:
        with engine.connect() as db:
            given, waits_for = [existing_fix(db, one.id) for one in given], what_fixes_wait_for(db)
        if not (going := [one.state for one in given if one.state in UNDER_WAY]):
            return given
        if waits_for is not Wait.STOPPED:
            running_at = time.monotonic()
        elif time.monotonic() - running_at >= STOPPED_SECONDS:
            raise PaspError(WAITS[waits_for])
        counts = ", ".join(f"{going.count(state)} {state}" for state in UNDER_WAY if state in going)
        if (news := f"Fixes: {counts}. {WAITS[waits_for] if waits_for else ''}") != said:
            log.info("%s", said := news)
        time.sleep(POLL_SECONDS)
