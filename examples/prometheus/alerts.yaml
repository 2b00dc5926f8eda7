# A start for your own alerts. WetdockBackupOld suits daily backups.
groups:
  - name: wetdock
    rules:
      - alert: WetdockServiceDown
        expr: up{job="wetdock"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The service does not answer. Clusters run on, but nothing is repaired, renewed or backed up."
      - alert: WetdockDiskNearlyFull
        expr: wetdock_disk_free_bytes < 2 * 1024^3
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The disk that holds the control planes has {{ $value | humanize1024 }}B left."
      - alert: WetdockControlPlaneDown
        expr: wetdock_control_plane_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The control plane of {{ $labels.project }}/{{ $labels.cluster }} does not serve."
      - alert: WetdockClusterNotReady
        expr: count by (project, cluster) (wetdock_cluster_info{state=~"NotReady|Stalled|Deleting"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }}/{{ $labels.cluster }} is not Ready; see wetdock cluster status."
      - alert: WetdockTunnelDown
        expr: wetdock_tunnel_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} of {{ $labels.project }}/{{ $labels.cluster }} is not connected."
      - alert: WetdockNodeNotReady
        expr: wetdock_node_ready == 0 and wetdock_tunnel_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} of {{ $labels.project }}/{{ $labels.cluster }} is connected, but not Ready."
      - alert: WetdockEtcdNearlyFull
        expr: wetdock_etcd_size_bytes / wetdock_etcd_quota_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The etcd of {{ $labels.project }}/{{ $labels.cluster }} is at {{ $value | humanizePercentage }} of its quota."
      - alert: WetdockOperationHalted
        expr: wetdock_operation_start_timestamp_seconds{outcome="Halted"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The operation {{ $labels.type }} of {{ $labels.project }}/{{ $labels.cluster }} is halted."
      - alert: WetdockOperationFailed
        expr: time() - wetdock_operation_start_timestamp_seconds{outcome="Failed"} < 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The operation {{ $labels.type }} of {{ $labels.project }}/{{ $labels.cluster }} has failed."
      - alert: WetdockBackupFailed
        expr: wetdock_backup_failed == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The newest backup of {{ $labels.project }}/{{ $labels.cluster }} has failed."
      - alert: WetdockBackupOld
        expr: time() - wetdock_backup_uncovered_since_timestamp_seconds > 2 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }}/{{ $labels.cluster }} has not been backed up for {{ $value | humanizeDuration }}."
      - alert: WetdockCertificateNotRenewed
        expr: time() > wetdock_certificate_renewal_timestamp_seconds
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate {{ $labels.name }} of {{ $labels.project }}/{{ $labels.cluster }} is due, and has not been renewed."
      - alert: WetdockPoolNearlyFull
        expr: wetdock_pool_used_addresses / (wetdock_pool_addresses > 1) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.pool }} is {{ $value | humanizePercentage }} used."
      - alert: WetdockReconcileErrors
        expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="wetdock"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The controller {{ $labels.controller }} keeps failing; see the service log."
