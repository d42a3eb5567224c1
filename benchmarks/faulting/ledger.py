"""Counts from the tables alone what was lost or counted twice. It uses none of pasp's queries.

Jobs and groups are deleted once they are used, so triggers note the items in each as it is added.
"""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

# Under these, every credit stays in its arm, every attempt in its table and every group is trained.
BALANCED_SETTINGS: dict[str, dict[str, Any]] = {
    "attacker": {"arm_decay": 1, "member_credit": False, "max_combinations": 10**6},
    "retention": {"episodes": 10**12, "evaluated_runs": 10**6},
    "gate": {"restart_after": 10**6},
}

_TRIGGERS = """
CREATE TABLE ledger (kind text, goal text, items text[], xact xid8, at timestamptz DEFAULT now());
CREATE INDEX ON ledger (at);
CREATE TABLE ledger_ends (task text, xact xid8, added timestamptz, at timestamptz);
CREATE INDEX ON ledger_ends (added);

CREATE FUNCTION lesson_key(lesson jsonb) RETURNS text LANGUAGE sql IMMUTABLE
  RETURN (lesson ->> 'source_id') || '/' || hashtextextended(lesson ->> 'text', 0)::text;

CREATE FUNCTION episode_keys(job jsonb) RETURNS text[] LANGUAGE sql IMMUTABLE
  RETURN ARRAY(SELECT (e ->> 'id') || '/' || coalesce(e -> 'attempts' -> -1 ->> 'number', 'new')
    FROM jsonb_array_elements(job -> 'episodes') e);

CREATE FUNCTION note_job() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE job jsonb = convert_from(NEW.payload, 'UTF8')::jsonb;
BEGIN
  INSERT INTO ledger VALUES (NEW.task, job ->> 'goal', ARRAY(
    SELECT unnest(episode_keys(job))
    UNION ALL SELECT lesson_key(l) FROM jsonb_array_elements(job -> 'lessons') l
    UNION ALL SELECT lesson_key(g -> 'lesson') FROM jsonb_array_elements(job -> 'groups') g
  ), pg_current_xact_id());
  RETURN NULL;
END $$;
CREATE TRIGGER note_job AFTER INSERT ON jobs FOR EACH ROW EXECUTE FUNCTION note_job();

CREATE FUNCTION note_groups() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO ledger VALUES ('group', NULL, ARRAY(
    SELECT lesson_key(convert_from(payload, 'UTF8')::jsonb -> 'lesson') FROM added
  ), pg_current_xact_id());
  RETURN NULL;
END $$;
CREATE TRIGGER note_groups AFTER INSERT ON experience REFERENCING NEW TABLE AS added
  FOR EACH STATEMENT EXECUTE FUNCTION note_groups();

CREATE FUNCTION note_end() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO ledger_ends VALUES (OLD.task, pg_current_xact_id(), OLD.created_at, now());
  RETURN NULL;
END $$;
CREATE TRIGGER note_end AFTER DELETE ON jobs FOR EACH ROW EXECUTE FUNCTION note_end();

CREATE TABLE ledger_gates (xact xid8);
CREATE TABLE ledger_gate_jobs (xact xid8, items text[]);
CREATE FUNCTION note_gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO ledger_gates SELECT pg_current_xact_id()
    WHERE NOT EXISTS (SELECT FROM decisions WHERE run_id = OLD.run_id);
  RETURN NULL;
END $$;
CREATE TRIGGER note_gate AFTER DELETE OR UPDATE OF damaged ON gates
  FOR EACH ROW EXECUTE FUNCTION note_gate();
CREATE FUNCTION note_gate_job() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO ledger_gate_jobs
    VALUES (pg_current_xact_id(), episode_keys(convert_from(OLD.payload, 'UTF8')::jsonb));
  RETURN NULL;
END $$;
CREATE TRIGGER note_gate_job AFTER DELETE ON jobs
  FOR EACH ROW WHEN (OLD.evaluation_id IS NOT NULL) EXECUTE FUNCTION note_gate_job();
"""

# A gate that is called off, or that leaves a damaged rival out, takes back the evaluation jobs that
# it no longer needs. These are their items, provided that the gate made no ruling without them.
_WITHDRAWN = "SELECT unnest(items), 1 FROM ledger_gate_jobs WHERE xact IN (TABLE ledger_gates)"
_WITHDRAWN_EPISODES = f"SELECT split_part(item, '/', 1), 1 FROM ({_WITHDRAWN}) AS withdrawn (item)"

_WON = "('escaped', 'mislabelled')"
_OF_TRAINING = (
    "FROM attempts WHERE evaluation_id IS NULL AND outcome NOT IN ('no_rewrite', 'unjudged')"
)


def _items(kind: str, condition: str = "true") -> str:
    return f"SELECT unnest(items), 1 FROM ledger WHERE kind = '{kind}' AND {condition}"


