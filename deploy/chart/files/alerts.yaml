# A plain Prometheus rule file, which the chart also wraps in a PrometheusRule.
# docs/runbook.md says what to do about each alert.
groups:
  - name: sidesign
    rules:
      # A process that cannot start has no metrics of its own to alert on.
      - alert: SidesignDown
        expr: up{job=~"(.*/)?sidesign.*"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      # A pod that never runs has no address, and so no up series either.
      - alert: SidesignAbsent
        expr: absent(up{job=~"(.*/)?sidesign.*"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "There is no sidesign to scrape."

      # Readiness takes blocked egress for an outage, and keeps passing.
      - alert: SidesignUnconfirmed
        expr: max without (service, state) (sidesign_identity_state{service="achromat", state="unconfirmed"}) == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has not reached Achromat."

      # A first registration can wait out a minute's rate limit, so that is no alarm.
      - alert: SidesignNotReady
        expr: sidesign_ready == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is not ready: its key is not registered."

      # Readiness does not show this. One alert stands for all replicas.
      - alert: SidesignKeyRevoked
        expr: max by (namespace, job, service) (sidesign_identity_state{state="revoked"}) == 1
        labels:
          severity: critical
        annotations:
          summary: "The {{ $labels.service }} key is revoked. Only an operator can replace it."

      # max, not sum: replicas that share a store each report the total.
      - alert: SidesignQuotaNearlySpent
        expr: max by (namespace, job, route) (sidesign_quota_spent / sidesign_quota_limit) >= 0.9
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of this hour's {{ $labels.route }} quota is spent."

      # The service says so in a 200, which no error rate shows.
      - alert: SidesignLessonBudgetSpent
        expr: sum by (namespace, job) (increase(sidesign_lesson_budget_exhausted_total[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "The key has had its lessons for the day, and recalls of new ones are turned down."

      # Half of the 60 s that Achromat allows.
      - alert: SidesignClockOffset
        expr: abs(sidesign_clock_offset_seconds) > 30
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ $value | humanizeDuration }} off Achromat's."

      - alert: SidesignStoreDown
        expr: sidesign_store_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot use Valkey, and counts quota on its own."

      - alert: SidesignReloadFailed
        expr: sidesign_reload_errors > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot load a changed file, and would not survive a restart."
