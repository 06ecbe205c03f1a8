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
          summary: "{{ $labels.instance }} is not ready: its key is not registered, or it lacks the issuer's keys."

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

      # Others' reserved parts stop a team well before the key's quota is spent.
      - alert: SidesignTeamShareNearlySpent
        expr: >-
          max by (namespace, job, route, client)
          (sidesign_client_quota_spent / (sidesign_client_quota_spent + sidesign_client_quota_remaining)) >= 0.9
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.client }} has spent {{ $value | humanizePercentage }} of what it can have of this hour's {{ $labels.route }} quota."

      # The service says so in a 200, which no error rate shows.
      - alert: SidesignLessonBudgetSpent
        expr: sum by (namespace, job) (increase(sidesign_lesson_budget_exhausted_total[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "The key has had its lessons for the day, and recalls of new ones are turned down."

      # Some blocks are the guard's ordinary work, so a team's last half hour is compared with the 48 before it.
      # "unless" lets the alert fire for a team that has no history.
      - alert: SidesignBlocksRising
        expr: >-
          sum by (namespace, job, client) (increase(sidesign_decisions_total{decision="block"}[30m])) >= 5
          unless
          sum by (namespace, job, client) (increase(sidesign_decisions_total{decision="block"}[30m]))
          <= 3 * sum by (namespace, job, client) (increase(sidesign_decisions_total{decision="block"}[1d] offset 30m)) / 48
        labels:
          severity: warning
        annotations:
          summary: 'The guard is blocking far more tool calls than usual{{ with $labels.client }} for {{ . }}{{ end }}.'

      # Each of these stopped a tool that nobody had judged.
      - alert: SidesignGuardUnavailable
        expr: sum by (namespace, job, client) (increase(sidesign_decisions_total{decision="unavailable"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: 'The guard got no verdict, and stopped tool calls{{ with $labels.client }} for {{ . }}{{ end }}.'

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

      # Its ALLOW is withheld, but something between here and Achromat may be altering replies.
      - alert: SidesignReceiptInvalid
        expr: sum by (namespace, job) (increase(sidesign_receipts_total{result="invalid"}[15m])) > 0
        labels:
          severity: critical
        annotations:
          summary: "A verdict's signed receipt does not match its request or reply."

      - alert: SidesignReceiptUnchecked
        expr: sum by (namespace, job, result) (increase(sidesign_receipts_total{result=~"unknown-key|absent"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "A verdict's receipt could not be checked: {{ $labels.result }}."

      - alert: SidesignAuditUnwritable
        expr: sidesign_audit_writable == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit file, and refuses calibrations."

      - alert: SidesignAuditRecordsLost
        expr: increase(sidesign_audit_records_lost_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} dropped short audit records."

      - alert: SidesignLogLinesDropped
        expr: increase(sidesign_log_lines_dropped_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} dropped log lines that were not read in time."

      # cert-manager renews a 90-day certificate 30 days ahead, so this means that a renewal has failed.
      - alert: SidesignCertificateExpiring
        expr: min by (namespace, job) (sidesign_tls_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The signer's certificate has less than 14 days left. Once it expires, no relay can call."

      - alert: SidesignCAExpiring
        expr: min by (namespace, job) (sidesign_ca_expiry_timestamp_seconds) - time() < 30 * 86400
        labels:
          severity: warning
        annotations:
          summary: "The forward proxy's CA has less than 30 days left."

      # Readiness does not show an outage. One alert stands for all replicas.
      - alert: SidesignServiceFailing
        expr: max by (namespace, job, service) (sidesign_service_health{level="failing"}) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Calls to {{ $labels.service }} fail."

      # Known keys go on working, but a pod that starts now has none.
      - alert: SidesignIssuerDown
        expr: sidesign_issuer_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot fetch the OIDC issuer's keys."

      - alert: SidesignRelayCutOff
        expr: max by (namespace, job, state) (sidesign_signer_state{state=~"refused|unreachable"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A relay cannot use its signer: {{ $labels.state }}."
