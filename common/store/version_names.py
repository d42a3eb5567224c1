"""Finds the version that a user has named, or says why there is none."""

from sqlalchemy import Connection

from common.domain.ids import MAX_ID
from common.domain.lineage import Version
from common.errors import PaspError
from common.store.runs import newest_lineage
from common.store.versions import champion, head_of, sft_of, version_by_id


def find_version(db: Connection, name: str) -> Version:
    """`sft` is that of the champion's lineage. A verdict's model name works as a number."""
    serving, lineage = champion(db), newest_lineage(db)
    named = {
        "champion": serving,
        "sft": serving and sft_of(db, serving.lineage_id),
        "head": lineage and head_of(db, lineage.id),
    }
    if found := named.get(name.lower()):
        return kept_version(db, found.id)
    if serving is None:
        raise PaspError("There is no trained model yet. Train one with `pasp run`.")
    if name.lower() == "head":
        raise PaspError("There is no head yet. Train one with `pasp run`.")
    number = name.lower().removeprefix("v").partition("-")[0]
    if not number.isdecimal() or len(number) > len(str(MAX_ID)):
        raise PaspError(f"There is no version {name!r}. Give sft, champion, head or a number.")
    return kept_version(db, int(number))


def kept_version(db: Connection, version_id: int) -> Version:
    """One that has its files."""
    version = version_by_id(db, version_id) if 0 < version_id <= MAX_ID else None
    if version is None:
        raise PaspError(f"There is no version {version_id}. See `pasp versions`.")
    if version.pruned:
        raise PaspError(
            f"Retention has deleted the files of version {version.id}. Name another (see "
            "`pasp versions`), or restore a backup."
        )
    return version
