"""The steps that prepare a deployment. Each may be repeated safely."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from common.errors import PaspError

if TYPE_CHECKING:
    from sqlalchemy import Connection

# The postgres, redis and pasp images run as different users, and all must read their files.
# What protects the files is the folder: under compose, a volume that only they mount.
SHARED_SECRET_MODE = 0o444


def prepare_database(db: "Connection") -> None:
    """Stores the default policy if there is none, and the starter rows."""
    from common.readers.policy_file import default_policy
    from common.store.database import lock
    from common.store.policies import current_policy, set_policy
    from pasp.starter import install_starter

    lock(db, "setup")
    if current_policy(db) is None:
        set_policy(db, default_policy())
    install_starter(db)


def setup() -> None:
    """Migrate the database, and store the default policy and the starter corpus."""
    from pasp.local import connected

    with connected() as (_, engine), engine.begin() as db:
        prepare_database(db)
    print("The database is ready.")


def secrets(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Read through PASP_SECRETS_DIR.")],
) -> None:
    """Generate the passwords and the API key for containers. Existing files are kept."""
    from pasp.local import credentials

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    postgres_password, redis_password, _ = (
        credentials.kept_secret(folder / name, SHARED_SECRET_MODE)
        for name in ("postgres_password", "redis_password", "pasp_api_key")
    )
    derived = {
        "redis.conf": credentials.redis_conf(redis_password),
        "pasp_database_url": credentials.postgres_url(postgres_password, "postgres:5432"),
        "pasp_broker_url": credentials.redis_url(redis_password, "redis:6379"),
    }
    for name, content in derived.items():
        if not (folder / name).exists():
            credentials.write_file(folder / name, content, SHARED_SECRET_MODE)
    print(f"The secrets are in {folder}.")


def fetch(
    target: Annotated[
        Path | None,
        typer.Option("--to", metavar="DIR", help="Write a bundle, with Postgres and Redis too."),
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Install a bundle instead.")
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME", help="A Hugging Face model to add to the bundle."),
    ] = None,
) -> None:
    """Download the fonts and build the compact model's tables, or carry them to another host."""
    from common.assets import fonts_dir
    from common.config import cache_dir
    from common.models.compact.tables import frozen_tables
    from pasp.bundle import install_bundle, write_bundle

    if target and source:
        raise PaspError("Give --to on the host with a network, and --from on the other.")
    if models and not target:
        raise PaspError("--model adds to a bundle. Name its folder with --to.")
    if target:
        write_bundle(target, models or [])
        print(f"The bundle is in {target}.")
    elif source:
        install_bundle(source)
        print(f"The servers, fonts and tables are in {cache_dir()}.")
    else:
        fonts_dir()
        frozen_tables()
        print(f"The fonts and tables are in {cache_dir()}.")
