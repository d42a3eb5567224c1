"""The files of the reference run, in a folder of JSON Lines with `text` and `label`."""

from pathlib import Path

from common.errors import PaspError


def training_files(folder: Path) -> list[Path]:
    return _existing(folder, "chineseharm-train", "ordinary-train", "ordinary-extra")


def eval_files(folder: Path) -> list[Path]:
    return _existing(folder, "chineseharm-dev", "ordinary-dev")


def _existing(folder: Path, *names: str) -> list[Path]:
    paths = [folder / f"{name}.jsonl" for name in names]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise PaspError(f"{folder} lacks {', '.join(missing)}. Add them, or leave --data out.")
    return paths
