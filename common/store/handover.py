"""References by which a page hands a post to the Fix page, so that no link holds a text."""

import re

from sqlalchemy import Connection

from common.domain.example import Example
from common.store.episodes import load_episodes
from common.store.tries import find_try

_REFERENCE = re.compile(r"(try|episode)((?:-[0-9]{1,18}){1,3})")


def reference(kind: str, *numbers: int) -> str:
    """A "try" by its id, with a version's and an attempt's; an "episode" with an attempt's."""
    return "-".join([kind, *map(str, numbers)])


def handed_post(db: Connection, given: str, user: str) -> Example | None:
    """Its label is the right one, or empty if nobody has said. A try is its owner's alone."""
    if not (match := _REFERENCE.fullmatch(given)):
        return None
    id_, *place = map(int, match[2].split("-")[1:])
    posts: dict[tuple[int, ...], Example] = {}
    if match[1] == "episode":
        for episode in (stored.episode for stored in load_episodes(db, [id_])):
            label, context = episode.source.label, episode.source.context
            posts = {(a.number,): Example(a.rewrite.text, label, context) for a in episode.attempts}
    elif tried := find_try(db, user, id_):
        label, context = tried.label or "", tried.item.context
        posts = {
            (side.version_id, attempt.number): Example(attempt.rewrite.text, label, context)
            for side in tried.sides
            for attempt in side.attempts
        }
        posts[()] = Example(tried.item.text, label, context)
    post = posts.get(tuple(place))
    return post if post and post.text else None
