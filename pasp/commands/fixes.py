"""`pasp fixes`"""

import typer

fixes = typer.Typer(no_args_is_help=True)
