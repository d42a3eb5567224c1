"""`pasp policy`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from pasp.commands.actor import command_actor

log = logging.getLogger(__name__)

policy = typer.Typer(help="Show or change the policy in force.", no_args_is_help=True)


@policy.command()
def show() -> None:
    """Print the policy as a file that can be edited and applied."""
    from common.readers.policy_file import dump_policy
    from common.store.policies import policy_in_force
    from pasp.local import connected

    with connected() as (_, engine), engine.connect() as db:
        typer.echo(dump_policy(policy_in_force(db)), nl=False)


@policy.command()
def apply(file: Annotated[Path, typer.Argument(help="A policy file.")]) -> None:
    """Put a policy in force. Names, budgets and disabled categories need no retraining."""
    from common.readers.policy_file import load_policy, remember_policy
    from common.store.policies import change_policy
    from common.store.runs import lineage_by_id
    from common.store.versions import champion
    from pasp.local import connected

    new = load_policy(file)
    with connected() as (_, engine), engine.begin() as db:
        change_policy(db, command_actor(), new)
        serving = champion(db)
        trained = lineage_by_id(db, serving.lineage_id).labels if serving else new.labels
    remember_policy(new)
    if dropped := [label for label in trained if label not in new.labels]:
        log.warning(
            "The champion gives %s, which this policy lacks, so it serves under its old policy "
            "until a new model is trained. To change a category at once, keep its id and edit "
            "its name or set `enabled: false`.",
            ", ".join(dropped),
        )
    if added := [label for label in new.labels if label not in trained]:
        log.warning("Import rows for %s and run `pasp run` to learn it.", ", ".join(added))
    typer.echo(f"The policy is now {new.version}.")
