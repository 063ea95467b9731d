# Every replica reports on the whole cluster, so each rule aggregates the replicas away.
# templates/monitoring.yaml fills in the two words in capitals, from the chart's values.
rules:
  - alert: BursarNoReplicaReady
    expr: absent(bursar_ready == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No replica of bursar is ready, or none is scraped.
      description: GPU pods are refused, or with failurePolicy=Ignore admitted unchecked. /readyz gives the cause.
  - alert: BursarNoLeader
    expr: max(bursar_leader) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: No replica of bursar holds the Lease.
      description: Budgets still hold, but no status is written, no claim is bound and no use is stored.
  - alert: BursarLedgerUnsealed
    expr: max(bursar_ledger_sealed) == 0
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: The GPULedger is not open for reviews.
      description: GPU pods get 429. Opening takes about 40 s; see whether something keeps editing or deleting it.
  - alert: BursarAnswersBusy
    expr: sum(rate(bursar_reviews_total{verdict="busy"}[5m])) / sum(rate(bursar_reviews_total[5m])) > 0.05
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: bursar cannot decide {{ $value | humanizePercentage }} of its reviews.
      description: A cache lags, or the ledger is full or cannot be written. The log gives the cause.
  - alert: BursarPolicyNotLoaded
    expr: max(bursar_findings{reason="PolicyNotLoaded"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The policy ConfigMap does not load, so the last good policy runs.
      description: Run `bursar policy status` for the file and line.
  - alert: BursarPolicyFailing
    expr: sum(increase(bursar_policy_errors_total[10m])) > 0 or max(bursar_findings{reason="PolicyError"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Calls of the Lua policy keep failing.
      description: The log and the PolicyError Events give the file and line.
  - alert: BursarPolicyDiffers
    expr: count(count by (hash) (bursar_policy_info)) > 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The replicas of bursar run {{ $value }} different policies.
      description: A verdict depends on which replica answers. Run `bursar policy status`.
  - alert: BursarCertificateExpiring
    expr: min(bursar_certificate_expiry_timestamp_seconds > 0) - time() < CERTIFICATE_SECONDS
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The certificate of bursar's webhooks is overdue for renewal.
      description: Once it expires, no replica is ready. See whether the Secret bursar-tls can be written.
  - alert: BursarFindings
    expr: max by (reason) (bursar_findings{reason!~"PolicyNotLoaded|PolicyError"}) > 0
    for: 30m
    labels: {severity: info}
    annotations:
      summary: "Findings of {{ $labels.reason }}: {{ $value }}."
      description: Something limits less, or refuses more, than its author meant. Run `bursar doctor`.
  - alert: BursarBudgetNearlyFull
    expr: max by (tenant, key) (bursar_budget_used / (bursar_budget_limit > 0)) >= 0.9
    for: 1h
    labels: {severity: info}
    annotations:
      summary: Tenant {{ $labels.tenant }} uses {{ $value | humanizePercentage }} of its budget {{ $labels.key }}.
      description: Work that does not fit is over budget. Run `bursar usage`.
  - alert: BursarHoursNearlySpent
    expr: max by (tenant, key, period) (bursar_budget_hours_used / (bursar_budget_hours_limit > 0)) >= 0.8 < 1
    for: 15m
    labels: {severity: info}
    annotations:
      summary: Tenant {{ $labels.tenant }} has spent {{ $value | humanizePercentage }} of its hours of {{ $labels.key }}.
      description: Run `bursar report` to see where they went.
  - alert: BursarHoursSpent
    expr: max by (tenant, key, period) (bursar_budget_hours_used / (bursar_budget_hours_limit > 0)) >= 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Tenant {{ $labels.tenant }} has spent its hours of {{ $labels.key }}.
      description: New work is over budget until the period ends or spec.hours is raised. What runs goes on.
  - alert: BursarMoneyNearlySpent
    expr: max by (tenant, key, period) (bursar_budget_spend_used / (bursar_budget_spend_limit > 0)) >= 0.8 < 1
    for: 15m
    labels: {severity: info}
    annotations:
      summary: Tenant {{ $labels.tenant }} has spent {{ $value | humanizePercentage }} of its money for {{ $labels.key }}.
      description: Run `bursar report` to see where it went.
  - alert: BursarMoneySpent
    expr: max by (tenant, key, period) (bursar_budget_spend_used / (bursar_budget_spend_limit > 0)) >= 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Tenant {{ $labels.tenant }} has spent its money for {{ $labels.key }}.
      description: New work is over budget until the period ends or spec.spend is raised. What runs goes on.
  - alert: BursarJobWaitsLong
    expr: time() - min by (tenant) (bursar_queue_oldest_job_timestamp_seconds) > 86400
    for: 15m
    labels: {severity: info}
    annotations:
      summary: A job of tenant {{ $labels.tenant }} has waited for {{ $value | humanizeDuration }}.
      description: It may be larger than a limit. Run `bursar queue -n {{ $labels.tenant }} -o wide`.
  - alert: BursarSeriesDropped
    expr: max(bursar_series_dropped) > 0 or max(bursar_pool_series_dropped) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: There are more budgets or pools than the metrics have room for.
      description: Budgets still hold, but those left out raise no alerts. `bursar usage` shows them all.
  - alert: BursarUsageNotStored
    expr: max(bursar_usage_lag_seconds) > USAGE_SECONDS
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: GPU-hours have not been stored for {{ $value | humanizeDuration }}.
      description: A restart would lose the hours of work that has ended since. See whether GPUUsage objects can be written.
