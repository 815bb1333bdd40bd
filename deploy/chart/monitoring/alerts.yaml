# The chart's ServiceMonitor adds the label `lease`, which tells shards apart. The chart puts
# `prometheusRule.manualUrl` in place of the folder in each `runbook_url`.
groups:
  - name: tenon
    rules:
      - alert: TenonAbsent
        expr: absent(tenon_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Tenon host is being scraped. See whether its pods are running.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonShardAbsent
        expr: max by (lease) (max_over_time(tenon_leader[2h])) unless max by (lease) (tenon_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The hosts of the Lease {{ $labels.lease }} are no longer scraped. See whether their pods are running.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonNoLeader
        expr: sum by (lease) (tenon_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No host holds the Lease {{ $labels.lease }}, so nothing is written. See the hosts' logs.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonWatchUnhealthy
        expr: min by (lease, kind) (tenon_watch_healthy) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The watch on {{ $labels.kind }} is down. The host's /readyz says why.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonPluginNotReady
        expr: max by (plugin) (tenon_plugin_condition{type="Ready"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The Plugin {{ $labels.plugin }} is suspended, or is not running for all of its kinds. Its status says why.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonPluginStalled
        expr: max by (plugin) (tenon_plugin_condition{type="Stalled"}) == 1 unless max by (plugin) (tenon_rolled_back) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The Plugin {{ $labels.plugin }} needs a person. Its status says what to do.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonRolledBack
        expr: max by (plugin) (tenon_rolled_back) == 1
        labels: {severity: warning}
        annotations:
          summary: A new revision of {{ $labels.plugin }} made objects unhealthy, and was rolled back. Its status names them.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonPinHidesRevision
        expr: max by (plugin) (tenon_pin_hides_revision) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The Plugin {{ $labels.plugin }} is pinned, so it does not run what its spec asks for. Its status says how to unpin.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonModuleAwaited
        expr: max by (plugin) (tenon_plugin_condition{type="Reconciling"}) == 1 unless max by (plugin) (tenon_rollout_step) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The Plugin {{ $labels.plugin }} does not yet run the module that its spec names. Its status says why.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonObjectsNotReady
        expr: sum by (plugin) (tenon_objects{state="unready"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Objects of {{ $labels.plugin }} are not ready. `tenon status {{ $labels.plugin }}` lists them.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonGuestFailing
        expr: sum by (plugin, reason) (rate(tenon_runs_total{reason=~"Trapped|TimedOut|OutOfMemory|LimitExceeded"}[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Calls of {{ $labels.plugin }} keep ending as {{ $labels.reason }}. Roll it back, or raise its limits.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonQueueSlow
        expr: histogram_quantile(0.9, sum by (plugin, le) (rate(tenon_queue_wait_seconds_bucket[10m]))) > 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Objects of {{ $labels.plugin }} wait over 20 s to run. Give the host more CPU, or the plugin a shard.
          runbook_url: docs/troubleshooting.md#alerts
      - alert: TenonApiErrors
        expr: sum by (lease) (rate(tenon_api_requests_total{code=~"0|429|5.."}[10m])) / sum by (lease) (rate(tenon_api_requests_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of Tenon's requests to the API server fail or get no answer.
          runbook_url: docs/troubleshooting.md#alerts
