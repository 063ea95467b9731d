# For `promtool test rules`, on the rules that the chart renders by default. A sample is a minute.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: one ready replica is enough, and neither none ready nor none scraped is
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x10 0x9 stale}
      - {series: 'bursar_ready{pod="b"}', values: 0x20 stale}
    promql_expr_test:
      - eval_time: 10m
        expr: &firing ALERTS{alertstate="firing"}
        exp_samples: []
      - eval_time: 12m
        expr: *firing
        exp_samples: []
      - eval_time: 13m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarNoReplicaReady", severity="critical"}'}
      - eval_time: 40m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarNoReplicaReady", severity="critical"}'}
  - name: a change of leader is quiet, and five minutes without one are not
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_leader{pod="a"}', values: 1x5 0x30}
      - {series: 'bursar_leader{pod="b"}', values: 0x7 1x10 0x20}
    promql_expr_test:
      - eval_time: 15m
        expr: *firing
        exp_samples: []
      - eval_time: 23m
        expr: *firing
        exp_samples: []
      - eval_time: 24m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarNoLeader", severity="warning"}'}
  - name: the ledger may be opened again, but not stay shut
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_ledger_sealed{pod="a"}', values: 1x5 0 1x3 0x20}
      - {series: 'bursar_ledger_sealed{pod="b"}', values: 1x5 0 0x24}
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples: []
      - eval_time: 13m
        expr: *firing
        exp_samples: []
      - eval_time: 14m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarLedgerUnsealed", severity="critical"}'}
  - name: busy answers count over all replicas
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_reviews_total{pod="a", verdict="admitted"}', values: 0+100x60}
      - {series: 'bursar_reviews_total{pod="b", verdict="admitted"}', values: 0+0x60}
      - {series: 'bursar_reviews_total{pod="a", verdict="busy"}', values: 0+0x60}
      - {series: 'bursar_reviews_total{pod="b", verdict="busy"}', values: 0+4x29 120+20x30}
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples: []
      - eval_time: 45m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarAnswersBusy", severity="warning"}'}
  - name: a policy that does not load has its own alert
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_findings{pod="a", reason="PolicyNotLoaded"}', values: 0x10 1x60}
      - {series: 'bursar_findings{pod="b", reason="PolicyNotLoaded"}', values: 0x10 1x60}
    promql_expr_test:
      - eval_time: 15m
        expr: *firing
        exp_samples: []
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarPolicyNotLoaded", severity="warning"}'}
  - name: one failed call is quiet, and a stream of them is not
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_policy_errors_total{pod="a"}', values: 0 1x29 2+1x30}
      - {series: 'bursar_policy_errors_total{pod="b"}', values: 0x60}
    promql_expr_test:
      - eval_time: 17m
        expr: *firing
        exp_samples: []
      - eval_time: 30m
        expr: *firing
        exp_samples: []
      - eval_time: 47m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarPolicyFailing", severity="warning"}'}
  - name: a policy that stays broken for a tenant fires with no further calls
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_findings{pod="a", reason="PolicyError"}', values: 1x60}
      - {series: 'bursar_findings{pod="b", reason="PolicyError"}', values: 1x60}
    promql_expr_test:
      - eval_time: 14m
        expr: *firing
        exp_samples: []
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarPolicyFailing", severity="warning"}'}
  - name: replicas must agree on the policy
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_policy_info{pod="a", hash="old"}', values: 1x60}
      - {series: 'bursar_policy_info{pod="b", hash="old"}', values: 1x20 stale}
      - {series: 'bursar_policy_info{pod="b", hash="new"}', values: _x21 1x30}
    promql_expr_test:
      - eval_time: 20m
        expr: *firing
        exp_samples: []
      - eval_time: 30m
        expr: *firing
        exp_samples: []
      - eval_time: 31m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarPolicyDiffers", severity="warning"}'}
  - name: a sixth of a year is 5256000 s, and a replica with no certificate yet does not count
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_certificate_expiry_timestamp_seconds{pod="a"}', values: 5257200x60}
      - {series: 'bursar_certificate_expiry_timestamp_seconds{pod="b"}', values: 0x60}
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples: []
      - eval_time: 31m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarCertificateExpiring", severity="warning"}'}
  - name: findings fire once for each reason
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_findings{pod="a", reason="Cycle"}', values: 2x60}
      - {series: 'bursar_findings{pod="b", reason="Cycle"}', values: 2x60}
      - {series: 'bursar_findings{pod="a", reason="Unguarded"}', values: 0x60}
      - {series: 'bursar_findings{pod="b", reason="Unguarded"}', values: 0x60}
    promql_expr_test:
      - eval_time: 29m
        expr: *firing
        exp_samples: []
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarFindings", severity="info", reason="Cycle"}'}
  - name: replicas are not added up, and a limit of 0 is not full
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_budget_used{pod="a", tenant="full", key="h100"}', values: 9x90}
      - {series: 'bursar_budget_used{pod="b", tenant="full", key="h100"}', values: 9x90}
      - {series: 'bursar_budget_limit{pod="a", tenant="full", key="h100"}', values: 10x90}
      - {series: 'bursar_budget_limit{pod="b", tenant="full", key="h100"}', values: 10x90}
      - {series: 'bursar_budget_used{pod="a", tenant="roomy", key="h100"}', values: 8x90}
      - {series: 'bursar_budget_used{pod="b", tenant="roomy", key="h100"}', values: 8x90}
      - {series: 'bursar_budget_limit{pod="a", tenant="roomy", key="h100"}', values: 10x90}
      - {series: 'bursar_budget_limit{pod="b", tenant="roomy", key="h100"}', values: 10x90}
      - {series: 'bursar_budget_used{pod="a", tenant="none", key="h100"}', values: 1x90}
      - {series: 'bursar_budget_used{pod="b", tenant="none", key="h100"}', values: 1x90}
      - {series: 'bursar_budget_limit{pod="a", tenant="none", key="h100"}', values: 0x90}
      - {series: 'bursar_budget_limit{pod="b", tenant="none", key="h100"}', values: 0x90}
    promql_expr_test:
      - eval_time: 59m
        expr: *firing
        exp_samples: []
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarBudgetNearlyFull", severity="info", tenant="full", key="h100"}'}
  - name: hours are nearly spent or spent, never both
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_budget_hours_used{pod="a", tenant="low", key="h100", period="Week"}', values: 31x90}
      - {series: 'bursar_budget_hours_used{pod="b", tenant="low", key="h100", period="Week"}', values: 31x90}
      - {series: 'bursar_budget_hours_limit{pod="a", tenant="low", key="h100", period="Week"}', values: 40x90}
      - {series: 'bursar_budget_hours_limit{pod="b", tenant="low", key="h100", period="Week"}', values: 40x90}
      - {series: 'bursar_budget_hours_used{pod="a", tenant="near", key="h100", period="Week"}', values: 32x90}
      - {series: 'bursar_budget_hours_used{pod="b", tenant="near", key="h100", period="Week"}', values: 32x90}
      - {series: 'bursar_budget_hours_limit{pod="a", tenant="near", key="h100", period="Week"}', values: 40x90}
      - {series: 'bursar_budget_hours_limit{pod="b", tenant="near", key="h100", period="Week"}', values: 40x90}
      - {series: 'bursar_budget_hours_used{pod="a", tenant="spent", key="h100", period="Week"}', values: 40x90}
      - {series: 'bursar_budget_hours_used{pod="b", tenant="spent", key="h100", period="Week"}', values: 40x90}
      - {series: 'bursar_budget_hours_limit{pod="a", tenant="spent", key="h100", period="Week"}', values: 40x90}
      - {series: 'bursar_budget_hours_limit{pod="b", tenant="spent", key="h100", period="Week"}', values: 40x90}
      - {series: 'bursar_budget_hours_used{pod="a", tenant="none", key="h100", period="Week"}', values: 1x90}
      - {series: 'bursar_budget_hours_used{pod="b", tenant="none", key="h100", period="Week"}', values: 1x90}
      - {series: 'bursar_budget_hours_limit{pod="a", tenant="none", key="h100", period="Week"}', values: 0x90}
      - {series: 'bursar_budget_hours_limit{pod="b", tenant="none", key="h100", period="Week"}', values: 0x90}
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples: []
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarHoursNearlySpent", severity="info", tenant="near", key="h100", period="Week"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarHoursSpent", severity="warning", tenant="spent", key="h100", period="Week"}'}
    alert_rule_test:
      - eval_time: 15m
        alertname: BursarHoursNearlySpent
        exp_alerts:
          - exp_labels: {severity: info, tenant: near, key: h100, period: Week}
            exp_annotations:
              summary: Tenant near has spent 80% of its hours of h100.
              description: Run `bursar report` to see where they went.
  - name: money is nearly spent from 80%, and spent from 100%
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x20}
      - {series: 'bursar_budget_spend_used{pod="a", tenant="low", key="total", period="Year"}', values: 79x20}
      - {series: 'bursar_budget_spend_limit{pod="a", tenant="low", key="total", period="Year"}', values: 100x20}
      - {series: 'bursar_budget_spend_used{pod="a", tenant="near", key="total", period="Year"}', values: 80x20}
      - {series: 'bursar_budget_spend_limit{pod="a", tenant="near", key="total", period="Year"}', values: 100x20}
      - {series: 'bursar_budget_spend_used{pod="a", tenant="spent", key="total", period="Year"}', values: 100x20}
      - {series: 'bursar_budget_spend_limit{pod="a", tenant="spent", key="total", period="Year"}', values: 100x20}
    promql_expr_test:
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarMoneyNearlySpent", severity="info", tenant="near", key="total", period="Year"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarMoneySpent", severity="warning", tenant="spent", key="total", period="Year"}'}
  - name: use may wait for three intervals
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x90}
      - {series: 'bursar_usage_lag_seconds{pod="a"}', values: 0+60x60}
      - {series: 'bursar_usage_lag_seconds{pod="b"}', values: 0x60}
    promql_expr_test:
      - eval_time: 25m
        expr: *firing
        exp_samples: []
      - eval_time: 26m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarUsageNotStored", severity="warning"}'}
  - name: series that are left out
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x60}
      - {series: 'bursar_series_dropped{pod="a"}', values: 0x19 4x40}
      - {series: 'bursar_pool_series_dropped{pod="a"}', values: 0x60}
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples: []
      - eval_time: 40m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="BursarSeriesDropped", severity="warning"}'}
  - name: a job may wait for a day
    interval: 1m
    input_series:
      - {series: 'bursar_ready{pod="a"}', values: 1x1500}
      - {series: 'bursar_queue_oldest_job_timestamp_seconds{pod="a", tenant="stuck"}', values: 0x1500}
      - {series: 'bursar_queue_oldest_job_timestamp_seconds{pod="a", tenant="moving"}', values: 0+60x1500}
    promql_expr_test:
      - eval_time: 24h15m
        expr: *firing
        exp_samples: []
      - eval_time: 24h16m
        expr: *firing
        exp_samples:
          - value: 1
            labels: 'ALERTS{alertstate="firing", alertname="BursarJobWaitsLong", severity="info", tenant="stuck"}'
