"""Programs and fonts from conda-forge, installed once into the cache."""

import asyncio
import logging
from pathlib import Path

from filelock import FileLock

from common.config import cache_dir
from common.errors import PaspError

log = logging.getLogger(__name__)

# Pinned, because a model is trained on these exact pixels.
FONT_PACKAGES = ("font-ttf-noto-cjk=2.004", "font-ttf-noto-emoji=2.034")


def conda_prefix(name: str, packages: tuple[str, ...]) -> Path:
    """The folder that holds `packages`, installing them on first use."""
    prefix = cache_dir() / name
    complete = prefix / ".complete"
    if not complete.exists():
        prefix.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.with_suffix(".lock")):
            if not complete.exists():
                _install(prefix, packages)
                complete.touch()
    return prefix


def _install(prefix: Path, packages: tuple[str, ...]) -> None:
    import rattler

    async def solve_and_install() -> None:
        downloads = cache_dir() / "downloads"
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)

    log.info("Downloading %s from conda-forge", ", ".join(packages))
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no base class
        raise PaspError(
            f"Could not install {', '.join(packages)} from conda-forge: {error}. "
            "Check the network, or set PASP_CACHE to a cache filled on another machine."
        ) from error


def fonts_dir() -> Path:
    return conda_prefix("fonts", FONT_PACKAGES) / "fonts"
