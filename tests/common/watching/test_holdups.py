import pytest
import sqlalchemy as sa

from common.domain.decision import Ruling
from common.domain.lineage import Phase
from common.domain.services import PLAYERS, SERVICES
from common.store import endpoint_limits as limits
from common.store.runs import pause_play, update_run
from common.store.tables import examples, experience, replicas
from common.store.usage import add_usage
from common.store.versions import record_ruling
from common.watching.holdups import Cause, find_holdups
from common.watching.sentences import in_english
from common.watching.situation import read_situation
from tests.deployment import GROUPS_PER_VERSION
from tests.watching import ENDPOINT, add_job, add_replicas, in_seconds


@pytest.fixture
def playing(deployment):
    judge = {"endpoint": ENDPOINT, "daily_tokens": 1000}
    deployment.configure({"searches_in_flight": 4}, judge=judge)
    deployment.add_usual_rows()
    run = deployment.start(endless=True)
    deployment.head = deployment.publish()
    deployment.call(update_run, run.id, phase=Phase.PLAY)
    return deployment


def holdups(deployment):
    found = find_holdups(deployment.call(read_situation))
    assert all(in_english(holdup) for holdup in found)
    return [(holdup.cause, holdup.service, holdup.scale) for holdup in found]


def test_a_new_deployment_is_idle(deployment):
    assert holdups(deployment) == [(Cause.IDLE, None, None)]


def test_nothing_is_wrong_while_every_service_has_time_to_spare(playing):
    playing.call(add_replicas)
    assert holdups(playing) == [(Cause.NOTHING, None, None)]


@pytest.mark.parametrize("missing", ["judge", "coordinator"])
def test_a_service_is_missing_if_its_replicas_are_silent_or_unready(playing, missing):
    playing.call(add_replicas, [missing])
    playing.execute(sa.update(replicas).values(seen_at=in_seconds(-60)))
    playing.call(add_replicas, [missing], ready=False)
    playing.call(add_replicas, set(SERVICES) - {missing})
    assert holdups(playing) == [(Cause.NO_REPLICA, missing, missing)]


@pytest.mark.parametrize("slow", PLAYERS)
def test_the_busiest_saturated_service_is_the_one_to_scale(playing, slow):
    playing.call(add_replicas, **dict.fromkeys(SERVICES, 0.82) | {slow: 0.97})
    assert holdups(playing) == [(Cause.SLOW_SERVICE, slow, slow)]


def test_an_old_queue_shows_a_slow_service_too(playing):
    playing.call(add_replicas)
    playing.call(add_job, "defender.verdict", created_at=in_seconds(-90))
    assert holdups(playing) == [(Cause.SLOW_SERVICE, "defender", "defender")]


def test_a_learner_with_a_backlog_is_slow_and_gains_nothing_from_replicas(playing):
    playing.call(add_replicas, attacker=0.9)
    group = {"lineage_id": playing.run.lineage_id, "source_id": 1, "payload": b""}
    playing.execute(sa.insert(experience).values([group] * 2 * GROUPS_PER_VERSION))
    assert holdups(playing) == [(Cause.SLOW_LEARNER, "learner", None)]
    playing.call(update_run, playing.run.id, note="Cannot write to the model store.")
    assert holdups(playing) == [(Cause.HELD_UP, "learner", None)]


def test_jobs_that_wait_for_the_model_store_say_so(playing):
    playing.call(add_replicas)
    playing.call(add_job, "defender.verdict", leased_until=in_seconds(600), error="No store.")
    [holdup] = find_holdups(playing.call(read_situation))
    assert in_english(holdup) == "The defender is held up. No store."


def test_a_standby_does_not_hide_a_busy_learner(playing):
    playing.call(add_replicas, learner=0.95)
    playing.call(add_replicas, ["learner"], learner=0)
    assert holdups(playing) == [(Cause.SLOW_LEARNER, "learner", None)]


@pytest.mark.parametrize(("calls", "gap", "limit"), [(4, 0, "concurrency"), (1, 600, "rate")])
def test_a_service_that_waits_for_its_endpoint_is_not_to_be_scaled(playing, calls, gap, limit):
    playing.call(add_replicas, judge=1)
    playing.call(add_job, "judge.validate", leased_until=in_seconds(600))
    assert holdups(playing) == [(Cause.SLOW_SERVICE, "judge", "judge")]
    playing.call(limits.lock_endpoint, "judge")
    for _ in range(calls):
        playing.call(limits.begin_call, "judge", 4, 600, gap)
    assert holdups(playing) == [(Cause.ENDPOINT_LIMITS, "judge", None)]
    assert find_holdups(playing.call(read_situation))[0].facts["limit"] == limit


def test_a_spent_budget_is_told_apart_from_any_other_pause_of_an_endpoint(playing):
    playing.call(add_replicas)
    playing.call(limits.lock_endpoint, "judge")
    playing.call(limits.pause_endpoint, "judge", 600, "It is down.")
    playing.call(add_job, "judge.align", leased_until=in_seconds(600), error="judge is paused.")
    assert holdups(playing) == [(Cause.ENDPOINT_PAUSED, "judge", None)]
    playing.call(add_usage, "judge", "answered", input_tokens=1000)
    assert holdups(playing) == [(Cause.BUDGET_SPENT, "judge", None)]


def test_an_operators_pause_explains_everything_else(playing):
    playing.call(add_replicas, attacker=1)
    playing.call(pause_play, "someone")
    assert holdups(playing) == [(Cause.PAUSED, None, None)]


def test_approval_and_parked_jobs_do_not_hide_the_service_to_scale(playing):
    playing.call(add_replicas, attacker=1)
    playing.call(record_ruling, playing.head.id, Ruling.AWAITING, [])
    playing.call(add_job, "judge.align", parked=True)
    assert holdups(playing) == [
        (Cause.AWAITING_APPROVAL, None, None),
        (Cause.PARKED_JOBS, "judge", None),
        (Cause.SLOW_SERVICE, "attacker", "attacker"),
    ]


def test_idle_replicas_need_more_searches_in_flight(playing):
    playing.call(add_replicas, [*SERVICES, *PLAYERS])
    assert holdups(playing) == [(Cause.NOTHING, None, None)]
    playing.configure({"searches_in_flight": 2}, judge=playing.config.judge)
    playing.start(endless=True)
    [holdup] = find_holdups(playing.call(read_situation))
    assert holdup.cause is Cause.FEW_SEARCHES
    assert holdup.facts == {"searches_in_flight": 2, "replicas": 6, "suggested": 6}


def test_a_failed_run_gives_its_reason(playing):
    playing.call(add_replicas)
    playing.call(update_run, playing.run.id, phase=Phase.FAILED, note="No {rows}.")
    [holdup] = find_holdups(playing.call(read_situation))
    assert in_english(holdup) == "The last run failed. No {rows}."


def test_a_round_that_cannot_start_is_named_with_its_cause(playing):
    playing.call(add_replicas)
    playing.call(update_run, playing.run.id, phase=Phase.DONE)
    playing.execute(sa.delete(examples).where(examples.c.label == "benign"))
    playing.configure({"endless": True})
    playing.coordinator.tick()
    (holdup,) = find_holdups(playing.call(read_situation))
    assert "Training needs benign rows" in in_english(holdup)
