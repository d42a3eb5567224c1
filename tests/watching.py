"""Rows that put a deployment in a known state, and readers of what it exports."""

import itertools
import urllib.error
import urllib.request

import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from common.domain.services import SERVICES
from common.store.replicas import Replica, report_replica
from common.store.tables import jobs

ENDPOINT = {"url": "http://127.0.0.1:9/v1", "model": "m", "concurrency": 4}
_numbers = itertools.count()


def add_replicas(db, services=SERVICES, slots=1, ready=True, **busy):
    for service in services:
        pid = next(_numbers)
        place = (str(pid), service, "host", pid, "127.0.0.1:9")
        report_replica(db, Replica(*place, slots, busy.get(service, 0.1), ready))


def add_job(db, task, **fields):
    added = sa.insert(jobs).values(task=task, payload=b"{}", **fields)
    return db.scalar(added.returning(jobs.c.id))


def in_seconds(seconds):
    return sa.func.now() + sa.func.make_interval(0, 0, 0, 0, 0, 0, seconds)


def get(address, path):
    try:
        with urllib.request.urlopen(f"http://{address}{path}", timeout=60) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def samples(text):
    """Values by name, and then by the labels' values in the order of their names."""
    found = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            labels = tuple(value for _, value in sorted(sample.labels.items()))
            found.setdefault(sample.name, {})[labels] = sample.value
    return found
