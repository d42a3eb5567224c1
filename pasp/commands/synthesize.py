"""`pasp synthesize`"""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from common.errors import PaspError
from pasp.commands.pausing import stopping_when_paused

log = logging.getLogger(__name__)

# Imported rows keep their file's name, and with it this mark.
MODEL_WRITTEN = "model-written"
MAX_ROWS = 20_000


def synthesize(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A new JSON Lines file to write.")
    ] = Path(f"{MODEL_WRITTEN}.jsonl"),
    policy_file: Annotated[
        Path | None, typer.Option("--policy", help="A policy file; else the policy in force.")
    ] = None,
    category: Annotated[
        list[str] | None, typer.Option(help="Write only this category. Repeatable.")
    ] = None,
    rows: Annotated[
        int,
        typer.Option(min=1, max=MAX_ROWS, help="Violations per category, and as many benign rows."),
    ] = 300,
    seed: Annotated[int, typer.Option(help="Another seed gives other posts.")] = 0,
) -> None:
    """Write a training set from a policy's rules, with the attacker's and judge's endpoints."""
    import msgspec

    from common.config import load_config
    from common.readers.policy_file import default_policy, load_policy
    from common.store.policies import current_policy
    from pasp.local import connected
    from pasp.synthesis import Synthesis, writable_categories

    config = load_config()
    writing = config.attacker.endpoints_for("training")
    if not (writing and config.judge.endpoint):
        raise PaspError(
            "Writing needs one of attacker.endpoints that is not only for evaluation, and "
            "checking needs judge.endpoint. Configure both, as docs/endpoints.md shows."
        )
    if output.exists() or not output.parent.is_dir():
        raise PaspError(f"{output} exists already, or its folder does not. Choose another name.")
    given = load_policy(policy_file) if policy_file else None
    from common.chat.asking import Chat

    with connected() as (_, engine), ExitStack() as stack:
        with engine.connect() as db:
            policy = given or current_policy(db) or default_policy()
        categories = writable_categories(policy, category or [])
        *writers, judge = (
            stack.enter_context(closing(Chat(engine, name, role)))
            for role, names in ((config.attacker, writing), (config.judge, config.judge.by_name))
            for name in names
        )
        synthesis = Synthesis(writers, judge, policy, seed)
        with stopping_when_paused():
            posts = synthesis.write(categories, rows)
    lines = [
        {"text": post.text, "label": post.label, "origin": MODEL_WRITTEN, "model": post.model}
        for post in posts
    ]
    partial = output.with_name(f".{output.name}.partial")
    partial.write_bytes(msgspec.json.Encoder().encode_lines(lines))
    partial.replace(output)
    if dropped := +synthesis.dropped:
        log.info("Left out: %s.", ", ".join(f"{n:,} {why}" for why, n in dropped.most_common()))
    if MODEL_WRITTEN not in output.name:
        log.warning('Put "%s" in the name before importing, so that reports say so.', MODEL_WRITTEN)
    typer.echo(f"Wrote {len(posts):,} {MODEL_WRITTEN} rows to {output}.")
