global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [alerts.yml]

# To be notified, name your Alertmanager:
# alerting:
#   alertmanagers:
#     - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  # Compose's DNS gives one address for each replica of a service.
  - job_name: pasp
    dns_sd_configs:
      - type: A
        port: 9464
        refresh_interval: 15s
        names:
          [attacker, judge, defender, learner, coordinator, console, api,
           defender-gpu, learner-gpu, coordinator-gpu, api-gpu]
    relabel_configs:
      - source_labels: [__meta_dns_name]
        regex: ([a-z]+).*
        target_label: service

  # Any replica gives the same figures, so queries take the max. With the console here,
  # a missing coordinator is still named.
  - job_name: pasp-deployment
    metrics_path: /deployment
    dns_sd_configs:
      - type: A
        port: 9464
        refresh_interval: 15s
        names: [coordinator, coordinator-gpu, console]
