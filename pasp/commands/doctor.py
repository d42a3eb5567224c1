"""`pasp doctor`"""

import typer


def doctor() -> None:
    """Check the database, broker, model store, fonts, GPU, endpoints and model; say what to fix."""
    from pasp.checks import run_checks

    faults = 0
    for name, ok, message in run_checks():
        faults += not ok
        typer.echo(f"{'ok' if ok else 'FAULT':<5}  {name}: {message}")
    if faults:
        raise typer.Exit(1)
