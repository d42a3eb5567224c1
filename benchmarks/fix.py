"""Fixes 20 posts that the champion misses, and measures what is served three minutes later.

The posts, and the benign rows on which false positives are counted, are withheld from the training
files. The variants come from seeds and padding that the loop never sees.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from benchmarks.data import training_files
from benchmarks.homes import throwaway_home
from common.config import Config
from common.domain.example import Example, Source, in_context
from common.domain.fix import UNDER_WAY
from common.domain.lineage import Version
from common.domain.policy import BENIGN
from common.domain.verdict import Item
from common.errors import PaspError
from common.readers.examples import read_examples
from common.readers.near_duplicates import clusters, similar_pairs
from common.readers.policy_file import default_policy
from common.store.fixes import count_fixes, submit_fix
from common.store.importing import Batch, import_examples
from common.store.model_files import ModelFiles
from common.store.runs import ask_for_gate, newest_run
from common.store.tables import decisions, versions
from common.store.versions import champion, head_of
from pasp.commands.setup import prepare_database
from pasp.local import connected, services_running
from pasp.starter import starter_examples
from services.attacker.drafts import any_arm
from services.attacker.rewriter import Brief
from services.attacker.rules import RuleRewriter
from services.judge.rules import RuleJudge

POSTS, VARIANTS_PER_POST = 20, 100
WITHHELD_SHARE, MAX_WITHHELD_BENIGN = 0.25, 4_000
WARM_UP_VERSIONS = 4
TUNABLE = ("PASP_FIXES__", "PASP_LEARNER__", "PASP_GATE__")

Rows = Sequence[Example | Source]


def split(data: Path | None) -> tuple[list[Batch], list[Example]]:
    """The files to import, and the withheld rows, of which none resembles an imported one."""
    files = {"corpus": list(starter_examples())}
    if data:
        files = {path.name: read_examples(path, default_policy()) for path in training_files(data)}
    rows = [(name, row) for name, examples in files.items() for row in examples]
    pairs = similar_pairs([in_context(row.text, row.context) for _, row in rows])
    groups = clusters(len(rows), pairs)
    chosen = random.Random(0).sample(groups, round(WITHHELD_SHARE * len(groups)))
    benign = [group for group in chosen if rows[group[0]][1].label == BENIGN]
    harmful = [group for group in chosen if rows[group[0]][1].label != BENIGN]
    withheld = harmful + benign[:MAX_WITHHELD_BENIGN]
    gone = {at for group in withheld for at in group}
    kept = [row for at, row in enumerate(rows) if at not in gone]
    batches = [Batch(name, "train", [row for file, row in kept if file == name]) for name in files]
    return batches, [rows[group[0]][1] for group in withheld]


def labels_given(config: Config, version: Version, rows: Rows) -> list[str]:
    from common.models.loading import load_model
    from services.defender.moderators import moderator_of

    with ModelFiles(config).local_copy(version) as folder:
        model = moderator_of(load_model(folder), folder, default_policy(), "", intent_line=True)
    return [found.label for found in model.screen([Item(row.text, row.context) for row in rows])]


def fresh_variants(posts: Sequence[Example], cover: Sequence[str], seed: int) -> list[Source]:
    """Under one to three strategies each, and accepted by the judge. Protected posts get none."""
    from common.readers.minors import is_protected

    rewriter, judge, dice = RuleRewriter(), RuleJudge(), random.Random(f"variants {seed}")
    plain = [Source(at, p.text, p.label, p.context) for at, p in enumerate(posts)]
    plain = [source for source in plain if not is_protected(posts[source.id])]
    known = [
        replace(s, intent=i) for s, i in zip(plain, judge.reference_intents(plain), strict=True)
    ]
    briefs = [
        Brief(source, (any_arm(rewriter.strategies, dice),), dice.getrandbits(62), cover=cover)
        for source in known * VARIANTS_PER_POST
    ]
    made = [(b.source, r.text) for b, r in zip(briefs, rewriter.rewrite(briefs), strict=True) if r]
    judged = zip(made, judge.validate(made), strict=True)
    return [replace(source, text=text) for (source, text), said in judged if said and said.valid]


def flagged_share(config: Config, version: Version, rows: Rows) -> float:
    labels = labels_given(config, version, rows)
    return round(sum(label != BENIGN for label in labels) / len(labels), 4)


class Stack:
    """The running services, and ways to wait for them."""

    def __init__(self, engine: Engine, check: Callable[[], object]) -> None:
        self.engine, self._check = engine, check

    def until(self, condition: Callable[[Connection], object]) -> None:
        while True:
            self._check()
            with self.engine.begin() as db:
                if condition(db):
                    return
            time.sleep(0.5)

    def serving(self) -> Version:
        with self.engine.connect() as db:
            version = champion(db)
        assert version is not None, "the warm-up gives one"
        return version

    def warm_up(self) -> None:
        """SFT, some self-play and a gate."""
        gated = sa.exists().where(
            decisions.c.version_id == versions.c.id, versions.c.generation > 0
        )

        def has_played(db: Connection) -> bool:
            head = (run := newest_run(db)) and head_of(db, run.lineage_id)
            return bool(head and head.generation >= WARM_UP_VERSIONS)

        def was_gated(db: Connection) -> bool:
            if not (done := bool(db.scalar(sa.select(gated)))):
                ask_for_gate(db)
            return done

        self.until(has_played)
        self.until(was_gated)


def measure(
    config: Config, stack: Stack, withheld: Sequence[Example], seed: int, seconds: float
) -> dict[str, object]:
    harmful, benign = ([r for r in withheld if (r.label == BENIGN) == b] for b in (False, True))
    before = stack.serving()
    given = zip(harmful, labels_given(config, before, harmful), strict=True)
    missed = [row for row, label in given if label == BENIGN]
    if len(missed) < POSTS:
        raise PaspError(f"The champion misses only {len(missed)} withheld posts. Give more data.")
    posts = random.Random(seed).sample(missed, POSTS)
    with stack.engine.begin() as db:
        for post in posts:
            submit_fix(db, config.fixes, post, "benchmark", "cli", approved=True)
    start, after, served_after = time.monotonic(), before, None

    def is_over(db: Connection) -> bool:
        nonlocal after, served_after
        serving, spent = champion(db), time.monotonic() - start
        if serving and serving.id != after.id and spent <= seconds:
            after, served_after = serving, round(spent, 1)
        return spent >= seconds or count_fixes(db).keys().isdisjoint(UNDER_WAY)

    stack.until(is_over)
    with stack.engine.connect() as db:
        states = count_fixes(db)
    variants = fresh_variants(posts, [row.text for row in benign], seed)
    others = [row for row in harmful if row not in posts]
    measured: dict[str, Rows] = {"variants_caught": variants, "plain_fpr": benign, "recall": others}
    figures = {}
    for name, rows in measured.items():
        figures[f"{name}_before"] = flagged_share(config, before, rows)
        figures[name] = flagged_share(config, after, rows)
    right = zip(labels_given(config, after, posts), posts, strict=True)
    return {
        "caught": flagged_share(config, after, posts),
        "labelled_rightly": sum(label == post.label for label, post in right) / POSTS,
        **figures,
        "fpr_rise_points": round(100 * (figures["plain_fpr"] - figures["plain_fpr_before"]), 2),
        "seconds_to_serve": served_after,
        "versions": after.generation - before.generation,
        "states": states,
        "missed": len(missed),
        "variants": len(variants),
        "benign_rows": len(benign),
    }


def run(data: Path | None, seed: int, seconds: float, prepared: Path | None) -> dict[str, object]:
    batches, withheld = split(data)
    # Without --data the starter corpus stands for a user's file, so it must not train twice.
    with throwaway_home({"starter_rows": bool(data)}, TUNABLE) as home:
        os.environ["PASP_HOME"] = str(prepared or home)
        print("Training the champion.", file=sys.stderr)
        with connected() as (config, engine):
            with engine.begin() as db:
                prepare_database(db)
                import_examples(db, batches)
            with services_running(config, endless=True) as services:
                Stack(engine, services.check).warm_up()
        if prepared:
            subprocess.run(["cp", "-aT", prepared, home], check=True)  # owners too
            os.environ["PASP_HOME"] = str(home)
        with connected() as (config, engine), services_running(config, endless=True) as services:
            stack = Stack(engine, services.check)
            with engine.connect() as db:
                newest = db.scalar(sa.select(sa.func.max(versions.c.id)))
            # As in a deployment, the loop is in full swing when the fixes come.
            stack.until(lambda db: db.scalar(sa.select(sa.func.max(versions.c.id))) != newest)
            print("Fixing.", file=sys.stderr)
            return measure(config, stack, withheld, seed, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the reference run's files")
    parser.add_argument("--seed", type=int, default=0, help="picks the posts and their variants")
    parser.add_argument("--seconds", type=float, default=180, help="from submission to measuring")
    parser.add_argument("--prepared", type=Path, help="keeps the trained home, for the same data")
    given = parser.parse_args()
    try:
        print(json.dumps(run(given.data, given.seed, given.seconds, given.prepared)))
    except PaspError as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    main()
