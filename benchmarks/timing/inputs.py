"""What the steps are given. A word in capitals in a step names a method of `Inputs`.

Each method makes what it names afresh, so any step can run alone.
"""

import random
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

import psutil
import sqlalchemy as sa
from sqlalchemy import Connection

from benchmarks.data import training_files
from benchmarks.moderating.programs import PASP
from benchmarks.timing.meter import Cost
from common.config import CoordinatorConfig, load_config
from common.domain.example import Example
from common.domain.verdict import Item, Verdict
from common.errors import PaspError
from common.models.compact.model import RECIPE
from common.readers.examples import read_examples
from common.readers.policy_file import default_policy, dump_policy
from common.readers.word_lists import usable_phrases
from common.store.fixes import submit_fix
from common.store.model_files import ModelFiles
from common.store.policies import policy_in_force
from common.store.releases import promote
from common.store.reviews import Sighting, answer_review, claim_review, keep_for_review
from common.store.tables import attempts, examples, jobs, versions
from common.store.versions import champion
from common.store.word_lists import list_phrases
from pasp.experiments.agreement import HEADER, blind_sample
from pasp.files.plain_rows import write_rows
from pasp.local import connected
from pasp.starter import starter_examples
from services.console.accounts import add_user
from services.console.roles import Role

ADMIN, PASSWORD = "timer", "only for a throwaway home"
# The usual size of each input that has one.
SIZES = {
    "TEXT": (100, "characters"),
    "ROWS": (5_000, "rows"),
    "POSTS": (100, "rows"),
    "ITEMS": (100, "texts"),
    "WORDS": (1_000, "phrases"),
    "LISTED": (1_000, "phrases"),
    "PARKED": (10, "jobs"),
    "SOURCES": (CoordinatorConfig().episodes_per_job, "sources"),
    "GROUPS": (RECIPE.groups_per_step, "groups"),
}


def run_pasp(*words: object) -> Cost:
    command, pipe, cost = [*PASP, *map(str, words)], subprocess.PIPE, Cost()
    with psutil.Popen(command, stdin=pipe, stdout=subprocess.DEVNULL, stderr=pipe) as process:
        try:
            errors = cost.of_program(process, PASSWORD.encode())
        except KeyboardInterrupt:
            process.terminate()
            process.wait()  # it stops its servers through files of the home, which goes next
            raise
    if process.returncode:
        raise PaspError(f"`pasp {' '.join(command[len(PASP) :])}` failed: {errors.decode()}")
    return cost


@cache
def real_rows(data: Path | None) -> list[Example]:
    files = training_files(data) if data else []
    rows = [row for path in files for row in read_examples(path, default_policy())]
    return rows or starter_examples()


@contextmanager
def transaction() -> Iterator[Connection]:
    with connected() as (_, engine), engine.begin() as db:
        yield db


