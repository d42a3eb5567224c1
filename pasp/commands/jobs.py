"""`pasp jobs`"""

import typer

jobs = typer.Typer(no_args_is_help=True)
