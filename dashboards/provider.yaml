# Copy this to Grafana's provisioning/dashboards/ folder, and the JSON files beside it to `path`.
apiVersion: 1
providers:
  - name: lagline
    folder: lagline
    type: file
    options:
      path: /var/lib/grafana/dashboards/lagline
