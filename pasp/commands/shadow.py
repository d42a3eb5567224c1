"""`pasp shadow`"""

import typer

shadow = typer.Typer(no_args_is_help=True)