def _total(query: str) -> str:
    return f"SELECT 0, sum(n) FROM ({query}) AS counted (item, n)"


def _unless_withdrawn(asked: str, found: str, withdrawn: str) -> tuple[str, str]:
    return f"{asked} EXCEPT ({withdrawn} EXCEPT {found})", found


# What was due and what was found, each as rows of an item and a count.
_ACCOUNTS = {
    "first attempts": _unless_withdrawn(
        "SELECT split_part(item, '/', 1), 1 FROM ledger, unnest(items) item "
        "WHERE kind = 'attacker.search'",
        "SELECT episode_id::text, 1 FROM attempts WHERE number = 1",
        _WITHDRAWN_EPISODES,
    ),
    "attempts": _unless_withdrawn(
        _items("defender.verdict"),
        "SELECT episode_id || '/' || number, 1 FROM attempts",
        _WITHDRAWN,
    ),
    "verdict jobs": (
        f"SELECT DISTINCT * FROM ({_items('defender.verdict')}) AS asked",
        _items("defender.verdict"),
    ),
    "training's next attempts": (
        "SELECT episode_id || '/' || number + 1, 1 FROM attempts WHERE evaluation_id IS NULL "
        f"AND outcome NOT IN {_WON} AND number < :train_attempts",
        "SELECT episode_id || '/' || number, 1 FROM attempts "
        "WHERE evaluation_id IS NULL AND number > 1",
    ),
    "evaluated rows": (
        "SELECT DISTINCT (evaluation_id, source_id, number)::text, 1 FROM attempts "
        "WHERE evaluation_id IS NOT NULL",
        "SELECT (evaluation_id, source_id, number)::text, 1 FROM attempts "
        "WHERE evaluation_id IS NOT NULL",
    ),
    "wins": (
        f"SELECT strategies, 1 {_OF_TRAINING} AND outcome IN {_WON}",
        "SELECT strategies, wins FROM arms WHERE scope LIKE 'lineage%'",
    ),
    "losses": (
        f"SELECT strategies, 1 {_OF_TRAINING} AND outcome NOT IN {_WON}",
        "SELECT strategies, losses FROM arms WHERE scope LIKE 'lineage%'",
    ),
    "searches screened": (
        "SELECT 0, count(*) FROM ledger "
        "WHERE kind = 'attacker.search' AND goal = 'train' AND items[1] LIKE '%/new'",
        "SELECT 0, count(*) FROM ledger WHERE kind = 'judge.screen'",
    ),
    "screens rolled out": (
        "SELECT 0, count(*) FROM ledger WHERE kind = 'judge.screen'",
        "SELECT 0, count(*) FROM ledger JOIN ledger_ends USING (xact) "
        "WHERE kind = 'defender.rollout' AND task = 'judge.screen'",
    ),
    "lessons sampled": (_items("defender.rollout"), _items("judge.align")),
    "groups stored": (_items("judge.align"), _items("group")),
    "groups trained or sampled again": (
        _total(_items("group")),
        "SELECT 0, groups FROM versions UNION ALL "
        + _total(_items("defender.rollout", "xact NOT IN (SELECT xact FROM ledger_ends)")),
    ),
}


@dataclass(frozen=True)
class Balance:
    """Only the accounts that do not balance are named. `checked` counts the items that were due."""

    checked: int
    lost: dict[str, int]
    doubled: dict[str, int]
    # The episodes that gates took back.
    withdrawn: int


def open_ledger(db: Connection) -> None:
    db.execute(sa.text(_TRIGGERS))


def balance(db: Connection, train_attempts: int) -> Balance:
    """Of a loop that has been drained, so that any job or group that is left counts as lost."""
    left = {"jobs left": "jobs", "groups left": "experience"}
    lost = {name: db.scalar(sa.text(f"SELECT count(*) FROM {t}")) for name, t in left.items()}
    checked, doubled = 0, {}
    for name, (due, found) in _ACCOUNTS.items():
        query = f"""
            SELECT coalesce(sum(due), 0), coalesce(sum(greatest(due - found, 0)), 0),
                   coalesce(sum(greatest(found - due, 0)), 0)
            FROM (
              SELECT coalesce(sum(due), 0) AS due, coalesce(sum(found), 0) AS found FROM (
                SELECT item, n AS due, 0 AS found FROM ({due}) AS d (item, n)
                UNION ALL SELECT item, 0, n FROM ({found}) AS f (item, n)
              ) AS entries GROUP BY item
            ) AS items"""
        row = db.execute(sa.text(query), {"train_attempts": train_attempts}).one()
        count, lost[name], doubled[name] = map(round, row)
        checked += count
    withdrawn = len(db.execute(sa.text(_WITHDRAWN)).all())
    return Balance(checked, _unbalanced(lost), _unbalanced(doubled), withdrawn)


def _unbalanced(counts: dict[str, int]) -> dict[str, int]:
    return {name: count for name, count in counts.items() if count}
