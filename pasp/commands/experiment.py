"""`pasp experiment`"""

from pathlib import Path
from typing import Annotated

import typer

from pasp.commands.run import DEFAULT_MINUTES, check_minutes
from pasp.files import options

MAX_SEEDS = 100


def experiment(
    report: Annotated[
        Path,
        typer.Option(metavar="DIR", help="For the report, and the state that it resumes from."),
    ],
    data: options.Data = None,
    evaluation: options.Evaluation = None,
    policy_file: Annotated[
        Path | None, typer.Option("--policy", help="A policy file; else the default policy.")
    ] = None,
    minutes: Annotated[
        float, typer.Option(help="Of training after SFT, for each variant and seed.")
    ] = DEFAULT_MINUTES,
    seeds: Annotated[int, typer.Option(min=1, max=MAX_SEEDS, help="How many to train with.")] = 3,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A variant, such as pasp, with its baseline. Repeatable."
        ),
    ] = None,
    brands: Annotated[
        Path | None, typer.Option(help="Brand variants to explain; generative defenders only.")
    ] = None,
    retained: Annotated[
        bool, typer.Option("--retained", help="General benchmarks; generative defenders only.")
    ] = False,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    context_column: options.ContextColumn = None,
    label_map: options.LabelMap = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Train and measure the baselines and ablations, apart from your own models."""
    from common.config import load_config
    from common.readers.policy_file import default_policy, load_policy
    from pasp.experiments.conducting import Experiment, conduct, extras_for
    from pasp.experiments.tables import main_sections
    from pasp.experiments.variants import chosen_variants
    from pasp.files.batches import read_batches
    from pasp.reporting.document import as_text

    check_minutes(minutes)
    config, variants = load_config(), chosen_variants(only or [])
    extras = extras_for(config, brands, retained)
    reading = options.read_options(
        text_column, label_column, context_column, label_map, sheet=sheet, encoding=encoding
    )
    policy = load_policy(policy_file) if policy_file else default_policy()
    batches = read_batches(data, evaluation, policy, reading)
    numbers = range(config.seed, config.seed + seeds)
    result = conduct(
        Experiment(policy, batches, variants, minutes, numbers, extras), config, report
    )
    typer.echo(f"{as_text(main_sections(result))}\n\nReport: {report / 'experiment.html'}")
