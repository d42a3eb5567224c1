"""`pasp users`"""

import typer

users = typer.Typer(no_args_is_help=True)
