// Reads OTLP/JSON, and what generic protobuf printers make of the same messages: snake_case, base64 ids, enum names.
import {
  type BatchBuilder,
  catchInvalidSpan,
  InvalidSpan,
  ITEM_LIMIT_EXCEEDED,
  isValidLink,
  NESTING_LIMIT_EXCEEDED,
  NO_EVENTS,
  NO_LINKS,
  requireInvalidSpan,
  type Signal,
} from './batch.js';
import {
  isObject,
  type JsonObject,
  readJsonArray,
  readJsonNumber,
  readJsonObject,
  readJsonString,
  toAttributeValue,
} from './json.js';
import { MAX_ITEMS, MAX_NESTING } from './limits.js';
import type { Attributes, AttributeValue, LogRecord, Span, SpanEvent, SpanLink } from './span.js';

const KINDS = ['UNSPECIFIED', 'INTERNAL', 'SERVER', 'CLIENT', 'PRODUCER', 'CONSUMER'];
const ERROR_CODES = new Set<unknown>([2, '2', 'STATUS_CODE_ERROR', 'ERROR', 'Error']);
const HEX_ID = /^(?:[0-9a-f]{16}){1,2}$/;
const BASE64_ID = /^(?:[\w+/-]{11}=?|[\w+/-]{22}(?:==)?)$/;
/** Placeholder for an id that is present but unreadable: no valid id has this length. */
const INVALID_ID = '?';

/** The request's list of resources, if it is a request of this signal. Tempo calls the list `batches`. */
export const getResourceGroups = (request: JsonObject, signal: Signal): unknown =>
  signal === 'traces'
    ? (request.resourceSpans ?? request.resource_spans ?? request.batches)
    : (request.resourceLogs ?? request.resource_logs);

const getScopeGroups = (group: JsonObject, signal: Signal): unknown =>
  signal === 'traces'
    ? (group.scopeSpans ??
      group.scope_spans ??
      group.instrumentationLibrarySpans ??
      group.instrumentation_library_spans)
    : (group.scopeLogs ?? group.scope_logs);

/**
 * Throws InvalidSpan if the lists that contain the spans are malformed, because the number of spans is then unknown.
 */
export function readOtlpJson(request: JsonObject, signal: Signal, builder: BatchBuilder): void {
  for (const entry of readJsonArray(getResourceGroups(request, signal), 'the list of resources')) {
    builder.countRecord();
    const group = readJsonObject(entry, 'a resource');
    const resource = catchInvalidSpan(() =>
      readAttributes(readJsonObject(group.resource, 'the resource').attributes, 0),
    );
    for (const scopeEntry of readJsonArray(getScopeGroups(group, signal), 'the list of scopes')) {
      builder.countRecord();
      readScopeGroup(readJsonObject(scopeEntry, 'a scope'), resource, signal, builder);
    }
  }
}

function readScopeGroup(group: JsonObject, resource: Attributes | InvalidSpan, signal: Signal, builder: BatchBuilder) {
  const library = readJsonObject(
    group.scope ?? group.instrumentationLibrary ?? group.instrumentation_library,
    'a scope',
  );
  const scope = { name: readJsonString(library.name), version: readJsonString(library.version) };
  const records = signal === 'traces' ? group.spans : (group.logRecords ?? group.log_records);
  for (const record of readJsonArray(records, 'the list of spans or log records')) {
    builder.countRecord();
    if (!isObject(record)) {
      builder.addDeadLetter('', '', 'the span or log record is not an object');
      continue;
    }
    const traceId = readId(record.traceId ?? record.trace_id);
    const spanId = readId(record.spanId ?? record.span_id);
    try {
      if (resource instanceof InvalidSpan) throw resource;
      if (signal === 'traces') builder.addSpan(readSpan(record, traceId, spanId, resource, scope, builder));
      else builder.addLog(readLog(record, traceId, spanId, resource));
    } catch (caught) {
      builder.addDeadLetter(traceId, spanId, requireInvalidSpan(caught).reason);
    }
  }
}

