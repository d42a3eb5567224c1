"""`pasp users`"""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from pasp.commands.actor import command_actor
from services.console.roles import Role

users = typer.Typer(help="Manage who may sign in to the console.", no_args_is_help=True)

ROLES_HELP = "A viewer reads; a reviewer also reviews, tries and fixes; an admin does all."


@users.command()
def add(name: str, role: Annotated[Role, typer.Option(help=ROLES_HELP)] = Role.VIEWER) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    from services.console.accounts import add_user

    _change(add_user, name, role, _read_password())
    typer.echo(f"Added {name} as {role}.")


@users.command("list")
def list_() -> None:
    """Print each user's name and role."""
    from pasp.local import connected
    from services.console.accounts import all_users

    with connected() as (_, engine), engine.connect() as db:
        for user in all_users(db):
            typer.echo(f"{user.name}\t{user.role}")


@users.command()
def remove(name: str) -> None:
    """Remove a user, and end their sessions."""
    from services.console.accounts import remove_user

    _change(remove_user, name)
    typer.echo(f"Removed {name}.")


@users.command()
def password(name: str) -> None:
    """Set a user's password, and end their sessions."""
    from services.console.accounts import set_password

    _change(set_password, name, _read_password())
    typer.echo(f"The password of {name} is changed.")


@users.command()
def role(name: str, role: Annotated[Role, typer.Argument(help=ROLES_HELP)]) -> None:
    """Give a user another role, which holds from their next click."""
    from services.console.accounts import set_role

    _change(set_role, name, role)
    typer.echo(f"{name} is now {role}.")


def _read_password() -> str:
    """Never an argument, which other users of the machine can see."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")


def _change(change: Callable[..., None], *arguments: object) -> None:
    from pasp.local import connected

    with connected() as (_, engine), engine.begin() as db:
        change(db, command_actor(), *arguments)
