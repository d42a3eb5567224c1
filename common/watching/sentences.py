"""A holdup in one English sentence, with its remedy."""

from common.watching.holdups import Cause, Holdup

_SENTENCES = {
    Cause.PAUSED: "Self-play is paused; `pasp resume` goes on.",
    Cause.NO_REPLICA: "No {service} is ready; start one, or see its log.",
    Cause.BUDGET_SPENT: (
        "The {service} has used {spent:,.10g} of its daily {cap:,.10g}; "
        "raise {setting}, or wait until 00:00 UTC."
    ),
    Cause.ENDPOINT_PAUSED: "The endpoint {endpoint} is paused. {reason}",
    Cause.HELD_UP: "The {service} is held up. {reason}",
    Cause.RUN_FAILED: "The last run failed. {note}",
    Cause.AWAITING_APPROVAL: (
        "{version} passed the gate and waits for approval; `pasp promote {version_id}` serves it."
    ),
    Cause.PARKED_JOBS: "Jobs that kept failing are parked ({parked:,}); see `pasp jobs list`.",
    Cause.SLOW_LEARNER: (
        "The learner sets the pace ({busy:.0%} busy, {waiting:,} groups unpublished); "
        "give it more cores or GPUs, since a second replica only stands by."
    ),
    Cause.ENDPOINT_LIMITS: (
        "The endpoint {endpoint} is at its {limit} limit ({calls} of {concurrency} calls in "
        "flight); raise that, since more replicas would share it."
    ),
    Cause.SLOW_SERVICE: (
        "The {service} sets the pace ({busy:.0%} busy, {waiting:,} in its queue, the oldest for "
        "{oldest_seconds:.0f} s); scale it beyond {replicas}."
    ),
    Cause.FEW_SEARCHES: (
        "{searches_in_flight} searches cannot keep {replicas} replicas busy; "
        "raise coordinator.searches_in_flight to {suggested}."
    ),
    Cause.IDLE: "No run is under way.",
    Cause.NOTHING: "Nothing holds the loop back.",
}


def in_english(holdup: Holdup) -> str:
    return _SENTENCES[holdup.cause].format(service=holdup.service, **holdup.facts)
