"""`pasp agreement`"""

from pathlib import Path
from typing import Annotated

import typer

agreement = typer.Typer(help="Check the judge against people.", no_args_is_help=True)


@agreement.command()
def sample(
    output: Annotated[Path, typer.Option("--output", "-o", help="A new .xlsx or .csv file.")],
    size: Annotated[int, typer.Option(min=2, help="Half accepted, and half rejected.")] = 200,
) -> None:
    """Write judged rewrites for people to label, with no hint of the judge's answer."""
    from pasp.experiments.agreement import HEADER, blind_sample
    from pasp.files.plain_rows import check_output, write_rows
    from pasp.local import connected

    check_output(output, (".xlsx", ".csv"))
    with connected() as (config, engine), engine.connect() as db:
        rows = blind_sample(db, size, config.seed)
    write_rows(output, HEADER, rows)
    typer.echo(
        f"Wrote {len(rows):,} rewrites to {output}. Have people answer yes or no in its last "
        "column, then give it to `pasp agreement score`."
    )


@agreement.command()
def score(
    file: Annotated[Path, typer.Argument(help="A sample with people's answers.")],
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """Compare people's answers with the judge's."""
    from pasp.experiments.agreement import agreement_figures, agreement_section, read_answers
    from pasp.local import connected
    from pasp.reporting import document

    answers = read_answers(file)
    with connected() as (_, engine), engine.connect() as db:
        figures = agreement_figures(db, answers)
    section = agreement_section(figures)
    typer.echo(document.as_json(figures) if as_json else document.as_text([section]))


@agreement.command()
def marks(as_json: Annotated[bool, typer.Option("--json")] = False) -> None:
    """Show how reviewers marked the judge on the console's Attacks page. It is not blind."""
    from common.store.judge_marks import marked_agreement
    from pasp.experiments.agreement import marks_section
    from pasp.local import connected
    from pasp.reporting import document

    with connected() as (_, engine), engine.connect() as db:
        judges = marked_agreement(db)
    text = document.as_text([marks_section(figures) for figures in judges])
    nothing = "Nobody has marked the judge yet. Reviewers do so on the console's Attacks page."
    typer.echo(document.as_json({"judges": judges}) if as_json else text or nothing)
