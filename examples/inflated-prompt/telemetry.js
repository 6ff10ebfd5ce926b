import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';

/** A standard OpenTelemetry tracer provider. Spanledger assigns its spans to the principal that owns `key`. */
export function createTracerProvider(principal, endpoint, key) {
  const exporter = new OTLPTraceExporter({
    url: `${endpoint.replace(/\/$/, '')}/v1/traces`,
    headers: { authorization: `Bearer ${key}` },
  });
  return new TracerProvider({
    resource: resourceFromAttributes({ 'service.namespace': principal, 'service.name': `${principal}-agent` }),
    spanProcessors: [new BatchSpanProcessor({ exporter })],
  });
}
