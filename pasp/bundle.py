"""A folder with all that pasp would download, for a host with no network."""

import logging
import platform
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from common.assets import FONT_PACKAGES, conda_prefix, save_archives
from common.errors import PaspError
from common.models.checksums import checksum, verify
from common.models.compact.tables import frozen_tables, tables_path
from pasp.local.servers import SERVER_PACKAGES

log = logging.getLogger(__name__)

PREFIXES = {"fonts": FONT_PACKAGES, "servers": SERVER_PACKAGES}
MANIFEST = "bundle.json"
MODELS = "huggingface"
# A repository often holds its weights in further formats too.
MODEL_FILES = ["*.json", "*.safetensors", "*.jinja", "*.txt", "*.model"]


class Manifest(msgspec.Struct, frozen=True):
    system: str
    contents: list[str]
    checksums: dict[str, str]


def write_bundle(folder: Path, models: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST).unlink(missing_ok=True)
    frozen_tables()
    files = [shutil.copyfile(tables_path(), folder / tables_path().name)]
    for name, packages in PREFIXES.items():
        log.info("Saving the %s", name)
        files += save_archives(conda_prefix(name, packages), folder / name)
    for name in models:
        _save_model(name, folder / MODELS)
    checksums = {path.relative_to(folder).as_posix(): checksum(path) for path in files}
    # Last, so that a bundle which was cut short has none.
    (folder / MANIFEST).write_bytes(msgspec.json.encode(Manifest(_system(), _needs(), checksums)))


def install_bundle(folder: Path) -> None:
    """Fills the cache. What it already holds is kept."""
    files = [folder.absolute() / name for name in _checked_manifest(folder).checksums]
    for name, packages in PREFIXES.items():
        conda_prefix(name, packages, [path for path in files if path.match(f"{name}/*")])
    if not (tables := tables_path()).exists():
        shutil.copyfile(folder / tables.name, tables.with_suffix(".copying")).replace(tables)


def _checked_manifest(folder: Path) -> Manifest:
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError) as error:
        raise PaspError(
            f"{folder} is not a whole bundle: its {MANIFEST} is missing or damaged. "
            "Make one with `python3 run.py bundle DIR`, and copy all of it."
        ) from error
    if manifest.system != _system():
        raise PaspError(
            f"{folder} was made on {manifest.system}, and this host is {_system()}. "
            "Make the bundle on a host like this one."
        )
    if lacking := [need for need in _needs() if need not in manifest.contents]:
        raise PaspError(f"{folder} lacks {lacking[0]}. Make the bundle with this release of pasp.")
    verify(folder, manifest.checksums, f"the bundle in {folder}", "Copy the bundle again.")
    return manifest


def _system() -> str:
    return f"{sys.platform} {platform.machine()}"


def _needs() -> list[str]:
    return [*FONT_PACKAGES, *SERVER_PACKAGES, tables_path().name]


def _save_model(name: str, cache: Path) -> None:
    from huggingface_hub import snapshot_download

    log.info("Saving %s", name)
    try:
        snapshot_download(name, cache_dir=cache, allow_patterns=MODEL_FILES)
    except Exception as error:  # the hub's and its HTTP client's errors share no base class
        raise PaspError(
            f"Could not download {name}: {error}. Check its name, the network and HF_TOKEN."
        ) from error
