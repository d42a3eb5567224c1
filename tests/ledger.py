"""Checks from the tables alone that no job was lost or counted twice.

Triggers keep a copy of every job and group, since their rows are deleted once they are used.
"""

import json
from collections import Counter

import sqlalchemy as sa

_TRIGGERS = """
CREATE TABLE ledger (task text, payload bytea);
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO ledger VALUES (coalesce(to_jsonb(NEW) ->> 'task', 'group'), NEW.payload);
  RETURN NULL;
END $$;
CREATE TRIGGER keep AFTER INSERT ON jobs FOR EACH ROW EXECUTE FUNCTION keep();
CREATE TRIGGER keep AFTER INSERT ON experience FOR EACH ROW EXECUTE FUNCTION keep();
"""
_WON = ("escaped", "mislabelled")


def open_ledger(db):
    db.execute(sa.text(_TRIGGERS))


def check_ledger(db, train_attempts):
    """Arms must neither decay, nor be dropped, nor credit their members; no group goes stale."""

    def rows(query):
        return db.execute(sa.text(query)).all()

    def kept(task):
        return [json.loads(p) for (p,) in rows(f"SELECT payload FROM ledger WHERE task = '{task}'")]

    def lessons(groups):
        return Counter((group["lesson"]["source_id"], group["lesson"]["text"]) for group in groups)

    assert rows("SELECT id FROM jobs UNION ALL SELECT id FROM experience") == []

    visits = kept("attacker.search") + kept("defender.verdict")
    begun = {episode["id"]: job["goal"] for job in visits for episode in job["episodes"]}
    ended = rows(
        "SELECT episode_id, array_agg(number ORDER BY number), array_agg(outcome ORDER BY number) "
        "FROM attempts GROUP BY 1"
    )
    assert {episode for episode, _, _ in ended} == begun.keys()
    for episode, numbers, outcomes in ended:
        assert numbers == ([0] if begun[episode] == "static" else [*range(1, len(numbers) + 1)])
        if begun[episode] == "train":
            assert not set(outcomes[:-1]) & set(_WON)
            assert outcomes[-1] in _WON or len(outcomes) == train_attempts
    assert not rows(
        "SELECT 1 FROM attempts WHERE evaluation_id IS NOT NULL "
        "GROUP BY evaluation_id, source_id, number HAVING count(*) > 1"
    )

    assert rows(
        "SELECT strategies, wins, losses FROM arms WHERE scope LIKE 'lineage%' ORDER BY 1"
    ) == rows(
        f"SELECT strategies, count(*) FILTER (WHERE outcome IN {_WON}), "
        "count(*) FILTER (WHERE outcome IN ('held', 'invalid')) FROM attempts "
        "WHERE evaluation_id IS NULL AND outcome NOT IN ('no_rewrite', 'unjudged') "
        "GROUP BY 1 ORDER BY 1"
    )

    searches = {job["seed"] for job in visits if job["goal"] == "train"}
    assert len(kept("judge.screen")) == len(searches) > 0
    asked = lessons({"lesson": one} for job in kept("defender.rollout") for one in job["lessons"])
    assert asked == lessons(g for job in kept("judge.align") for g in job["groups"])
    assert asked == lessons(kept("group"))

    ((trained,),) = rows("SELECT sum(groups) FROM versions")
    assert trained == asked.total() > 0
