import json
import subprocess

from common.jobs.leases import Ticket
from common.store.replicas import present_replicas
from pasp.local.processes import wait_until
from pasp.local.workers import WORKER_COMMAND
from tests.watching import add_job, get


def test_a_worker_writes_only_json_from_its_start_to_its_end(deployment, configured):
    def failed():
        replicas = deployment.call(present_replicas)
        return replicas and 'outcome="failed"' in get(replicas[0].address, "/metrics")[1]

    job = deployment.call(add_job, "attacker.search")
    deployment.broker.send([Ticket(job, "attacker.search")])
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*WORKER_COMMAND, "attacker"], **output) as worker:
        try:
            assert wait_until(failed, 120)
        finally:
            worker.terminate()
        entries = [json.loads(line) for line in worker.communicate()[0].splitlines()]
    assert worker.returncode == 0
    assert any(f"Job {job} " in entry["message"] for entry in entries if entry["level"] == "ERROR")
