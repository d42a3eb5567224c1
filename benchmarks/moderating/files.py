"""Files against BERT: texts a second, and macro-F1."""

import sys
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.moderating import pipeline
from benchmarks.moderating.corpus import Corpus
from benchmarks.moderating.programs import labels_in, moderate_file, run, write_rows


def speed(corpus: Corpus, model: Path, scratch: Path, count: int) -> dict[str, Any]:
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        hf_hub_download(pipeline.BERT, name)  # so that the peer's time holds no download
    rows = write_rows(scratch / "rows.jsonl", corpus.unique_texts(count))
    output = scratch / "results.jsonl"

    def peer_seconds(*options: str) -> float:
        seconds = run(sys.executable, "-P", pipeline.__file__, rows, output, *options).seconds
        labels_in(output, count)
        return seconds

    ours = moderate_file(model, rows, output).seconds
    labels_in(output, count)
    peer = peer_seconds()
    halved = peer_seconds("--bfloat16") if pipeline.has_bfloat16() else None
    return {
        "file_rows": count,
        "file_texts_per_s": round(count / ours, 1),
        "pipeline_texts_per_s": round(count / peer, 1),
        "file_speedup": round(peer / ours, 1),
        "file_speedup_bfloat16": halved and round(halved / ours, 1),
    }


def quality(corpus: Corpus, model: Path, scratch: Path, bert_samples: int) -> dict[str, Any]:
    """pasp is scored by its served label, and BERT by its top class."""
    from benchmarks.bert_peer import bert_labels, macro_f1

    texts = [row.text for rows in corpus.tests.values() for row in rows]
    output = scratch / "results.jsonl"
    moderate_file(model, write_rows(scratch / "rows.jsonl", texts), output)
    served = iter(labels_in(output, len(texts)))
    by_file = {name: list(islice(served, len(rows))) for name, rows in corpus.tests.items()}
    ours, bert = macro_f1(corpus, by_file), macro_f1(corpus, bert_labels(corpus, bert_samples))
    lead = {name: round(ours[name] - bert[name], 4) for name in ours}
    return {"macro_f1": ours, "bert_macro_f1": bert, "macro_f1_lead": lead}
