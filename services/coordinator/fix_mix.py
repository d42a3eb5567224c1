"""What training takes from fixes: their posts, their variants and their look-alikes."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

import sqlalchemy as sa
from sqlalchemy import Connection

from common.config import Config
from common.domain.example import Source
from common.domain.fix import FixState
from common.domain.lineage import Lineage
from common.jobs.tasks import SCREEN, SEARCH, Drafts, Job, Search
from common.store import sources
from common.store.attempts import new_episodes
from common.store.fixes import PINNED
from common.store.tables import examples, fixes
from services.coordinator.look_alikes import look_alikes

# A drawn variant costs a fraction of a searched one, and a search finds what is still missed.
DRAWN_SHARE = 0.5
# Of the rows that are trained against a fix. The others keep it from hinging on one difference.
LOOK_ALIKE_SHARE = 0.5
# Look-alikes are sought among this many rows of each label, for this many posts of each.
SEARCHED_ROWS, FURTHER_POSTS = 30_000, 100


class FixMix:
    """Puts fixes in the place of ordinary sources in training's searches."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._dice = random.Random(config.seed)
        self._look_alikes: dict[int, list[int]] = {}
        self._sought_in: tuple[int, str] | None = None
        # Shares add up here until they make a whole.
        self._owed: dict[str, float] = defaultdict(float)

    def jobs(
        self,
        db: Connection,
        lineage: Lineage,
        inputs: str,
        rows: sources.Condition,
        searches: Sequence[Search],
    ) -> list[Job]:
        """`rows` are those that may be played, and `inputs` changes with them."""
        settings = self._config.fixes
        size = self._config.coordinator.episodes_per_job
        learning = self._posts(db, lineage, [FixState.TRAINING], settings.per_round)
        learnt = self._posts(db, lineage, [FixState.GATING, FixState.SHIPPED], size)
        self._seek(db, (lineage.id, inputs), rows, learning + learnt)
        share = min(settings.share, settings.share_per_fix * len(learning))
        jobs: list[Job] = []
        for search in searches:
            posts = []
            if learning and self._due("search", share):
                search = replace(search, drawn=bool(self._due("drawn", DRAWN_SHARE)))
                posts = self._in_turn(learning, len(search.episodes))
            elif learnt:
                # A few fixes need no more than a turn now and then.
                slots = min(settings.shipped_share * len(search.episodes), len(learnt) / 4)
                posts = self._in_turn(learnt, self._due("slot", slots))
            jobs += self._mixed(db, rows, search, posts) if posts else [SEARCH(search)]
        return jobs

    def _mixed(
        self, db: Connection, rows: sources.Condition, search: Search, posts: list[Source]
    ) -> list[Job]:
        """Each post takes one episode, with its part of the cover and of the plain rows.

        A violation is rewritten, and its look-alikes get the same disguises. A benign post is the
        mirror image: its look-alikes are rewritten, and it gets their disguises.
        """
        episodes, cover = list(search.episodes), list(search.cover)
        near_ids = [self._some_look_alike(post) for post in posts]
        near = {row.id: row for row in sources.sources_by_id(db, near_ids, rows)}
        attacked, counterparts, plain = [], [], []
        for at, (post, near_id) in enumerate(zip(posts, near_ids, strict=True)):
            ordinary = cover[at % len(cover)] if post.harmful else episodes[at].source
            other = near.get(near_id, ordinary) if self._chance(LOOK_ALIKE_SHARE) else ordinary
            if post.protected or self._chance(2 * self._config.coordinator.plain_share):
                plain += [post, near.get(near_id, ordinary)]
            if not post.protected:
                attacked.append(post if post.harmful else other)
                counterparts.append(other if post.harmful else post)
        usual = 1 - len(posts) / len(episodes)
        counterparts *= self._config.attacker.rewrites_per_source
        search = replace(
            search,
            episodes=(*new_episodes(db, attacked), *episodes[len(attacked) :]),
            cover=(*counterparts, *cover[len(counterparts) :]),
            plain=(*_part(search.plain, usual), *(row for row in plain if not row.protected)),
        )
        jobs = [SEARCH(search)]
        # These go straight to training, past the attacker.
        if protected := tuple(row for row in plain if row.protected):
            jobs.append(SCREEN(Drafts(search.lineage_id, (), protected, search.method)))
        return jobs

    def _posts(
        self, db: Connection, lineage: Lineage, states: Sequence[FixState], most: int
    ) -> list[Source]:
        own = fixes.c.state.in_(states) & (fixes.c.lineage_id == lineage.id)
        some = sa.select(fixes.c.source_id).where(own).order_by(sa.func.random()).limit(most)
        ready = ~sources.NEEDS_INTENT & examples.c.label.in_(lineage.labels)
        return sources.sources_by_id(db, db.scalars(some).all(), ready)

    def _seek(
        self, db: Connection, key: tuple[int, str], rows: sources.Condition, posts: list[Source]
    ) -> None:
        """For further fixes too, since reading the rows is most of the cost."""
        if key != self._sought_in:
            self._look_alikes, self._sought_in = {}, key
        if not (due := [post for post in posts if post.id not in self._look_alikes]):
            return
        new = PINNED & ~sources.id_among(examples.c.id, self._look_alikes)
        ready = rows & ~examples.c.protected & examples.c.intent.is_not(None)
        wanted = list({*due, *sources.load_sources(db, new, FURTHER_POSTS)})
        self._look_alikes |= look_alikes(wanted, sources.load_sources(db, ready, SEARCHED_ROWS))

    def _some_look_alike(self, post: Source) -> int:
        return self._dice.choice(self._look_alikes.get(post.id) or [0])

    def _in_turn(self, posts: list[Source], count: int) -> list[Source]:
        return list(islice(cycle(self._dice.sample(posts, len(posts))), count))

    def _chance(self, probability: float) -> bool:
        return self._dice.random() < probability

    def _due(self, name: str, share: float) -> int:
        whole, self._owed[name] = divmod(self._owed[name] + share, 1)
        return int(whole)


def _part(rows: Sequence[Source], share: float) -> Sequence[Source]:
    """Of both kinds alike, though violations come first."""
    cut = round(len(rows) * (1 - share) / 2)
    return rows[cut : len(rows) - cut]
