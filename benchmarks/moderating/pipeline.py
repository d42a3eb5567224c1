"""The peer: a transformers pipeline that labels a JSON Lines file, as a program of its own."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

BERT = "google-bert/bert-base-chinese"
BATCH_ROWS = 32
FINE_TUNING_SAMPLES = 20_000


def has_bfloat16() -> bool:
    import torch

    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def top_classes(model: str, texts: Sequence[str], *, bfloat16: bool) -> list[str]:
    """In the order of `texts`, which are run sorted by length so that little is padding."""
    from transformers import pipeline

    dtype = "bfloat16" if bfloat16 else "float32"
    classify = pipeline("text-classification", model, device="cpu", dtype=dtype)
    order = sorted(range(len(texts)), key=lambda at: len(texts[at]))
    results = classify([texts[at] for at in order], batch_size=BATCH_ROWS, truncation=True)
    return [result["label"] for _, result in sorted(zip(order, results, strict=True))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--bfloat16", action="store_true")
    arguments = parser.parse_args()
    with arguments.file.open("rb") as file:
        texts = [json.loads(line)["text"] for line in file]
    # An untrained head takes as long as a trained one.
    labels = top_classes(BERT, texts, bfloat16=arguments.bfloat16)
    arguments.output.write_text("".join(json.dumps({"label": label}) + "\n" for label in labels))


if __name__ == "__main__":
    main()
