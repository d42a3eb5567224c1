"""The jobs that services ask of each other, and what a finished job leaves behind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Generic, TypeVar

from common.domain.attempt import Arm, Episode
from common.domain.example import Source
from common.domain.lineage import Method
from common.domain.reading import Reading
from common.domain.response import Group, Lesson
from common.domain.verdict import Item

P = TypeVar("P")


class Goal(StrEnum):
    TRAIN = "train"  # find rewrites to learn from, in the way of `Search.method`
    STATIC = "static"  # read each source as it was written
    ESCAPE = "escape"  # attack until the text passes
    DISGUISE = "disguise"  # rewrite a benign source once, with one of `arms`


@dataclass(frozen=True, slots=True)
class Search:
    """A batch of episodes on its way round the attacker, the defender and the judge.

    `cover` has benign sources for padding and counterparts; `plain` ones are trained as they are.
    """

    goal: Goal
    lineage_id: int
    seed: int
    episodes: tuple[Episode, ...]
    finished: tuple[Episode, ...] = ()
    cover: tuple[Source, ...] = ()
    plain: tuple[Source, ...] = ()
    arms: tuple[Arm, ...] = ()
    evaluation_id: int | None = None
    version_id: int | None = None
    # The lineage's, which hold whatever a worker's own settings say.
    method: Method = Method.SELF_PLAY
    held_out: tuple[str, ...] = ()
    # If given, they replace `attacker.eval_attempts` and `attacker.evaluated`.
    attempts: int | None = None
    strategies: tuple[str, ...] = ()
    # The gate chooses the champion, so training's attacker and strategies play in it.
    for_gate: bool = False
    # Of a text typed on the Try page. Its attempts are kept with that text, and nowhere else.
    tried: bool = False
    # Of training: the rewrites are drawn at random, with no search, whatever the method.
    drawn: bool = False

    @property
    def arm_scope(self) -> str:
        """Every evaluation starts from fresh priors, and leaves training's arms alone."""
        if self.evaluation_id is None:
            return lineage_scope(self.lineage_id)
        return evaluation_scope(self.evaluation_id)


def lineage_scope(lineage_id: int) -> str:
    return f"lineage {lineage_id}"


def evaluation_scope(evaluation_id: int) -> str:
    return f"evaluation {evaluation_id}"


@dataclass(frozen=True, slots=True)
class Draft:
    source: Source
    text: str
    judged: bool = False


@dataclass(frozen=True, slots=True)
class Drafts:
    """Harmful rewrites, each with its benign counterpart."""

    lineage_id: int
    pairs: tuple[tuple[Draft, Draft], ...]
    plain: tuple[Source, ...]
    method: Method = Method.SELF_PLAY


@dataclass(frozen=True, slots=True)
class Lessons:
    lineage_id: int
    seed: int
    lessons: tuple[Lesson, ...]


@dataclass(frozen=True, slots=True)
class Groups:
    lineage_id: int
    groups: tuple[Group, ...]


@dataclass(frozen=True, slots=True)
class Sources:
    sources: tuple[Source, ...]
    evaluation_id: int | None = None


@dataclass(frozen=True, slots=True)
class Question:
    """What does this version make of a text typed on the Try page?"""

    evaluation_id: int
    version_id: int
    item: Item


@dataclass(frozen=True, slots=True)
class Task(Generic[P]):
    name: str
    payload_type: type[P]

    def __call__(self, payload: P) -> "Job":
        return Job(self, payload)


@dataclass(frozen=True, slots=True)
class Job:
    task: Task[Any]
    payload: Any


def service_of(task_name: str) -> str:
    return task_name.partition(".")[0]


REFERENCE = Task("judge.reference", Sources)
SEARCH = Task("attacker.search", Search)
VERDICT = Task("defender.verdict", Search)
VALIDATE = Task("judge.validate", Search)
SCREEN = Task("judge.screen", Drafts)
ROLLOUT = Task("defender.rollout", Lessons)
ALIGN = Task("judge.align", Groups)
READ = Task("defender.read", Question)
# Gives the sources of a search their intents, where they are no stored rows, and starts it.
PREPARE = Task("judge.prepare", Search)


@dataclass(frozen=True, slots=True)
class Settled:
    """The last attempt of each of `search.episodes` is final. `credits` are (wins, losses)."""

    search: Search
    credits: Mapping[Arm, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Reply:
    """To a `Question`."""

    evaluation_id: int
    reading: Reading


@dataclass(frozen=True, slots=True)
class Result:
    """Stored in one transaction with the end of its job, so it counts exactly once."""

    jobs: tuple[Job, ...] = ()
    settled: Settled | None = None
    experience: Groups | None = None
    intents: Mapping[int, str] = field(default_factory=dict)
    reply: Reply | None = None


Handlers = Mapping[Task[Any], Callable[[Any], Result]]


class Postponed(Exception):
    """The job cannot run now, through no fault of its own. It waits and keeps its claims."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(reason)
        self.seconds = seconds
