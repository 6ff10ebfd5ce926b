export type AttributeValue = string | number | boolean | null | AttributeValue[] | { [key: string]: AttributeValue };
export type Attributes = ReadonlyMap<string, AttributeValue>;

export interface SpanEvent {
  name: string;
  timeUs: number;
  attributes: Attributes;
}

export interface SpanLink {
  traceId: string;
  spanId: string;
}

/** A decoded span. It may contain prompt text, so it is never stored. */
export interface Span {
  /** Lower-case hex: 32 characters for a trace, 16 for a span. */
  traceId: string;
  spanId: string;
  parentSpanId: string | undefined;
  name: string;
  /** OTLP's SpanKind number. */
  kind: number;
  /** Whole microseconds since 1970, rounded down so that a span never crosses into the next period. */
  startUs: number;
  endUs: number;
  failed: boolean;
  /** W3C tracestate, which carries the sampling threshold. */
  traceState: string | undefined;
  attributes: Attributes;
  events: readonly SpanEvent[];
  links: readonly SpanLink[];
  /** Spans of one resource share this object, and spans of one scope share `scope`. */
  resource: Attributes;
  scope: { name: string; version: string };
  /** Set if the store that the span was fetched from did not keep all of it. */
  storeLoss?: 'truncated-by-store' | 'scope-not-stored';
}

/** A log record that belongs to a span. */
export interface LogRecord {
  traceId: string;
  spanId: string;
  /** The record's event name, from its field or its `event.name` attribute. */
  name: string;
  timeUs: number;
  body: AttributeValue;
  attributes: Attributes;
  resource: Attributes;
}

/** A span or log record that failed validation. `reason` never quotes its content. */
export interface InvalidRecord {
  traceId?: string;
  spanId?: string;
  reason: string;
  /** Set if the record has a valid time. */
  startUs?: number;
}

/** One request, or one bounded chunk of a file. */
export interface Batch {
  spans: Span[];
  logs: LogRecord[];
  deadLetters: InvalidRecord[];
}
