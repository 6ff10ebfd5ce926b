// Writes spans as OTLP export requests, for samples, benchmarks and tests.
import { PbfWriter } from 'pbf';
import type { Encoding } from '../../src/formats/batch.js';
import type { Attributes, AttributeValue, LogRecord, Span } from '../../src/formats/span.js';

/** Spans that share a `resource` or `scope` object are written under one copy of it. */
export function encodeOtlpSpans(spans: readonly Span[], encoding: Encoding): Buffer {
  const resourceSpans = [...Map.groupBy(spans, (span) => span.resource)].map(([resource, resourceItems]) => ({
    resource: { attributes: toKeyValues(resource) },
    scopeSpans: [...Map.groupBy(resourceItems, (span) => span.scope)].map(([scope, scopeItems]) => ({
      scope,
      spans: scopeItems.map(toSpanMessage),
    })),
  }));
  return serializeRequest({ resourceSpans }, encoding);
}

export function encodeOtlpLogs(records: readonly LogRecord[], encoding: Encoding): Buffer {
  const resourceLogs = [...Map.groupBy(records, (record) => record.resource)].map(([resource, resourceItems]) => ({
    resource: { attributes: toKeyValues(resource) },
    scopeLogs: [{ logRecords: resourceItems.map(toLogMessage) }],
  }));
  return serializeRequest({ resourceLogs }, encoding);
}

/** Joins requests as the collector's file exporter does: each after its length, in four big-endian bytes. */
export function joinLengthPrefixed(bodies: readonly Uint8Array[]): Buffer {
  return Buffer.concat(
    bodies.flatMap((body) => {
      const length = Buffer.alloc(4);
      length.writeUInt32BE(body.length);
      return [length, body];
    }),
  );
}

/** A message in its OTLP/JSON form. */
type Message = { [field: string]: string | number | boolean | undefined | Message | Message[] };

const formatNanoseconds = (timeUs: number): string => `${Math.floor(timeUs)}000`;

const toSpanMessage = (span: Span): Message => ({
  traceId: span.traceId,
  spanId: span.spanId,
  traceState: span.traceState,
  parentSpanId: span.parentSpanId,
  name: span.name,
  kind: span.kind,
  startTimeUnixNano: formatNanoseconds(span.startUs),
  endTimeUnixNano: formatNanoseconds(span.endUs),
  attributes: toKeyValues(span.attributes),
  events: span.events.map((event) => ({
    timeUnixNano: formatNanoseconds(event.timeUs),
    name: event.name,
    attributes: toKeyValues(event.attributes),
  })),
  links: span.links.map(({ traceId, spanId }) => ({ traceId, spanId })),
  status: span.failed ? { code: 2 } : undefined,
});

const toLogMessage = (record: LogRecord): Message => ({
  timeUnixNano: formatNanoseconds(record.timeUs),
  body: toAnyValue(record.body),
  attributes: toKeyValues(record.attributes),
  traceId: record.traceId,
  spanId: record.spanId,
  eventName: record.name,
});

const toKeyValues = (attributes: Attributes | [string, AttributeValue][]): Message[] =>
  [...attributes].map(([key, value]) => ({ key, value: toAnyValue(value) }));

function toAnyValue(value: AttributeValue): Message {
  if (value === null) return {};
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  if (typeof value === 'number') {
    if (Number.isSafeInteger(value)) return { intValue: String(value) };
    return { doubleValue: Number.isFinite(value) ? value : String(value) };
  }
  if (Array.isArray(value)) return { arrayValue: { values: value.map(toAnyValue) } };
  return { kvlistValue: { values: toKeyValues(Object.entries(value)) } };
}

/** Each field's protobuf number, and its type: a scalar, or the name of another message. */
const SCHEMA: Record<string, Record<string, [number, string]>> = {
  Request: { resourceSpans: [1, 'ResourceGroup'], resourceLogs: [1, 'ResourceGroup'] },
  ResourceGroup: { resource: [1, 'Resource'], scopeSpans: [2, 'ScopeGroup'], scopeLogs: [2, 'ScopeGroup'] },
  Resource: { attributes: [1, 'KeyValue'] },
  ScopeGroup: { scope: [1, 'Scope'], spans: [2, 'Span'], logRecords: [2, 'LogRecord'] },
  Scope: { name: [1, 'string'], version: [2, 'string'] },
  Span: {
    traceId: [1, 'id'],
    spanId: [2, 'id'],
    traceState: [3, 'string'],
    parentSpanId: [4, 'id'],
    name: [5, 'string'],
    kind: [6, 'varint'],
    startTimeUnixNano: [7, 'time'],
    endTimeUnixNano: [8, 'time'],
    attributes: [9, 'KeyValue'],
    events: [11, 'Event'],
    links: [13, 'Link'],
    status: [15, 'Status'],
  },
  Event: { timeUnixNano: [1, 'time'], name: [2, 'string'], attributes: [3, 'KeyValue'] },
  Link: { traceId: [1, 'id'], spanId: [2, 'id'] },
  Status: { code: [3, 'varint'] },
  LogRecord: {
    timeUnixNano: [1, 'time'],
    body: [5, 'AnyValue'],
    attributes: [6, 'KeyValue'],
    traceId: [9, 'id'],
    spanId: [10, 'id'],
    eventName: [12, 'string'],
  },
  KeyValue: { key: [1, 'string'], value: [2, 'AnyValue'] },
  AnyValue: {
    stringValue: [1, 'string'],
    boolValue: [2, 'varint'],
    intValue: [3, 'varint'],
    doubleValue: [4, 'double'],
    arrayValue: [5, 'ArrayValue'],
    kvlistValue: [6, 'KeyValueList'],
  },
  ArrayValue: { values: [1, 'AnyValue'] },
  KeyValueList: { values: [1, 'KeyValue'] },
};

function serializeRequest(request: Message, encoding: Encoding): Buffer {
  if (encoding === 'json') return Buffer.from(JSON.stringify(request));
  const writer = new PbfWriter();
  writeFields(request, 'Request', writer);
  return Buffer.from(writer.finish());
}

function writeFields(message: Message, messageType: string, writer: PbfWriter): void {
  for (const name in message) {
    const value = message[name];
    const field = SCHEMA[messageType]?.[name];
    if (value === undefined || field === undefined) continue;
    const [fieldNumber, type] = field;
    if (typeof value === 'object') {
      for (const inner of Array.isArray(value) ? value : [value]) {
        writer.writeMessage(fieldNumber, () => writeFields(inner, type, writer), undefined);
      }
    } else if (type === 'string') writer.writeStringField(fieldNumber, String(value));
    else if (type === 'id') writer.writeBytesField(fieldNumber, Buffer.from(String(value), 'hex'));
    else if (type === 'varint') writer.writeVarintField(fieldNumber, Number(value));
    else if (type === 'double') writer.writeDoubleField(fieldNumber, Number(value));
    else writeTime(fieldNumber, BigInt(value), writer);
  }
}

/** pbf writes a fixed64 from a double, which cannot hold nanoseconds. */
function writeTime(fieldNumber: number, time: bigint, writer: PbfWriter): void {
  writer.writeTag(fieldNumber, 1);
  writer.writeFixed32(Number(BigInt.asUintN(32, time)));
  writer.writeFixed32(Number(BigInt.asUintN(32, time >> 32n)));
}
