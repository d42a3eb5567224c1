"""Memory on a huge file, time against length, and a cold start."""

from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.moderating.corpus import Corpus
from benchmarks.moderating.load import send
from benchmarks.moderating.programs import PASP, labels_in, moderate_file, run, serving, write_rows

LENGTHS = (200, 2_000, 20_000)
TEXTS_PER_LENGTH = 9
COLD_STARTS = 3


def measure(corpus: Corpus, model: Path, scratch: Path, count: int) -> dict[str, Any]:
    command = (*PASP, "moderate", "--model", model)
    cold = median(run(*command, text).seconds for text in corpus.unique_texts(COLD_STARTS))
    milliseconds = _time_by_length(corpus, model)
    per_char = [milliseconds[length] / length for length in LENGTHS]
    output = scratch / "results.jsonl"
    rows = write_rows(scratch / "rows.jsonl", corpus.unique_texts(count))
    usage = moderate_file(model, rows, output)
    labels_in(output, count)
    return {
        "cold_start_s": cold,
        "ms_by_length": milliseconds,
        # At most 1 if time grows linearly.
        "time_per_char_growth": round(per_char[-1] / min(per_char[:-1]), 2),
        "huge_file_rows": count,
        "huge_file_peak_mib": usage.peak_mib,
        "huge_file_s": usage.seconds,
    }


def _time_by_length(corpus: Corpus, model: Path) -> dict[int, float]:
    """The median time of a request, for texts made of posts laid end to end."""
    posts = corpus.unique_texts(TEXTS_PER_LENGTH * sum(LENGTHS))

    def text_of(length: int) -> str:
        text = ""
        while len(text) < length:
            text += f"{next(posts)}\n"
        return text[:length]

    texts = {length: [text_of(length) for _ in range(TEXTS_PER_LENGTH)] for length in LENGTHS}
    with serving("--model", model) as port:
        return {length: send(port, own, 1).percentile_ms(50) for length, own in texts.items()}
