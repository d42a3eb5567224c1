"""`pasp retained`"""

from typing import Annotated, Any

import typer

from pasp.commands.measuring import Json, VersionName, as_document, version_files, with_interval


def retained(
    tasks: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME,...",
            help="The harness's names, or .yaml files; else hellaswag,arc_challenge,mmlu,cmmlu.",
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Only the first questions of each task or subject.")
    ] = None,
    version: VersionName = "champion",
    as_json: Json = False,
) -> None:
    """Measure a generative defender and its base model on general benchmarks."""
    from pasp.experiments.retained import TASKS, retained_figures
    from pasp.local import connected

    named = [name.strip() for given in tasks or () for name in given.split(",")]
    chosen = list(filter(None, named)) or TASKS
    with connected() as (config, engine), version_files(config, engine, version) as (name, folder):
        result = {
            "model": name,
            "base": retained_figures(config, folder, chosen, limit, base=True),
            "version": retained_figures(config, folder, chosen, limit),
        }
    typer.echo(as_document(result) if as_json else _summary(result))


def _summary(result: dict[str, Any]) -> str:
    base, version = result["base"], result["version"]
    width = max(map(len, base["tasks"])) + 2
    lines = [f"{'':{width}}{'Base':>26}{result['model']:>26}{'Questions':>11}"]
    for name, before in base["tasks"].items():
        cells = (
            with_interval(side["accuracy"], side["interval"])
            for side in (before, version["tasks"][name])
        )
        lines.append(f"{name:{width}}{''.join(f'{c:>26}' for c in cells)}{before['samples']:>11,}")
    lines.append(
        f"\nAccuracy with 95% intervals, by lm-evaluation-harness {base['harness']}. "
        f"Base: {base['base_model']}."
    )
    if base["limit"]:
        lines.append(f"Limited to the first {base['limit']:,} questions of each task or subject.")
    return "\n".join(lines)
