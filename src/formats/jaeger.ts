// Reads what Jaeger's query service and UI export, undoing the mapping that turned OTLP into Jaeger's model.
import {
  type BatchBuilder,
  catchInvalidSpan,
  InvalidSpan,
  ITEM_LIMIT_EXCEEDED,
  isValidLink,
  requireInvalidSpan,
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
import { MAX_ITEMS } from './limits.js';
import { isErrorCode, readId, readKind } from './otlp-json.js';
import type { Attributes, AttributeValue, Span, SpanEvent } from './span.js';

export const isJaegerTrace = (value: JsonObject): boolean => 'traceID' in value && Array.isArray(value.spans);

export function readJaegerTrace(trace: JsonObject, builder: BatchBuilder): void {
  const processes = new Map(Object.entries(readJsonObject(trace.processes, 'processes')));
  const resources = new Map<unknown, Attributes | InvalidSpan>();
  for (const entry of readJsonArray(trace.spans, 'spans')) {
    builder.countRecord();
    const span = isObject(entry) ? entry : {};
    const traceId = readPaddedId(span.traceID ?? trace.traceID, 32);
    const spanId = readPaddedId(span.spanID, 16);
    try {
      const process = span.process ?? processes.get(readJsonString(span.processID));
      const resource = resources.getOrInsertComputed(process, () =>
        catchInvalidSpan(() => readProcess(readJsonObject(process, 'the process'))),
      );
      if (resource instanceof InvalidSpan) throw resource;
      builder.addSpan(readSpan(span, traceId, spanId, resource));
    } catch (caught) {
      builder.addDeadLetter(traceId, spanId, requireInvalidSpan(caught).reason);
    }
  }
}

/** Jaeger omits an id's leading zeroes. */
function readPaddedId(id: unknown, length: number): string {
  return readId(typeof id === 'string' && /^[0-9a-f]+$/i.test(id) ? id.padStart(length, '0') : id);
}

function readProcess(process: JsonObject): Attributes {
  const resource = readTags(process.tags);
  const service = readJsonString(process.serviceName);
  // Jaeger writes `OTLPResourceNoServiceName` for a resource without `service.name`.
  if (service !== '' && service !== 'OTLPResourceNoServiceName') resource.set('service.name', service);
  return resource;
}

function readSpan(span: JsonObject, traceId: string, spanId: string, resource: Attributes): Span {
  const attributes = readTags(span.tags);
  const references = readJsonArray(span.references, 'references').map((entry) => {
    const { refType, traceID, spanID } = readJsonObject(entry, 'a reference');
    return { refType, link: { traceId: readPaddedId(traceID, 32), spanId: readPaddedId(spanID, 16) } };
  });
  const parent = references.find(({ refType, link }) => refType === 'CHILD_OF' && link.traceId === traceId);
  const startUs = Math.floor(readJsonNumber(span.startTime));
  const statusCode = takeTag(attributes, 'otel.status_code');
  const error = takeTag(attributes, 'error');
  return {
    traceId,
    spanId,
    parentSpanId: parent?.link.spanId ?? readPaddedId(span.parentSpanID, 16),
    name: readJsonString(span.operationName),
    kind: readKind(takeTag(attributes, 'span.kind') ?? 'internal'),
    startUs,
    endUs: startUs + Math.floor(readJsonNumber(span.duration)),
    failed: isErrorCode(statusCode) || error === true || error === 'true',
    traceState: readJsonString(takeTag(attributes, 'w3c.tracestate')) || undefined,
    attributes,
    events: readJsonArray(span.logs, 'logs').map(readLog),
    links: references.flatMap((reference) =>
      reference !== parent && isValidLink(reference.link) ? [reference.link] : [],
    ),
    resource,
    scope: {
      name: readJsonString(takeTag(attributes, 'otel.scope.name') ?? takeTag(attributes, 'otel.library.name')),
      version: readJsonString(takeTag(attributes, 'otel.scope.version') ?? takeTag(attributes, 'otel.library.version')),
    },
  };
}

function readLog(entry: unknown): SpanEvent {
  const log = readJsonObject(entry, 'a log');
  const attributes = readTags(log.fields);
  return {
    name: readJsonString(takeTag(attributes, 'event')),
    timeUs: Math.floor(readJsonNumber(log.timestamp)),
    attributes,
  };
}

function readTags(list: unknown): Map<string, AttributeValue> {
  const tags = new Map<string, AttributeValue>();
  for (const entry of readJsonArray(list, 'tags')) {
    const { key, type, value } = readJsonObject(entry, 'a tag');
    tags.set(
      readJsonString(key),
      type === 'int64' || type === 'float64' ? readJsonNumber(value) : toAttributeValue(value),
    );
  }
  if (tags.size > MAX_ITEMS) throw ITEM_LIMIT_EXCEEDED;
  return tags;
}

/** Removes and returns a tag that encodes a field of the span. */
function takeTag(tags: Map<string, AttributeValue>, key: string): AttributeValue | undefined {
  const value = tags.get(key);
  tags.delete(key);
  return value;
}
