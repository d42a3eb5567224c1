"""Programs and fonts from conda-forge, installed once into the cache."""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from common.config import cache_dir
from common.errors import PaspError

log = logging.getLogger(__name__)

# Pinned, because a model is trained on these exact pixels.
FONT_PACKAGES = ("font-ttf-noto-cjk=2.004", "font-ttf-noto-emoji=2.034")


def conda_prefix(name: str, packages: tuple[str, ...], archives: Sequence[Path] = ()) -> Path:
    """The folder that holds `packages`, installed on first use: from `archives`, if any."""
    prefix = cache_dir() / name
    complete = prefix / ".complete"
    if not complete.exists():
        prefix.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.with_suffix(".lock")):
            if not complete.exists():
                asyncio.run(_unpack(prefix, archives) if archives else _download(prefix, packages))
                complete.touch()
    return prefix


def save_archives(prefix: Path, folder: Path) -> list[Path]:
    """Downloads what `prefix` was installed from. It holds its own path, so cannot be copied."""
    from rattler import Client, PrefixRecord
    from rattler.package_streaming import download_to_path

    async def download(record: PrefixRecord) -> None:
        await download_to_path(Client.default_client(), record.url, folder / record.file_name)

    folder.mkdir(parents=True, exist_ok=True)
    records = [PrefixRecord.from_path(path) for path in sorted(prefix.glob("conda-meta/*.json"))]
    for record in records:
        try:
            asyncio.run(download(record))
        except Exception as error:
            raise PaspError(
                f"Could not download {record.url} to {folder}: {error}. "
                "Check the network and the disk."
            ) from error
    return [folder / record.file_name for record in records]


async def _download(prefix: Path, packages: tuple[str, ...]) -> None:
    import rattler

    log.info("Downloading %s from conda-forge", ", ".join(packages))
    try:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=_downloads_dir() / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=_downloads_dir(), show_progress=False)
    except Exception as error:  # rattler's errors share no base class
        raise PaspError(
            f"Could not install {', '.join(packages)} from conda-forge: {error}. "
            "Check the network, or install a bundle with `pasp fetch --from DIR`."
        ) from error


async def _unpack(prefix: Path, archives: Sequence[Path]) -> None:
    import rattler

    log.info("Unpacking %s", archives[0].parent)
    try:
        records = [await rattler.RepoDataRecord.from_package_archive(path) for path in archives]
        await rattler.install(records, prefix, cache_dir=_downloads_dir(), show_progress=False)
    except Exception as error:
        raise PaspError(
            f"Could not unpack {archives[0].parent} into {prefix}: {error}. "
            "Check its permissions and the disk."
        ) from error


def _downloads_dir() -> Path:
    return cache_dir() / "downloads"


def fonts_dir() -> Path:
    return conda_prefix("fonts", FONT_PACKAGES) / "fonts"
