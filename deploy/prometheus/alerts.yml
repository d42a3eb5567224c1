# docs/operations.md gives each alert's remedy.
groups:
  - name: pasp-stalls
    rules:
      - alert: PaspUnwatched
        expr: absent(pasp_replicas)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Postgres is away, or no process gives the deployment's metrics.
      - alert: PaspServiceMissing
        expr: max by (service) (pasp_holdup{cause="no_replica"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.service }} is ready.
      - alert: PaspReplicaUnready
        expr: max by (service, instance) (up{job="pasp"} == 0 or pasp_ready == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A replica of the {{ $labels.service }} does not answer, or is not ready.
      - alert: PaspStepStuck
        expr: max by (service, instance) (pasp_step_silent_seconds) > 900
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A job or step of the {{ $labels.service }} has shown no progress for 15 minutes.
      - alert: PaspQueueStalled
        expr: max by (service) (pasp_queue_oldest_seconds) > 600
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A job has waited over 10 minutes for the {{ $labels.service }}.
      # Rounds that keep failing pass through SFT for a moment, which must not excuse them.
      - alert: PaspLoopStalled
        expr: >-
          max(pasp_progress_age_seconds) > 1800
          unless on () max(pasp_paused) == 1
          unless on () max(min_over_time(pasp_run_phase{phase=~"sft|done"}[2m])) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No attempt has been stored and no version published for 30 minutes.
      - alert: PaspRunsFailing
        expr: max(pasp_failed_runs) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A run has failed within the last hour.
      - alert: PaspJobsParked
        expr: max by (service) (pasp_queue_jobs{state="parked"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Jobs of the {{ $labels.service }} kept failing and are parked.

  - name: pasp-endpoints
    rules:
      - alert: PaspEndpointRefusals
        expr: >-
          max by (role) (increase(pasp_endpoint_calls_total{outcome="refused"}[30m]))
          > 5 + 0.2 * sum by (role) (
            max by (role, outcome) (increase(pasp_endpoint_calls_total{outcome!="cached"}[30m]))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.role }}'s endpoints refuse over a fifth of their calls.
      - alert: PaspEndpointPaused
        expr: max by (endpoint) (max_over_time(pasp_endpoint_paused[2m])) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The endpoint {{ $labels.endpoint }} is paused.
      - alert: PaspBudgetNearlySpent
        expr: max by (role, cap) (pasp_budget_used_ratio) >= 0.9
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.role }} has used 90% of its {{ $labels.cap }}.

  - name: pasp-learning
    rules:
      # Of the rewrites that fooled the defender, since the judge sees few others.
      - alert: PaspInvalidAttacks
        expr: >-
          max(pasp_recent_attempts{outcome="invalid"})
          > 20 + sum(max by (outcome) (pasp_recent_attempts{outcome=~"escaped|mislabelled"}))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The judge rejects most of the rewrites that it sees.
      - alert: PaspUnansweredAttacks
        expr: >-
          sum(max by (outcome) (pasp_recent_attempts{outcome=~"no_rewrite|unjudged"}))
          > 20 + 0.2 * sum(max by (outcome) (pasp_recent_attempts))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the attempts get no rewrite or no scores.
      - alert: PaspRewardCollapse
        expr: >-
          max by (part) (pasp_head_reward)
          < 0.6 * max by (part) (avg_over_time(pasp_head_reward[1d] offset 30m))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.part }} reward is under 60% of its mean over the last day.
      - alert: PaspFalsePositivesRising
        expr: >-
          max by (figure) (pasp_gate_figure{side="head", figure=~".*_fpr"})
          > 0.03 + min by (figure) (pasp_gate_figure{side!="head"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: At the gate, the head's {{ $labels.figure }} is 3 points above a rival's.
      - alert: PaspGateRefusals
        expr: max by (ruling) (pasp_gates_since_promotion{ruling=~"refused|invalid"}) >= 6
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Six or more gates were {{ $labels.ruling }} since the last promotion.
      - alert: PaspApprovalWaiting
        expr: max(pasp_awaiting_approval) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: A version has waited a day for approval.

  - name: pasp-serving
    rules:
      - alert: PaspDiskFilling
        expr: min by (folder) (pasp_disk_free_bytes / pasp_disk_size_bytes) < 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The disk of the {{ $labels.folder }} folder is over 90% full.
      - alert: PaspModelStoreFailing
        expr: sum by (operation) (increase(pasp_model_store_failures_total[10m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A {{ $labels.operation }} of a version's files has failed.
      - alert: PaspApiStale
        expr: max by (instance) (pasp_api_stale_seconds) > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An API cannot follow the champion, and would miss a rollback.
      - alert: PaspApiErrors
        expr: >-
          sum(rate(pasp_api_requests_total{route=~"/v1/.*", status=~"429|5.."}[5m]))
          > 0.01 * sum(rate(pasp_api_requests_total{route=~"/v1/.*"}[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The API fails or turns away over 1% of requests.
