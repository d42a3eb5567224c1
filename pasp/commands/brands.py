"""`pasp brands`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from pasp.commands.measuring import Json, VersionName, as_document, version_files, with_interval
from pasp.commands.pausing import stopping_when_paused
from pasp.files import options


def brands(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Columns: variant, brand, optionally reference.")
    ],
    version: VersionName = "champion",
    base: Annotated[bool, typer.Option("--base", help="Leave the version's adapter off.")] = False,
    as_json: Json = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Grade how a generative defender explains disguised brand names."""
    from common.readers.brand_variants import read_brand_variants
    from pasp.experiments.brands import brand_figures
    from pasp.local import connected

    variants = read_brand_variants(file, options.read_options(sheet=sheet, encoding=encoding))
    with (
        connected() as (config, engine),
        version_files(config, engine, version) as (name, folder),
        stopping_when_paused(),
    ):
        figures = brand_figures(config, engine, folder, variants, base=base)
    result = {"model": f"the base of {name}" if base else name, **figures}
    typer.echo(as_document(result) if as_json else _summary(result))


def _summary(result: dict[str, Any]) -> str:
    intervals = result["intervals"]
    good = with_interval(result["share_4_or_more"], intervals["share_4_or_more"])
    outcomes = ", ".join(f"{n:,} {outcome}" for outcome, n in result["outcomes"].items() if n)
    lines = [
        f"Mean grade, 1 to 5   {with_interval(result['mean'], intervals['mean'], '.2f')}",
        f"Graded 4 or more     {good}",
        f"\nOn {result['graded']:,} of {result['rows']:,} rows ({outcomes}), with 95% intervals.",
        f"Model: {result['model']}; judge: {result['judge']}.",
    ]
    if not result["valid"]:
        lines.append("The figures are invalid: too many answers got no grade.")
    return "\n".join(lines)
