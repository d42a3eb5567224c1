"""`pasp init`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from common.errors import PaspError
from pasp.files import options

log = logging.getLogger(__name__)


def init(
    file: Annotated[
        Path | None, typer.Argument(help="Labelled text. Without it, the default policy.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new file to write the policy to.")
    ] = None,
    benign: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="A label of harmless text. Repeatable."),
    ] = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Draft a policy from a file's labels."""
    from common.readers.examples import count_labels
    from common.readers.policy_drafts import draft_policy
    from common.readers.policy_file import default_policy, dump_policy

    policy = default_policy()
    if file is not None:
        reading = options.read_options(text_column, label_column, sheet=sheet, encoding=encoding)
        policy = draft_policy("custom", count_labels(file, reading), benign or [])
    draft = dump_policy(policy).encode()
    if output is None:
        typer.echo(draft, nl=False)
    else:
        try:
            with output.open("xb") as target:
                target.write(draft)
        except FileExistsError as error:
            raise PaspError(f"{output} exists already. Choose another name.") from error
    if new := [category.name for category in policy.violations if not category.rule]:
        log.warning(
            "Drafted as new violations: %s. Write a rule for each, or name it with --benign "
            "if it marks harmless text.",
            ", ".join(new),
        )