@dataclass
class Inputs:
    folder: Path
    data: Path | None
    scale: int

    def __post_init__(self) -> None:
        self._dice, self._numbers = random.Random(self.scale), count(1)
        self._by_label: dict[str, list[str]] = {}
        for row in real_rows(self.data):
            self._by_label.setdefault(row.label, []).append(row.text)

    def filled(self, word: str) -> object:
        return getattr(self, word.lower())() if word.isupper() else word

    def size(self, name: str) -> int:
        return SIZES[name][0] * self.scale

    def examples(self, count: int) -> list[Example]:
        """New texts, each the halves of two real ones of its label."""
        made = []
        for first in self._dice.choices(real_rows(self.data), k=count):
            second = self._dice.choice(self._by_label[first.label])
            text = first.text[: len(first.text) // 2] + second[len(second) // 2 :]
            made.append(Example(f"{text[:500]}{next(self._numbers)}", first.label))
        return made

    def text(self) -> str:
        """Of violations, which have evidence to be found."""
        size = self.size("TEXT")
        fraud = self._dice.choices(self._by_label["fraud"], k=size)
        return f"{next(self._numbers)}{''.join(fraud)}"[:size]

    def items(self) -> list[str]:
        return [row.text for row in self.examples(self.size("ITEMS"))]

    def rows(self) -> Path:
        return self.table(self.examples(self.size("ROWS")))

    def posts(self) -> Path:
        return self.table(self.examples(self.size("POSTS")))

    def stored(self) -> str:
        """The text of a row that has been attacked."""
        attacked = sa.select(examples.c.text).join(attempts, attempts.c.source_id == examples.c.id)
        with transaction() as db:
            return db.execute(attacked.limit(1)).scalar_one()

    def words(self) -> Path:
        rows, path = self.examples(self.size("WORDS")), self.new(".txt")
        phrases = ("".join(filter(str.isalnum, row.text))[-8:] for row in rows)
        path.write_text("\n".join(phrases), "utf-8")
        return path

    def listed(self) -> Path:
        path = self.words()
        with transaction() as db:
            list_phrases(db, ADMIN, usable_phrases(path.read_text("utf-8").split()), None)
        return path

    def table(self, rows: Sequence[Example]) -> Path:
        write_rows(path := self.new(".csv"), ("text", "label"), [(r.text, r.label) for r in rows])
        return path

    def new(self, suffix: str = "") -> Path:
        return self.folder / f"{next(self._numbers)}{suffix}"

    def csv(self) -> Path:
        return self.new(".csv")

    def xlsx(self) -> Path:
        return self.new(".xlsx")

    def png(self) -> Path:
        return self.new(".png")

    def archive(self) -> Path:
        """Where the backup goes."""
        return self.folder / "backup.zip"

    def backup(self) -> Path:
        if not self.archive().exists():
            run_pasp("backup", self.archive())
        return self.archive()

    def export(self) -> Path:
        if not (path := self.folder / "export").exists():
            run_pasp("export", path)
        return path

    def policy(self) -> Path:
        with transaction() as db:
            (path := self.new(".yaml")).write_text(dump_policy(policy_in_force(db)), "utf-8")
        return path

    def answers(self) -> Path:
        with transaction() as db:
            rows = [[*row[:-1], "yes"] for row in blind_sample(db, 200, seed=0)]
        write_rows(path := self.csv(), HEADER, rows)
        return path

    def name(self) -> str:
        return f"user{next(self._numbers)}"

    def user(self) -> str:
        with transaction() as db:
            add_user(db, ADMIN, name := self.name(), Role.REVIEWER, PASSWORD)
        return name

    def version(self) -> int:
        """One that has files, and is not the champion."""
        with transaction() as db:
            serving = champion(db)
            assert serving is not None
            others = ~versions.c.pruned & (versions.c.folder != serving.folder)
            return db.execute(sa.select(sa.func.min(versions.c.id)).where(others)).scalar_one()

    def previous(self) -> int:
        """The champion, whose place another version has just taken."""
        other = self.version()
        with transaction() as db:
            serving = champion(db)
            assert serving is not None
            promote(db, ModelFiles(load_config()), ADMIN, other, force=True)
        return serving.id

    def waiting(self, approved: bool = False) -> int:
        with transaction() as db:
            post = Example(self.text(), "fraud")
            return submit_fix(db, load_config().fixes, post, ADMIN, "cli", approved=approved).id

    def queued(self) -> int:
        return self.waiting(approved=True)

    def parked(self) -> None:
        row = {"task": "attacker.search", "payload": b"{}", "parked": True}
        with transaction() as db:
            db.execute(sa.delete(jobs))
            db.execute(sa.insert(jobs), [row] * self.size("PARKED"))

    def claimed(self) -> int:
        verdict = Verdict("fraud", "欺诈", True, "review", {"fraud": 0.5}, "", (), (), "v1", "")
        with transaction() as db:
            keep_for_review(db, [Sighting(Item(self.text()), verdict)])
            review = claim_review(db, ADMIN, load_config().review)
        assert review is not None
        return review.id

    def answered(self) -> int:
        review_id = self.claimed()
        with transaction() as db:
            answer_review(db, review_id, ADMIN, "fraud")
        return review_id
