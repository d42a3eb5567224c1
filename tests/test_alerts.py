"""The alert rules and the dashboard under deploy/, against promtool and the real exporters."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import sqlalchemy as sa
import yaml
from prometheus_client.parser import text_string_to_metric_families

from common import metrics
from common.domain.decision import Ruling
from common.store.tables import versions
from common.store.versions import record_ruling
from common.watching.deployment import GATE_FIGURES
from common.watching.process import watched
from tests.watching import ENDPOINT, add_job, get

ROOT = Path(__file__).parents[1]
RULES_FILE = ROOT / "deploy/prometheus/alerts.yml"
GROUPS = yaml.safe_load(RULES_FILE.read_text())["groups"]
RULES = {rule["alert"]: rule for group in GROUPS for rule in group["rules"]}
PANELS = json.loads((ROOT / "deploy/grafana/dashboards/pasp.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel.get("targets", [])]

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool on PATH")

MINUTES = 90
CALLS = 'pasp_endpoint_calls_total{{role="judge",outcome="{}"}}'.format
ATTEMPTS = 'pasp_recent_attempts{{outcome="{}"}}'.format
FIGURE = 'pasp_gate_figure{{side="{}",figure="{}"}}'.format
REQUESTS = 'pasp_api_requests_total{{route="{}",status="{}"}}'.format
STALLED = {"pasp_progress_age_seconds": "0+60x90"}
REWARD = 'pasp_head_reward{part="audit"}'
DISK = {'pasp_disk_size_bytes{folder="models"}': 100}
FAILURES = 'pasp_model_store_failures_total{operation="write"}'

# For each alert, series that must fire it, and then series that must not.
# A number stays as it is, and a text is promtool's notation at one value a minute.
CASES = {
    "PaspUnwatched": [{"pasp_replicas": "1x30 stale"}, {"pasp_replicas": 0}],
    "PaspServiceMissing": [
        {'pasp_holdup{cause="no_replica",service="judge"}': 1},
        {'pasp_holdup{cause="slow_service",service="judge"}': 1},
    ],
    "PaspReplicaUnready": [
        {'up{job="pasp",service="api"}': 1, 'pasp_ready{job="pasp",service="api"}': 0},
        {'up{job="pasp",service="api"}': "1x85 0x5", 'pasp_ready{job="pasp",service="api"}': 1},
    ],
    "PaspStepStuck": [{"pasp_step_silent_seconds": "0+60x90"}, {"pasp_step_silent_seconds": 200}],
    "PaspQueueStalled": [
        {"pasp_queue_oldest_seconds": "0+60x90"},
        {"pasp_queue_oldest_seconds": 45},
    ],
    "PaspLoopStalled": [
        STALLED | {"pasp_paused": 0, 'pasp_run_phase{phase="sft"}': "0x87 1 0 0"},
        STALLED | {"pasp_paused": 1},
        STALLED | {'pasp_run_phase{phase="sft"}': 1},
        STALLED | {'pasp_run_phase{phase="done"}': 1},
        {"pasp_progress_age_seconds": 20},
    ],
    "PaspRunsFailing": [{"pasp_failed_runs": 1}, {"pasp_failed_runs": 0}],
    "PaspJobsParked": [
        {'pasp_queue_jobs{state="parked"}': 1},
        {'pasp_queue_jobs{state="parked"}': 0, 'pasp_queue_jobs{state="waiting"}': 9},
    ],
    "PaspEndpointRefusals": [
        {CALLS("refused"): "0+5x90", CALLS("answered"): "0+9x90", CALLS("cached"): "0+99x90"},
        {CALLS("refused"): "0+1x90", CALLS("answered"): "0+9x70 0+9x20"},
        {CALLS("refused"): "0x70 1x20", CALLS("answered"): 0},
    ],
    "PaspEndpointPaused": [{"pasp_endpoint_paused": 1}, {"pasp_endpoint_paused": "0x86 1x4"}],
    "PaspBudgetNearlySpent": [{"pasp_budget_used_ratio": 0.95}, {"pasp_budget_used_ratio": 0.5}],
    "PaspInvalidAttacks": [
        {ATTEMPTS("invalid"): 300, ATTEMPTS("escaped"): 100, ATTEMPTS("held"): 1600},
        {ATTEMPTS("invalid"): 100, ATTEMPTS("escaped"): 300},
        {ATTEMPTS("invalid"): 3, ATTEMPTS("escaped"): 0},
    ],
    "PaspUnansweredAttacks": [
        {ATTEMPTS("no_rewrite"): 300, ATTEMPTS("unjudged"): 300, ATTEMPTS("held"): 1400},
        {ATTEMPTS("no_rewrite"): 100, ATTEMPTS("held"): 1900},
    ],
    "PaspRewardCollapse": [{REWARD: "0.8x60 0.3x30"}, {REWARD: "0.8x60 0.7x30"}],
    "PaspFalsePositivesRising": [
        {FIGURE("head", "plain_fpr"): 0.07, FIGURE("champion", "plain_fpr"): 0.06}
        | {FIGURE("sft", "plain_fpr"): 0.02},
        {FIGURE("head", "plain_fpr"): 0.03, FIGURE("sft", "plain_fpr"): 0.02}
        | {FIGURE("head", "macro_f1"): 0.9, FIGURE("sft", "macro_f1"): 0.8},
    ],
    "PaspGateRefusals": [
        {'pasp_gates_since_promotion{ruling="refused"}': 6},
        {'pasp_gates_since_promotion{ruling="held"}': 50},
    ],
    "PaspApprovalWaiting": [
        {"pasp_awaiting_approval": 1},
        {"pasp_awaiting_approval": "0x999 1x501"},
    ],
    "PaspDiskFilling": [
        DISK | {'pasp_disk_free_bytes{folder="models"}': 5},
        DISK | {'pasp_disk_free_bytes{folder="models"}': 30},
    ],
    "PaspModelStoreFailing": [{FAILURES: "0x85 1x5"}, {FAILURES: "0x30 1x60"}],
    "PaspApiStale": [{"pasp_api_stale_seconds": "0+60x90"}, {"pasp_api_stale_seconds": 0.01}],
    "PaspApiErrors": [
        {REQUESTS("/v1/moderate", 200): "0+90x90", REQUESTS("/v1/moderate", 429): "0+9x90"},
        {REQUESTS("/v1/moderate", 401): "0+9x90", REQUESTS("/healthz", 503): "0+9x90"},
    ],
}


def promtool(*words):
    done = subprocess.run(["promtool", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def unit_test(alert, series, fires):
    minutes = 1500 if RULES[alert]["for"] == "1d" else MINUTES
    inputs = [
        {"series": name, "values": values if isinstance(values, str) else f"{values}+0x{minutes}"}
        for name, values in series.items()
    ]
    check = {
        "expr": f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})',
        "eval_time": f"{minutes}m",
        "exp_samples": [{"labels": "{}", "value": 1}] if fires else [],
    }
    return {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}


@needs_promtool
def test_prometheus_accepts_its_configuration_and_the_dashboards_queries(tmp_path):
    promtool("check", "config", RULES_FILE.with_name("prometheus.yml"))
    rules = [
        {"record": f"query{n}", "expr": query.replace("$__rate_interval", "1m")}
        for n, query in enumerate(QUERIES)
    ]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")


@needs_promtool
@pytest.mark.parametrize("alert", RULES)
def test_an_alert_fires_on_its_fault_and_stays_quiet_otherwise(alert, tmp_path):
    firing, *quiet = CASES[alert]
    tests = [unit_test(alert, series, series is firing) for series in (firing, *quiet)]
    alone = {"groups": [{"name": "alone", "rules": [RULES[alert]]}]}
    (tmp_path / "rule.yml").write_text(json.dumps(alone))
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rule.yml"], "tests": tests}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_the_manual_has_a_remedy_for_exactly_these_alerts():
    manual = (ROOT / "docs/operations.md").read_text()
    assert set(re.findall(r"^\| `(Pasp\w+)`", manual, re.MULTILINE)) == set(RULES)


def exported_samples(deployment):
    """Of a deployment in which everything that is measured has happened once."""
    deployment.configure(judge={"endpoint": ENDPOINT, "daily_tokens": 1000})
    deployment.add_usual_rows()
    deployment.start()
    head = deployment.publish()
    deployment.execute(sa.update(versions).values(metrics={"audit_reward": 0.8, "kl": 0.1}))
    figures = dict.fromkeys(("head", "champion"), dict.fromkeys(GATE_FIGURES, 0.5))
    deployment.call(record_ruling, head.id, Ruling.REFUSED, [], figures=figures)
    deployment.call(add_job, "judge.align")
    with metrics.watching_job("judge.align"):
        metrics.count_request("/v1/moderate", 429, 0.1)
        metrics.count_verdicts([("pass", "benign")])
        metrics.note_serving("v1", "default")
    with watched("api", deployment.config, deployment.engine) as address:
        text = get(address, "/metrics")[1] + get(address, "/deployment")[1]
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_every_series_that_a_rule_or_a_panel_selects_is_exported(deployment):
    exported = exported_samples(deployment)
    queries = " ".join([*QUERIES, *(rule["expr"] for rule in RULES.values())])
    selectors = set(re.findall(r"\b((?:pasp|process)_\w+)(\{.*?\})?", queries))
    assert len(selectors) > 30
    for name, matchers in selectors:
        wanted = re.findall(r'(\w+)=~?"(.*?)"', matchers)
        assert any(
            sample.name == name
            and all(re.fullmatch(v, sample.labels[k]) for k, v in wanted if k != "job")
            for sample in exported
        ), name + matchers
