"""`pasp versions`, `promote`, `rollback` and `pin`"""

import logging
from typing import TYPE_CHECKING, Annotated

import typer

from pasp.commands.actor import command_actor

if TYPE_CHECKING:
    from common.store.history import Listed

log = logging.getLogger(__name__)

_FIGURES = {
    "macro_f1": "macro-F1 {:.3f}",
    "escape_rate": "escapes {:.1%}",
    "plain_fpr": "FPR {:.1%}",
    "disguised_fpr": "disguised FPR {:.1%}",
}
Named = Annotated[str | None, typer.Argument(metavar="[VERSION]", help="From `pasp versions`.")]


def versions(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Ungated heads too.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How far back to go.")] = 20,
) -> None:
    """List versions, newest first, with the gate's figures and reasons."""
    import msgspec

    from common.store.gate_rows import rows_wanted
    from common.store.history import list_versions
    from pasp.local import connected

    with connected() as (config, engine), engine.connect() as db:
        found = list_versions(db, limit, everything=everything)
        shortage = rows_wanted(db, config.gate)
    for listed in found:
        typer.echo(msgspec.json.encode(_fields(listed)) if as_json else _lines(listed))
    if not found:
        log.info("There is no version yet. Train one with `pasp run`.")
    elif shortage:
        log.warning("%s", shortage.text())


def promote(
    version: Named = None,
    force: Annotated[bool, typer.Option("--force", help="Serve it without the gate.")] = False,
) -> None:
    """Approve a version that passed the gate: the newest, unless one is named."""
    from common.store import releases
    from common.store.model_files import ModelFiles
    from common.store.version_names import find_version
    from pasp.local import connected

    with connected() as (config, engine), engine.begin() as db:
        named = None if version is None else find_version(db, version).id
        served = releases.promote(db, ModelFiles(config), command_actor(), named, force=force)
    typer.echo(f"{served.name} is the champion.")


def rollback(version: Named = None) -> None:
    """Serve the previous champion, or a named one, and take training back to it."""
    from common.store.model_files import ModelFiles
    from common.store.releases import roll_back
    from common.store.version_names import find_version
    from pasp.local import connected

    with connected() as (config, engine), engine.begin() as db:
        named = None if version is None else find_version(db, version).id
        served = roll_back(db, ModelFiles(config), command_actor(), named)
    typer.echo(f"{served.name} is the champion. Training in progress was dropped.")


def pin(
    version: Annotated[str, typer.Argument(help="From `pasp versions`, or `champion`.")],
    remove: Annotated[bool, typer.Option("--remove", help="Unpin it.")] = False,
) -> None:
    """Keep a version's files, however old it gets."""
    from common.store.releases import set_pinned
    from common.store.version_names import find_version
    from pasp.local import connected

    with connected() as (_, engine), engine.begin() as db:
        changed = set_pinned(db, command_actor(), find_version(db, version).id, not remove)
    typer.echo(f"{changed.name} is {'pinned' if changed.pinned else 'not pinned'}.")


def _fields(listed: "Listed") -> dict[str, object]:
    version = listed.version
    own = ("id", "name", "lineage_id", "generation", "restored_from", "pinned", "pruned")
    return {name: getattr(version, name) for name in own} | {
        "state": listed.state,
        "head": listed.is_head,
        "created_at": listed.created_at,
        "decisions": listed.decisions,
    }


def _lines(listed: "Listed") -> str:
    version = listed.version
    notes = {
        listed.state.replace("_", " "): True,
        "head": listed.is_head,
        "SFT": version.generation == 0,
        f"restarted from version {version.restored_from}": version.restored_from,
        "pinned": version.pinned,
        "files deleted": version.pruned,
    }
    said = ", ".join(note for note, applies in notes.items() if applies)
    when = f"{listed.created_at.astimezone():%Y-%m-%d %H:%M}"
    lines = [f"{version.name}  {when}  lineage {version.lineage_id}  {said}"]
    for decision in listed.decisions:
        own = decision.figures.get("head", {})
        shown = [form.format(own[n]) for n, form in _FIGURES.items() if own.get(n) is not None]
        ruling = f"{decision.ruling.replace('_', ' ')} ({decision.actor})"
        lines.append(f"  {', '.join([ruling, *shown])}")
        telling = [ground.text() for ground in decision.grounds if ground.code != "level"]
        lines += [f"    {reason}" for reason in telling or decision.reasons]
    return "\n".join(lines)
