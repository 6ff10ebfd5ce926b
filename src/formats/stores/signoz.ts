// Reads rows of SigNoz's `signoz_index_v3` table.
import { type BatchBuilder, isValidLink } from '../batch.js';
import { type JsonObject, parseJsonBytes, readJsonArray, readJsonObject, readJsonString } from '../json.js';
import { isErrorCode, readId, readTimeUs } from '../otlp-json.js';
import type { SpanEvent, SpanLink } from '../span.js';
import { parseResource, restoreMapValues, toAttributes } from './attributes.js';

/** The columns that the connector selects. Events and links are JSON text. */
type SigNozRow = [
  startUs: number,
  endUs: number,
  traceId: string,
  spanId: string,
  parentSpanId: string,
  traceState: string,
  name: string,
  kind: number,
  statusCode: number,
  resource: string,
  /** Null if the table has no scope column. */
  scope: [name: string, version: string] | null,
  attributes: JsonObject[],
  events: string[],
  links: string,
];

function readEvent(text: string): SpanEvent {
  const event = readJsonObject(parseJsonBytes(Buffer.from(text)), 'an event');
  return {
    name: readJsonString(event.name),
    timeUs: readTimeUs(event.timeUnixNano),
    attributes: toAttributes(readJsonObject(event.attributeMap, "an event's attributes")),
  };
}

/** SigNoz lists the parent among the links, as `CHILD_OF`. */
const readLinks = (text: string): SpanLink[] =>
  readJsonArray(text === '' ? null : JSON.parse(text), 'links')
    .map((entry) => readJsonObject(entry, 'a link'))
    .filter(({ refType }) => refType !== 'CHILD_OF')
    .map((link) => ({ traceId: readId(link.traceId), spanId: readId(link.spanId) }))
    .filter(isValidLink);

export function readSigNozRow(row: SigNozRow, builder: BatchBuilder): void {
  const [startUs, endUs, traceId, spanId, parentSpanId, traceState, name, kind, statusCode, ...rest] = row;
  const [resource, scope, attributes, events, links] = rest;
  builder.addSpan({
    traceId: readId(traceId),
    spanId: readId(spanId),
    parentSpanId: readId(parentSpanId),
    name,
    kind,
    startUs,
    endUs,
    failed: isErrorCode(statusCode),
    traceState: traceState || undefined,
    attributes: restoreMapValues(toAttributes(...attributes)),
    events: events.map(readEvent),
    links: readLinks(links),
    resource: parseResource(resource),
    scope: { name: scope?.[0] ?? '', version: scope?.[1] ?? '' },
    ...(scope === null && { storeLoss: 'scope-not-stored' }),
  });
}
