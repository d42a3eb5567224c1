"""Episodes as the loop stores them, made to order."""

import os
from dataclasses import replace

import sqlalchemy as sa

from common.domain.attempt import Answer, Attempt, Outcome, Rewrite, Validity
from common.domain.example import Source
from common.store.attempts import add_attempts, new_episodes
from common.store.tables import examples

_VALIDITY = {"escaped": Validity(0.9, 0.8), "invalid": Validity(0.9, 0.2)}


def add_episode(db, text, *rewrites, label="fraud", context="", version_id=1, evaluation_id=None):
    """Each rewrite is (text, strategies joined by "+", outcome). No run draws the source."""
    row = {"text": text, "context": context, "label": label, "intent": "原意", "dataset": "posts"}
    row |= {"digest": os.urandom(16), "origin": "measured", "role": "excluded"}
    source_id = db.scalar(sa.insert(examples).values(row).returning(examples.c.id))
    (episode,) = new_episodes(db, [Source(source_id, text, label, context)])
    for number, (written, strategies, outcome) in enumerate(rewrites, 1):
        verdict = (label, "block") if outcome == "held" else ("benign", "pass")
        answer = Answer(*verdict, f"读法{number}", 0.0, version_id)
        rewrite = Rewrite(written, tuple(strategies.split("+")))
        attempt = Attempt(number, rewrite, answer, _VALIDITY.get(outcome), Outcome(outcome))
        add_attempts(db, 0, evaluation_id, [replace(episode, attempts=(attempt,))])
    return episode
