"""What the compact model knows before any training: what characters mean and look like."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

from common.config import cache_dir
from common.errors import PaspError
from common.views.characters import emoji_name, is_emoji
from common.views.glyphs import RENDERER, drawable_characters, glyph
from common.views.pinyin import is_content
from common.views.stand_ins import stand_in_table
from common.views.text import fold

log = logging.getLogger(__name__)

# Change it whenever the tables would come out differently, so that caches are rebuilt.
TABLES_VERSION = 1
EMBEDDINGS_FROM = "google-bert/bert-base-chinese"
MEANING_SIZE = 128
GLYPH_SIZE = 64


@dataclass(frozen=True, slots=True)
class Tables:
    """After two rows of zeros, `looks` has each character's meaning beside its glyph."""

    characters: str
    looks: NDArray[np.float16]
    stand_ins: dict[str, str]


def tables_path() -> Path:
    return cache_dir() / f"compact-{TABLES_VERSION}-{RENDERER.replace('/', '-')}.safetensors"


def frozen_tables() -> Tables:
    path = tables_path()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _build(path)
    with safe_open(path, "numpy") as file:
        about = file.metadata()
        return Tables(about["characters"], file.get_tensor("looks"), json.loads(about["stand_ins"]))


def known_stand_ins() -> dict[str, str]:
    """With no download. Working them out takes seconds, so the tables' are used if they exist."""
    return frozen_tables().stand_ins if tables_path().exists() else stand_in_table()


def _build(path: Path) -> None:
    log.info("Preparing character embeddings and glyphs (once)")
    meanings = _bert_embeddings()
    drawable = drawable_characters()
    characters = sorted(char for char in drawable if fold(char) == char and is_content(char))
    familiar = [char for char in characters if char in meanings]
    for char in filter(is_emoji, characters):
        if parts := [meanings[part] for part in emoji_name(char) if part in meanings]:
            meanings[char] = np.mean(parts, axis=0)
    glyphs = {char: _pixels(char) for char in characters}
    looks = np.hstack(
        [
            _components(meanings, characters, familiar, MEANING_SIZE),
            _components(glyphs, characters, familiar, GLYPH_SIZE),
        ]
    )
    about = {"characters": "".join(characters), "stand_ins": json.dumps(stand_in_table())}
    partial = path.with_suffix(".partial")
    save_file({"looks": np.pad(looks, ((2, 0), (0, 0))).astype(np.float16)}, partial, about)
    partial.chmod(0o644)
    partial.replace(path)


def _bert_embeddings() -> dict[str, NDArray[np.float32]]:
    from huggingface_hub import hf_hub_download

    try:
        tokens = Path(hf_hub_download(EMBEDDINGS_FROM, "vocab.txt")).read_text("utf-8")
        weights = hf_hub_download(EMBEDDINGS_FROM, "model.safetensors")
    except Exception as error:  # the hub's and its HTTP client's errors share no base class
        raise PaspError(
            f"Could not download {EMBEDDINGS_FROM}: {error}. Check the network, or set "
            "HF_ENDPOINT to a mirror, or install a bundle with `pasp fetch --from DIR`."
        ) from error
    with safe_open(weights, "numpy") as file:
        rows = file.get_tensor("bert.embeddings.word_embeddings.weight")
    return {token: rows[row] for row, token in enumerate(tokens.split("\n")) if len(token) == 1}


def _pixels(char: str) -> NDArray[np.float32]:
    # Halving the cell blurs it, so that a stroke moved by a pixel still looks the same.
    return np.asarray(glyph(char).convert("L").reduce(2), np.float32).ravel()


def _components(
    vectors: dict[str, NDArray[np.float32]], characters: list[str], fit_on: list[str], size: int
) -> NDArray[np.float64]:
    """Principal components, each row with a mean square of 1; zeros where there is no vector."""
    sample = np.stack([vectors[char] for char in fit_on]).astype(np.float64)
    mean = sample.mean(axis=0)
    _, axes = np.linalg.eigh(np.cov(sample, rowvar=False))
    rows = np.stack([vectors.get(char, mean) - mean for char in characters]) @ axes[:, -size:]
    return rows / np.sqrt((rows**2).mean(axis=1, keepdims=True) + 1e-12)
