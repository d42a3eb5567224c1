apiVersion: 1
providers:
  - name: pasp
    type: file
    options: {path: /etc/grafana/dashboards}
