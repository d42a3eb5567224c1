"""Texts for the review queue, with verdicts whose scores a test chooses."""

from common.domain.verdict import Evidence, Item, Verdict
from common.store.reviews import Sighting, keep_for_review


def sighting(text, score=0.5, times=1, context="", candidate=None):
    """Sent to review as gambling, with its last two characters as evidence."""
    span = Evidence(len(text) - 2, len(text), text[-2:], "下注")
    scores = {"gambling": score, "abuse": 0.0}
    verdict = Verdict("gambling", "博彩", True, "review", scores, "招赌", (span,), (), "v1", "p")
    return Sighting(Item(text, context), verdict, times, candidate)


def keep(engine, *sightings):
    with engine.begin() as db:
        keep_for_review(db, sightings)
