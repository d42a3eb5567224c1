"""Fine-tunes all of bert-base-chinese on pasp's training rows, and gives its macro-F1."""

import argparse
import hashlib
import json
import logging
import random
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean

import torch
import transformers
from filelock import FileLock

from benchmarks.moderating.corpus import Corpus, load_corpus
from benchmarks.moderating.pipeline import BERT, FINE_TUNING_SAMPLES, has_bfloat16, top_classes
from common.config import cache_dir
from common.domain.balance import BalancedDraw
from common.domain.example import Example, in_context

log = logging.getLogger(__name__)

BATCH_ROWS = 32
BUCKET_BATCHES = 16
TRAINING_TOKENS = 256
LEARNING_RATE = 5e-5
WARM_UP_SHARE = 0.1


def macro_f1(corpus: Corpus, given: Mapping[str, Sequence[str]]) -> dict[str, float]:
    """Over `all` rows and each file with several labels. `given` is parallel to `corpus.tests`."""
    pairs = {
        name: [(row.label, label) for row, label in zip(rows, given[name], strict=True)]
        for name, rows in corpus.tests.items()
    }
    figures = {}
    for name, rows in (pairs | {"all": list(chain(*pairs.values()))}).items():
        truths, answers = (Counter(column) for column in zip(*rows, strict=True))
        right = Counter(truth for truth, answer in rows if truth == answer)
        if len(truths) > 1:
            each = (2 * right[label] / (truths[label] + answers[label]) for label in truths)
            figures[name] = round(fmean(each), 4)
    return figures


def bert_labels(corpus: Corpus, samples: int) -> dict[str, list[str]]:
    """Its top class for each evaluation row. The model and these answers are cached."""
    recipe = (BERT, samples, BATCH_ROWS, BUCKET_BATCHES, TRAINING_TOKENS, LEARNING_RATE)
    folder = cache_dir() / "bert-peer" / _digest((recipe, corpus.training))
    answers = folder / f"labels-{_digest(corpus.tests)}.json"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            _fine_tune(corpus.training, samples, folder.with_suffix(".partial"))
            folder.with_suffix(".partial").rename(folder)
        if not answers.exists():
            found = {
                name: top_classes(str(folder), _texts(rows), bfloat16=has_bfloat16())
                for name, rows in corpus.tests.items()
            }
            answers.with_suffix(".partial").write_text(json.dumps(found))
            answers.with_suffix(".partial").rename(answers)
    labels: dict[str, list[str]] = json.loads(answers.read_text())
    return labels


def _fine_tune(rows: list[Example], samples: int, target: Path) -> None:
    torch.manual_seed(0)
    labels = sorted({row.label for row in rows})
    tokenizer = transformers.AutoTokenizer.from_pretrained(BERT)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        BERT, id2label=dict(enumerate(labels))
    ).train()
    batches = list(_batches(rows, samples))
    optimiser = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(
        optimiser, int(WARM_UP_SHARE * len(batches)), len(batches)
    )
    started, losses = time.perf_counter(), []
    for step, batch in enumerate(batches, 1):
        inputs = tokenizer(
            _texts(batch),
            padding=True,
            pad_to_multiple_of=16,  # kernels are compiled and kept for each shape
            truncation=True,
            max_length=TRAINING_TOKENS,
            return_tensors="pt",
        )
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16()):
            loss = model(**inputs, labels=torch.tensor([labels.index(r.label) for r in batch])).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        if step % BUCKET_BATCHES == 0 or step == len(batches):
            recent, seconds = fmean(losses[-BUCKET_BATCHES:]), time.perf_counter() - started
            log.info("BERT step %d of %d, loss %.3f, %.0f s", step, len(batches), recent, seconds)
    model.save_pretrained(target)
    tokenizer.save_pretrained(target)


def _batches(rows: list[Example], samples: int) -> Iterator[list[Example]]:
    """Drawn as pasp's own training draws them, with similar lengths together."""
    draw, order = BalancedDraw(((row.label, row) for row in rows), seed=0), random.Random(0)
    for drawn in range(0, samples, BUCKET_BATCHES * BATCH_ROWS):
        bucket = draw.evenly(min(BUCKET_BATCHES * BATCH_ROWS, samples - drawn))
        bucket.sort(key=lambda row: len(row.text))
        batches = [bucket[at : at + BATCH_ROWS] for at in range(0, len(bucket), BATCH_ROWS)]
        yield from order.sample(batches, len(batches))


def _texts(rows: list[Example]) -> list[str]:
    return [in_context(row.text, row.context) for row in rows]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the reference run's files; else the starter")
    parser.add_argument("--samples", type=int, default=FINE_TUNING_SAMPLES)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    corpus = load_corpus(arguments.data)
    print(json.dumps({"bert_macro_f1": macro_f1(corpus, bert_labels(corpus, arguments.samples))}))


if __name__ == "__main__":
    main()
