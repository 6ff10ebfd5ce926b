# Run by `promtool test rules`. In each test the condition begins at minute 10.
rule_files: [../../docs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: up{job="spanledger"}
        values: 1x9 0x30
    alert_rule_test:
      - { alertname: SpanledgerDown, eval_time: 9m, exp_alerts: [] }
      - alertname: SpanledgerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: spanledger }
            exp_annotations:
              summary: A Spanledger process cannot be scraped
  - interval: 1m
    input_series:
      - series: spanledger_up{service="postgres"}
        values: 1x9 0x30
      - series: spanledger_up{service="temporal"}
        values: 1x40
    alert_rule_test:
      - { alertname: SpanledgerServiceUnavailable, eval_time: 9m, exp_alerts: [] }
      - alertname: SpanledgerServiceUnavailable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, service: postgres }
            exp_annotations:
              summary: Postgres cannot store spans, or Temporal is unreachable
  - interval: 1m
    input_series:
      - series: spanledger_ingest_requests_total{result="failed"}
        values: 0x9 1+1x30
    alert_rule_test:
      - { alertname: SpanledgerExportsFailing, eval_time: 9m, exp_alerts: [] }
      - alertname: SpanledgerExportsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: OTLP exports fail with 503, and are lost when their senders stop retrying
  - interval: 1m
    input_series:
      - series: spanledger_ingest_requests_total{result="unauthenticated"}
        values: 0x9 1+1x30
    alert_rule_test:
      - { alertname: SpanledgerExportsRejected, eval_time: 9m, exp_alerts: [] }
      - alertname: SpanledgerExportsRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A sender's batches are rejected, so their calls are not billed
  - interval: 1m
    input_series:
      - series: spanledger_ingest_spans_total{result="rejected"}
        values: 0x9 1+1x30
    alert_rule_test:
      - { alertname: SpanledgerSpansSetAside, eval_time: 9m, exp_alerts: [] }
      - alertname: SpanledgerSpansSetAside
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Invalid spans are being set aside
  - interval: 1m
    input_series:
      - series: spanledger_pending_age_seconds
        values: 6600+60x40
    alert_rule_test:
      - { alertname: SpanledgerBacklogStalled, eval_time: 9m, exp_alerts: [] }
      - alertname: SpanledgerBacklogStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Spans have been pending for more than two hours
  - interval: 1m
    input_series:
      - series: spanledger_failed_windows
        values: 0x9 1x30
    alert_rule_test:
      - { alertname: SpanledgerWindowsFailed, eval_time: 9m, exp_alerts: [] }
      - alertname: SpanledgerWindowsFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: A window fails with a programming error, so no period can close
  - interval: 1m
    input_series:
      - series: spanledger_unpriced_calls
        values: 3x9 5x30
    alert_rule_test:
      - { alertname: SpanledgerUnpricedCallsRising, eval_time: 9m, exp_alerts: [] }
      - alertname: SpanledgerUnpricedCallsRising
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: New calls have no usage or no rate, so they are not billed
  - interval: 1m
    input_series:
      - series: spanledger_webhook_deliveries{state="failed"}
        values: 0x9 1x30
    alert_rule_test:
      - { alertname: SpanledgerDeliveriesFailed, eval_time: 9m, exp_alerts: [] }
      - alertname: SpanledgerDeliveriesFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A webhook has missed events