function readSpan(
  span: JsonObject,
  traceId: string,
  spanId: string,
  resource: Attributes,
  scope: Span['scope'],
  builder: BatchBuilder,
): Span {
  const events = readJsonArray(span.events, 'events');
  const links = readJsonArray(span.links, 'links');
  builder.countRecord(events.length + links.length);
  return {
    traceId,
    spanId,
    parentSpanId: readId(span.parentSpanId ?? span.parent_span_id),
    name: readJsonString(span.name),
    kind: readKind(span.kind),
    startUs: readTimeUs(span.startTimeUnixNano ?? span.start_time_unix_nano),
    endUs: readTimeUs(span.endTimeUnixNano ?? span.end_time_unix_nano),
    failed: isErrorCode(readJsonObject(span.status, 'the status').code),
    traceState: readJsonString(span.traceState ?? span.trace_state) || undefined,
    attributes: readAttributes(span.attributes, 0),
    events: events.length === 0 ? NO_EVENTS : events.map(readEvent),
    links: links.length === 0 ? NO_LINKS : links.map(readLink).filter(isValidLink),
    resource,
    scope,
  };
}

function readEvent(entry: unknown): SpanEvent {
  const event = readJsonObject(entry, 'an event');
  return {
    name: readJsonString(event.name),
    timeUs: readTimeUs(event.timeUnixNano ?? event.time_unix_nano),
    attributes: readAttributes(event.attributes, 0),
  };
}

function readLink(entry: unknown): SpanLink {
  const link = readJsonObject(entry, 'a link');
  return { traceId: readId(link.traceId ?? link.trace_id), spanId: readId(link.spanId ?? link.span_id) };
}

function readLog(record: JsonObject, traceId: string, spanId: string, resource: Attributes): LogRecord {
  return {
    traceId,
    spanId,
    name: readJsonString(record.eventName ?? record.event_name),
    timeUs:
      readTimeUs(record.timeUnixNano ?? record.time_unix_nano) ||
      readTimeUs(record.observedTimeUnixNano ?? record.observed_time_unix_nano),
    body: readValue(record.body, 0),
    attributes: readAttributes(record.attributes, 0),
    resource,
  };
}

/** Hex and base64 ids differ in length, so neither can be taken for the other. */
export function readId(id: unknown): string {
  if (id === undefined || id === null || id === '') return '';
  if (typeof id !== 'string') return INVALID_ID;
  if (HEX_ID.test(id)) return id;
  if (BASE64_ID.test(id)) return Buffer.from(id, 'base64').toString('hex');
  const lowerCaseId = id.toLowerCase();
  return HEX_ID.test(lowerCaseId) ? lowerCaseId : INVALID_ID;
}

export function readKind(kind: unknown): number {
  const number = readJsonNumber(kind);
  if (Number.isInteger(number)) return number;
  return Math.max(0, KINDS.indexOf(readJsonString(kind).toUpperCase().replace('SPAN_KIND_', '')));
}

export const isErrorCode = (code: unknown): boolean => ERROR_CODES.has(code);

export function readTimeUs(nanoseconds: unknown): number {
  if (typeof nanoseconds === 'string' && /^\d+$/.test(nanoseconds)) return Number(nanoseconds.slice(0, -3));
  // Only a time written with a fraction or exponent gets here, and its writer has already rounded it.
  const rounded = readJsonNumber(nanoseconds);
  return Number.isInteger(rounded) ? Number(BigInt(rounded) / 1000n) : 0;
}

function readAttributes(list: unknown, depth: number): Attributes {
  const attributes = new Map<string, AttributeValue>();
  for (const entry of readJsonArray(list, 'attributes')) {
    const { key, value } = readJsonObject(entry, 'an attribute');
    attributes.set(readJsonString(key), readValue(value, depth));
  }
  if (attributes.size > MAX_ITEMS) throw ITEM_LIMIT_EXCEEDED;
  return attributes;
}

function readValue(entry: unknown, depth: number): AttributeValue {
  if (depth > MAX_NESTING) throw NESTING_LIMIT_EXCEEDED;
  if (!isObject(entry)) return toAttributeValue(entry, depth);
  // A value has one field. Iterating over it is faster than looking up each of the fourteen possible names.
  for (const field in entry) {
    const value = entry[field];
    if (value === null) continue;
    switch (field) {
      case 'stringValue':
      case 'string_value':
      case 'boolValue':
      case 'bool_value':
      case 'bytesValue':
      case 'bytes_value':
        return toAttributeValue(value, depth);
      case 'intValue':
      case 'int_value':
      case 'doubleValue':
      case 'double_value':
        return readJsonNumber(value);
      case 'arrayValue':
      case 'array_value':
        return readJsonArray(readJsonObject(value, 'an array value').values, 'an array value').map((item) =>
          readValue(item, depth + 1),
        );
      case 'kvlistValue':
      case 'kvlist_value':
        return Object.fromEntries(readAttributes(readJsonObject(value, 'a map value').values, depth + 1));
    }
  }
  return null;
}
