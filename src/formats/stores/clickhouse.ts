// Reads rows of the table that the OpenTelemetry Collector's ClickHouse exporter writes.
import { type BatchBuilder, isValidLink, NO_EVENTS, NO_LINKS } from '../batch.js';
import type { JsonObject } from '../json.js';
import { isErrorCode, readId, readKind } from '../otlp-json.js';
import type { Attributes } from '../span.js';
import { parseJsonColumn, parseResource, toAttributes } from './attributes.js';

/** The columns that the connector selects. `Stored` is how the table keeps attributes. */
type ClickHouseRow<Stored> = [
  startUs: number,
  endUs: number,
  traceId: string,
  spanId: string,
  parentSpanId: string,
  traceState: string,
  name: string,
  kind: string,
  statusCode: string,
  resource: string,
  scopeName: string,
  scopeVersion: string,
  attributes: Stored,
  events: [timeUs: number, name: string, attributes: Stored][],
  links: [traceId: string, spanId: string][],
];

const createRowReader =
  <Stored>(readAttributes: (stored: Stored) => Attributes) =>
  (row: ClickHouseRow<Stored>, builder: BatchBuilder): void => {
    const [startUs, endUs, traceId, spanId, parentSpanId, traceState, name, kind, statusCode, ...rest] = row;
    const [resource, scopeName, scopeVersion, attributes, events, links] = rest;
    builder.addSpan({
      traceId: readId(traceId),
      spanId: readId(spanId),
      parentSpanId: readId(parentSpanId),
      name,
      kind: readKind(kind),
      startUs,
      endUs,
      failed: isErrorCode(statusCode),
      traceState: traceState || undefined,
      attributes: readAttributes(attributes),
      events:
        events.length === 0
          ? NO_EVENTS
          : events.map((event) => ({ timeUs: event[0], name: event[1], attributes: readAttributes(event[2]) })),
      links:
        links.length === 0
          ? NO_LINKS
          : links.map((link) => ({ traceId: readId(link[0]), spanId: readId(link[1]) })).filter(isValidLink),
      resource: parseResource(resource),
      scope: { name: scopeName, version: scopeVersion },
    });
  };

export const readClickHouseMapRow = createRowReader<JsonObject>(toAttributes);
export const readClickHouseJsonRow = createRowReader<string>(parseJsonColumn);
