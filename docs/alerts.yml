# Prometheus alert rules. See operations.md.
groups:
  - name: spanledger
    rules:
      - alert: SpanledgerDown
        expr: up{job="spanledger"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A Spanledger process cannot be scraped
      - alert: SpanledgerServiceUnavailable
        expr: min by (service) (spanledger_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Postgres cannot store spans, or Temporal is unreachable
      - alert: SpanledgerExportsFailing
        expr: sum(rate(spanledger_ingest_requests_total{result="failed"}[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: OTLP exports fail with 503, and are lost when their senders stop retrying
      - alert: SpanledgerExportsRejected
        expr: sum(rate(spanledger_ingest_requests_total{result=~"refused|unauthenticated"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A sender's batches are rejected, so their calls are not billed
      - alert: SpanledgerSpansSetAside
        expr: sum(rate(spanledger_ingest_spans_total{result="rejected"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Invalid spans are being set aside
      - alert: SpanledgerBacklogStalled
        expr: max(spanledger_pending_age_seconds) > 7200
        labels: { severity: warning }
        annotations:
          summary: Spans have been pending for more than two hours
      - alert: SpanledgerWindowsFailed
        expr: max(spanledger_failed_windows) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A window fails with a programming error, so no period can close
      - alert: SpanledgerUnpricedCallsRising
        expr: max(delta(spanledger_unpriced_calls[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: New calls have no usage or no rate, so they are not billed
      - alert: SpanledgerDeliveriesFailed
        expr: max(spanledger_webhook_deliveries{state="failed"}) > 0
        labels: { severity: warning }
        annotations:
          summary: A webhook has missed events
