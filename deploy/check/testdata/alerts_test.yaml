rule_files: [../../chart/files/alerts.yaml]

tests:
  - name: a signer that cannot be scraped, but nobody else's target
    interval: 1m
    input_series:
      - {series: 'up{job="sidesign-metrics", instance="a"}', values: 1 0x10}
      - {series: 'up{job="sidesign-metrics", instance="b"}', values: 1x11}
      - {series: 'up{job="other", instance="c"}', values: 0x11}
    alert_rule_test:
      - {alertname: SidesignDown, eval_time: 4m}
      - alertname: SidesignDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: sidesign-metrics, instance: a}
            exp_annotations: {summary: a cannot be scraped.}

  - name: no signer left among the targets
    interval: 1m
    input_series:
      - {series: 'up{job="sidesign-metrics", instance="a"}', values: 1x9 stale}
      - {series: 'up{job="other", instance="c"}', values: 1x20}
    alert_rule_test:
      - {alertname: SidesignAbsent, eval_time: 12m}
      - alertname: SidesignAbsent
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: There is no sidesign to scrape.}

  - name: an identity that stays unconfirmed, but not an unused AIgent key
    interval: 1m
    input_series:
      - {series: 'sidesign_identity_state{instance="a", service="achromat", state="unconfirmed"}', values: 1x12}
      - {series: 'sidesign_identity_state{instance="b", service="aigent", state="unconfirmed"}', values: 1x12}
    alert_rule_test:
      - {alertname: SidesignUnconfirmed, eval_time: 9m}
      - alertname: SidesignUnconfirmed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a has not reached Achromat.}

  - name: lasting unreadiness, but not a first registration
    interval: 1m
    input_series:
      - {series: 'sidesign_ready{instance="a"}', values: 0x10}
      - {series: 'sidesign_ready{instance="b"}', values: 0 0 0 1x7}
    alert_rule_test:
      - {alertname: SidesignNotReady, eval_time: 2m}
      - alertname: SidesignNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a is not ready: its key is not registered, or it lacks the issuer's keys."}

  - name: one alert for a revoked key, until it is replaced
    interval: 1m
    input_series:
      - {series: 'sidesign_identity_state{job="j", instance="a", service="achromat", state="revoked"}', values: 0 1 1 0}
      - {series: 'sidesign_identity_state{job="j", instance="b", service="achromat", state="revoked"}', values: 0 0 1 0}
      - {series: 'sidesign_identity_state{job="j", instance="a", service="aigent", state="revoked"}', values: 0x3}
      - {series: 'sidesign_identity_state{job="j", instance="a", service="aigent", state="confirmed"}', values: 1x3}
    alert_rule_test:
      - {alertname: SidesignKeyRevoked, eval_time: 0m}
      - alertname: SidesignKeyRevoked
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, service: achromat}
            exp_annotations: {summary: The achromat key is revoked. Only an operator can replace it.}
      - {alertname: SidesignKeyRevoked, eval_time: 3m}

  - name: a quota counted once for two replicas, until the hour turns
    interval: 1m
    input_series:
      - {series: 'sidesign_quota_spent{job="j", instance="a", route="recall"}', values: 215 216 0}
      - {series: 'sidesign_quota_spent{job="j", instance="b", route="recall"}', values: 215 216 0}
      - {series: 'sidesign_quota_spent{job="j", instance="a", route="calibrate"}', values: 60x2}
      - {series: 'sidesign_quota_limit{job="j", instance="a", route="recall"}', values: 240x2}
      - {series: 'sidesign_quota_limit{job="j", instance="b", route="recall"}', values: 240x2}
      - {series: 'sidesign_quota_limit{job="j", instance="a", route="calibrate"}', values: 120x2}
    alert_rule_test:
      - {alertname: SidesignQuotaNearlySpent, eval_time: 0m}
      - alertname: SidesignQuotaNearlySpent
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, route: recall}
            exp_annotations: {summary: 90% of this hour's recall quota is spent.}
      - {alertname: SidesignQuotaNearlySpent, eval_time: 2m}

  - name: one recall turned down, and no alert for an old count or a restart
    interval: 1m
    input_series:
      - {series: 'sidesign_lesson_budget_exhausted_total{job="j", instance="a"}', values: 0x5 1x60}
      - {series: 'sidesign_lesson_budget_exhausted_total{job="j", instance="b"}', values: 7 7 0x60}
    alert_rule_test:
      - {alertname: SidesignLessonBudgetSpent, eval_time: 5m}
      - alertname: SidesignLessonBudgetSpent
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations: {summary: "The key has had its lessons for the day, and recalls of new ones are turned down."}
      - {alertname: SidesignLessonBudgetSpent, eval_time: 40m}

  - name: a clock that is off in either direction
    interval: 1m
    input_series:
      - {series: 'sidesign_clock_offset_seconds{instance="a"}', values: 90x15}
      - {series: 'sidesign_clock_offset_seconds{instance="b"}', values: "-45+0x15"}
      - {series: 'sidesign_clock_offset_seconds{instance="c"}', values: 5x15}
    alert_rule_test:
      - {alertname: SidesignClockOffset, eval_time: 9m}
      - alertname: SidesignClockOffset
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The clock of a is 1m 30s off Achromat's.}
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: The clock of b is 45s off Achromat's.}

  - name: a lost store and a bad file, but not a blip
    interval: 1m
    input_series:
      - {series: 'sidesign_store_up{instance="a"}', values: 0x10}
      - {series: 'sidesign_store_up{instance="b"}', values: 1x4 0 0 1x3}
      - {series: 'sidesign_reload_errors{instance="a"}', values: 0x4 1 1 0x3}
      - {series: 'sidesign_reload_errors{instance="b"}', values: 1x10}
    alert_rule_test:
      - alertname: SidesignStoreDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a cannot use Valkey, and counts quota on its own."}
      - alertname: SidesignReloadFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: "b cannot load a changed file, and would not survive a restart."}

  - name: one bad receipt, told apart from those that could not be checked
    interval: 1m
    input_series:
      - {series: 'sidesign_receipts_total{job="j", instance="a", result="verified"}', values: 0+1x40}
      - {series: 'sidesign_receipts_total{job="j", instance="a", result="invalid"}', values: 0x5 1x34}
      - {series: 'sidesign_receipts_total{job="j", instance="b", result="invalid"}', values: 3 3 0x38}
      - {series: 'sidesign_receipts_total{job="j", instance="a", result="unknown-key"}', values: 0x25 1x14}
      - {series: 'sidesign_receipts_total{job="j", instance="a", result="absent"}', values: 0x25 2x14}
    alert_rule_test:
      - {alertname: SidesignReceiptInvalid, eval_time: 5m}
      - alertname: SidesignReceiptInvalid
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: j}
            exp_annotations: {summary: "A verdict's signed receipt does not match its request or reply."}
      - {alertname: SidesignReceiptUnchecked, eval_time: 6m}
      - {alertname: SidesignReceiptInvalid, eval_time: 27m}
      - alertname: SidesignReceiptUnchecked
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, result: unknown-key}
            exp_annotations: {summary: "A verdict's receipt could not be checked: unknown-key."}
          - exp_labels: {severity: warning, job: j, result: absent}
            exp_annotations: {summary: "A verdict's receipt could not be checked: absent."}

  - name: an audit file that stays unwritable, but not a blip, and what is dropped
    interval: 1m
    input_series:
      - {series: 'sidesign_audit_writable{instance="a"}', values: 1 0x4 1x24}
      - {series: 'sidesign_audit_writable{instance="b"}', values: 1 1 1 0 1x26}
      - {series: 'sidesign_audit_records_lost_total{instance="a"}', values: 0x3 9x26}
      - {series: 'sidesign_log_lines_dropped_total{instance="a"}', values: 5x30}
      - {series: 'sidesign_log_lines_dropped_total{instance="b"}', values: 0x3 9x26}
    alert_rule_test:
      - alertname: SidesignAuditUnwritable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a cannot write its audit file, and refuses calibrations."}
      - alertname: SidesignAuditRecordsLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a dropped short audit records.}
      - alertname: SidesignLogLinesDropped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: b dropped log lines that were not read in time.}
      - {alertname: SidesignAuditUnwritable, eval_time: 25m}
      - {alertname: SidesignAuditRecordsLost, eval_time: 25m}
      - {alertname: SidesignLogLinesDropped, eval_time: 25m}

  - name: a CA that enters its last 30 days
    interval: 1m
    input_series:
      - {series: 'sidesign_ca_expiry_timestamp_seconds{job="j", instance="a"}', values: 2592300x10}
      - {series: 'sidesign_ca_expiry_timestamp_seconds{job="j", instance="b"}', values: 9000000x10}
    alert_rule_test:
      - {alertname: SidesignCAExpiring, eval_time: 4m}
      - alertname: SidesignCAExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations: {summary: "The forward proxy's CA has less than 30 days left."}

  - name: a service, an issuer and a signer that stay out of reach, but not a blip
    interval: 1m
    input_series:
      - {series: 'sidesign_service_health{job="j", instance="a", service="achromat", level="failing"}', values: 1x12}
      - {series: 'sidesign_service_health{job="j", instance="b", service="achromat", level="failing"}', values: 1x12}
      - {series: 'sidesign_service_health{job="j", instance="a", service="aigent", level="failing"}', values: 0x8 1x3}
      - {series: 'sidesign_service_health{job="j", instance="a", service="aigent", level="unknown"}', values: 1x12}
      - {series: 'sidesign_issuer_up{instance="a"}', values: 0x12}
      - {series: 'sidesign_issuer_up{instance="b"}', values: 1x8 0x3}
      - {series: 'sidesign_signer_state{job="j", instance="a", state="refused"}', values: 1x12}
      - {series: 'sidesign_signer_state{job="j", instance="b", state="confirmed"}', values: 1x12}
      - {series: 'sidesign_signer_state{job="j", instance="b", state="unreachable"}', values: 0x8 1x3}
    alert_rule_test:
      - alertname: SidesignServiceFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, service: achromat}
            exp_annotations: {summary: Calls to achromat fail.}
      - alertname: SidesignIssuerDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a cannot fetch the OIDC issuer's keys."}
      - alertname: SidesignRelayCutOff
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, state: refused}
            exp_annotations: {summary: "A relay cannot use its signer: refused."}

  - name: a team at the end of its share, but not one that has asked for nothing
    interval: 1m
    input_series:
      - {series: 'sidesign_client_quota_spent{job="j", instance="a", route="recall", client="billing"}', values: 100 171}
      - {series: 'sidesign_client_quota_remaining{job="j", instance="a", route="recall", client="billing"}', values: 71 0}
      - {series: 'sidesign_client_quota_spent{job="j", instance="a", route="calibrate", client="search"}', values: 0 0}
      - {series: 'sidesign_client_quota_remaining{job="j", instance="a", route="calibrate", client="search"}', values: 0 0}
    alert_rule_test:
      - {alertname: SidesignTeamShareNearlySpent, eval_time: 0m}
      - alertname: SidesignTeamShareNearlySpent
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, route: recall, client: billing}
            exp_annotations: {summary: "billing has spent 100% of what it can have of this hour's recall quota."}

  - name: a certificate near its end, until it is renewed
    interval: 1m
    input_series:
      - {series: 'sidesign_tls_expiry_timestamp_seconds{job="j", instance="a"}', values: 1000000x7 9000000x3}
    alert_rule_test:
      - alertname: SidesignCertificateExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: j}
            exp_annotations: {summary: "The signer's certificate has less than 14 days left. Once it expires, no relay can call."}
      - {alertname: SidesignCertificateExpiring, eval_time: 10m}

  - name: a burst of blocks, but not a team's usual rate, a few blocks or observed ones
    interval: 5m
    input_series:
      - {series: 'sidesign_decisions_total{job="j", client="billing", decision="block", code="RULE"}', values: 0x300 2 4 4x10}
      - {series: 'sidesign_decisions_total{job="j", client="billing", decision="block", code="POLICY"}', values: 0x300 2 4 4x10}
      - {series: 'sidesign_decisions_total{job="j", client="steady", decision="block", code="POLICY"}', values: 0+2x313}
      - {series: 'sidesign_decisions_total{job="j", client="few", decision="block", code="POLICY"}', values: 0x300 1 2 2x10}
      - {series: 'sidesign_decisions_total{job="j", client="trial", decision="allow", code="WOULD_STOP"}', values: 0x300 9 18 18x10}
      - {series: 'sidesign_decisions_total{job="j", client="new", decision="block", code="RULE"}', values: _x300 0 4 8 8x10}
    alert_rule_test:
      - {alertname: SidesignBlocksRising, eval_time: 25h}
      - alertname: SidesignBlocksRising
        eval_time: 25h10m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, client: billing}
            exp_annotations: {summary: The guard is blocking far more tool calls than usual for billing.}
          - exp_labels: {severity: warning, job: j, client: new}
            exp_annotations: {summary: The guard is blocking far more tool calls than usual for new.}
      - {alertname: SidesignBlocksRising, eval_time: 26h}

  - name: the first check that gets no verdict, on a signer or a sidecar, but not a block
    interval: 1m
    input_series:
      - {series: 'sidesign_decisions_total{job="j", client="billing", decision="unavailable", code="OTHER"}', values: 0 0 1x20}
      - {series: 'sidesign_decisions_total{job="sidecar", decision="unavailable", code="OTHER"}', values: 0 0 1x20}
      - {series: 'sidesign_decisions_total{job="j", client="search", decision="block", code="RULE"}', values: 0 0 1x20}
    alert_rule_test:
      - {alertname: SidesignGuardUnavailable, eval_time: 1m}
      - alertname: SidesignGuardUnavailable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, client: billing}
            exp_annotations: {summary: "The guard got no verdict, and stopped tool calls for billing."}
          - exp_labels: {severity: warning, job: sidecar}
            exp_annotations: {summary: "The guard got no verdict, and stopped tool calls."}
      - {alertname: SidesignGuardUnavailable, eval_time: 20m}
