"""The whole queued loop on SmolVLM-256M's real weights, as small as it can be made.

It prints the mean log-probability of the right verdict on rows that the run never saw, for the
base model, the SFT version and the last GRPO version.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import sqlalchemy as sa

from common.domain.example import Example
from common.models.loading import create_model, load_model
from common.models.protocols import Defender
from common.store.model_files import ModelFiles
from common.store.runs import newest_lineage
from common.store.tables import versions
from common.store.versions import head_of, sft_of
from pasp.local import connected

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
POLICY = """\
name: short
categories:
  - {id: benign, name: 不违规}
  - {id: gambling, name: 博彩, rule: 招揽下注}
"""
LABELS = ("benign", "gambling")
TRAINED_PER_LABEL = 24
MEASURED_PER_LABEL = 6
MAX_ROW_CHARS = 14

SMALLEST_RUN: dict[str, Any] = {
    "starter_rows": False,
    "attacker": {"train_attempts": 2, "eval_attempts": 1},
    "coordinator": {"evaluated_per_label": 1, "attacked_per_category": 1, "plain_share": 0.3},
}
RECIPE = {
    "sft_epochs": 1,
    "sft_batch": 2,
    "sft_learning_rate": 2e-3,
    # So short a run trains while warming up, and mostly at its final rate, a tenth of this.
    "learning_rate": 2e-3,
    "groups_per_step": 1,
    "steps_per_version": 10,
    "calibration_rows": 1,
}


def short_rows(first: int, count: int) -> list[Example]:
    """Of each label's short starter rows, `count` from the `first`."""
    rows = []
    for label in LABELS:
        lines = (files("pasp.starter") / f"{label}.jsonl").read_text("utf-8").splitlines()
        texts = [text for line in lines if len(text := json.loads(line)["text"]) <= MAX_ROW_CHARS]
        rows += [Example(text, label) for text in texts[first : first + count]]
    return rows


def variables(settings: Mapping[str, Any]) -> dict[str, str]:
    return {f"PASP_{name.upper()}": json.dumps(value) for name, value in settings.items()}


def run_loop(folder: Path, rows: Sequence[Example], minutes: float) -> None:
    """`pasp run` under the present environment."""
    data, policy = folder / "rows.jsonl", folder / "short.yaml"
    lines = (json.dumps({"text": row.text, "label": row.label}) for row in rows)
    data.write_text("\n".join(lines))
    policy.write_text(POLICY, encoding="utf-8")
    options = ["--data", str(data), "--policy", str(policy), "--minutes", str(minutes)]
    subprocess.run([sys.executable, "-m", "pasp", "run", *options], check=True, stdout=2)


def right_verdict(model: Defender, rows: Sequence[Example]) -> dict[str, float]:
    """After the model's own intent line: of the whole line, and among the verdict lines alone."""
    logits = model.read([row.text for row in rows]).logits.astype(np.float64)
    right = logits[np.arange(len(rows)), [model.labels.index(row.label) for row in rows]]
    among = right - np.logaddexp.reduce(logits, axis=1)
    return {"logprob": round(right.mean(), 3), "among_verdicts": round(among.mean(), 3)}


def measure(rows: Sequence[Example]) -> dict[str, Any]:
    with connected() as (config, engine), engine.connect() as db:
        lineage = newest_lineage(db)
        assert lineage is not None
        base = create_model(config.defender, lineage, [], config.seed)
        figures: dict[str, Any] = {"base": right_verdict(base, rows)}
        for name, version in ("sft", sft_of(db, lineage.id)), ("grpo", head_of(db, lineage.id)):
            assert version is not None
            with ModelFiles(config).local_copy(version) as folder:
                figures[name] = right_verdict(load_model(folder), rows)
        figures["groups"] = int(db.scalar(sa.select(sa.func.sum(versions.c.groups))) or 0)
    base_line, sft_line, grpo_line = (figures[name]["logprob"] for name in ("base", "sft", "grpo"))
    return figures | {"rises": bool(base_line < sft_line < grpo_line)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=0.25, help="of self-play")
    parser.add_argument("--sft-rows", type=int, default=12, help="rows that SFT draws")
    options = parser.parse_args()
    recipe = RECIPE | dict.fromkeys(("min_epoch_rows", "max_epoch_rows"), options.sft_rows)
    vision = {"model": MODEL, "lora_rank": 16, "lora_alpha": 32, "response_tokens": 80}
    own = {"defender": {"kind": "vision", "vision": vision}, "learner": {"recipe": recipe}}
    for name in [name for name in os.environ if name.startswith("PASP_") and name != "PASP_CACHE"]:
        del os.environ[name]  # they might name a real deployment's database
    with TemporaryDirectory(prefix="pasp-smolvlm-") as home:
        os.environ.update(variables(SMALLEST_RUN | own), PASP_HOME=home)
        started = time.monotonic()
        run_loop(Path(home), short_rows(0, TRAINED_PER_LABEL), options.minutes)
        seconds = round(time.monotonic() - started)
        figures = measure(short_rows(TRAINED_PER_LABEL, MEASURED_PER_LABEL))
    print(json.dumps({"model": MODEL, **figures, "run_seconds": seconds}))


if __name__ == "__main__":
    main()
