"""The `pasp` command. Each command imports what it needs when it runs, so help is instant."""

import logging
import os
import sys

import typer

from common.collecting import collect_seldom
from common.errors import PaspError
from pasp.commands import (
    agreement,
    audit,
    backup,
    brands,
    doctor,
    doubts,
    eval_,
    experiment,
    export,
    fix,
    fixes,
    forget,
    import_,
    init,
    jobs,
    lists,
    moderate,
    playing,
    policy,
    retained,
    run,
    serve,
    setup,
    shadow,
    stack,
    status,
    synthesize,
    users,
    versions,
    views,
    worker,
)

app = typer.Typer(
    help="A moderator for Chinese text that hardens itself by self-play.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(run.run)
app.command("moderate")(moderate.moderate)
app.command("serve")(serve.serve)
app.command("export")(export.export)
app.command("views")(views.views)
app.command("init")(init.init)
app.command("import")(import_.import_)
app.command("doubts")(doubts.doubts)
app.command("synthesize")(synthesize.synthesize)
app.command("eval")(eval_.eval_)
app.command("experiment")(experiment.experiment)
app.add_typer(agreement.agreement, name="agreement")
app.command("audit")(audit.audit)
app.command("brands")(brands.brands)
app.command("retained")(retained.retained)
app.command("up")(stack.up)
app.command("down")(stack.down)
app.command("status")(status.status)
app.command("versions")(versions.versions)
app.command("promote")(versions.promote)
app.command("rollback")(versions.rollback)
app.command("pin")(versions.pin)
app.command("pause")(playing.pause)
app.command("resume")(playing.resume)
app.command("retrain")(playing.retrain)
app.command("backup")(backup.backup)
app.command("restore")(backup.restore)
app.command("forget")(forget.forget)
app.command("fix")(fix.fix)
app.add_typer(jobs.jobs, name="jobs")
app.add_typer(users.users, name="users")
app.add_typer(fixes.fixes, name="fixes")
app.add_typer(shadow.shadow, name="shadow")
app.command("doctor")(doctor.doctor)
app.command("worker")(worker.worker)
app.add_typer(policy.policy, name="policy")
app.add_typer(lists.lists, name="lists")
app.command("setup")(setup.setup)
app.command("secrets")(setup.secrets)
app.command("fetch")(setup.fetch)


@app.callback()
def _notices_to_stderr() -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for package in ("pasp", "services", "common"):
        logging.getLogger(package).setLevel(logging.INFO)


def main() -> None:
    collect_seldom()
    try:
        app()
    except Exception as error:
        message = _explain(error)
        if message is None:
            raise
        # Logged, so that a service's last words are a JSON line like the rest.
        logging.getLogger("pasp").error("Error: %s", message)
        sys.exit(1)


def _explain(error: Exception) -> str | None:
    """The message for a fault that the user can mend; None for a bug."""
    if isinstance(error, PaspError):
        return str(error)
    if isinstance(error, OSError):
        path = f" ({os.fsdecode(error.filename)})" if error.filename else ""
        return f"{error.strerror or error}{path}. Check the path, its permissions and the disk."
    from sqlalchemy.exc import OperationalError

    if isinstance(error, OperationalError):
        return f"Postgres failed: {error.orig}\nCheck that it is running, and PASP_DATABASE_URL."
    return None
