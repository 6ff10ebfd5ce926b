// Field numbers are those of opentelemetry-proto: trace/v1, logs/v1, common/v1 and resource/v1.
import { LRUCache } from 'lru-cache';
import { UserError } from '../common/errors.js';
import {
  BatchBuilder,
  catchInvalidSpan,
  InvalidSpan,
  ITEM_LIMIT_EXCEEDED,
  isValidLink,
  NESTING_LIMIT_EXCEEDED,
  NO_ATTRIBUTES,
  NO_EVENTS,
  NO_LINKS,
  NO_SCOPE,
  requireInvalidSpan,
  type Signal,
} from './batch.js';
import { createCountLimitError, MAX_ITEMS, MAX_NESTING, MAX_VALUES } from './limits.js';
import type { Attributes, AttributeValue, Batch, Span, SpanEvent, SpanLink } from './span.js';
import { createCorruptProtobufError, WireReader } from './wire-reader.js';

const STATUS_ERROR = 2;
/** Where senders from before OTLP 0.19 put a resource's scopes. */
const LIBRARY_FIELD = 1000;

// An exporter repeats its resource and scope in every request. Returning the same object lets later steps cache by
// identity.
const MAX_CACHE_ENTRIES = 1024;
const MAX_CACHED_BYTES = 2048;
const resourceCache = new LRUCache<string, Attributes>({ max: MAX_CACHE_ENTRIES });
const scopeCache = new LRUCache<string, Span['scope']>({ max: MAX_CACHE_ENTRIES });

export function decodeProtobuf(body: Uint8Array, signal: Signal): Batch {
  try {
    return new RequestReader(body, signal).readRequest();
  } catch (error) {
    // pbf throws its own errors on reading past the end.
    throw error instanceof UserError ? error : createCorruptProtobufError(error);
  }
}

/** Each method reads one message, from the current position to `end`. */
class RequestReader extends WireReader {
  private readonly builder = new BatchBuilder();
  private valueCount = 0;

  constructor(
    body: Uint8Array,
    private readonly signal: Signal,
  ) {
    super(body);
  }

  readRequest(): Batch {
    const end = this.length;
    for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
      if (field === 1) this.readResourceGroup(this.enterField(end));
      else this.skipField();
    }
    return this.builder.batch;
  }

  private readResourceGroup(end: number): void {
    const start = this.pos;
    const resource =
      catchInvalidSpan(() => this.readGroupHeader(end, resourceCache, this.readResource)) ?? NO_ATTRIBUTES;
    this.pos = start;
    for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
      if (field === 2 || field === LIBRARY_FIELD) this.readScopeGroup(this.enterField(end), resource);
      else this.skipField();
    }
  }

  private readScopeGroup(end: number, resource: Attributes | InvalidSpan): void {
    const start = this.pos;
    const scope = this.readGroupHeader(end, scopeCache, this.readScope) ?? NO_SCOPE;
    this.pos = start;
    for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
      if (field !== 2) this.skipField();
      else if (this.signal === 'traces') this.readSpan(this.enterField(end), resource, scope);
      else this.readLog(this.enterField(end), resource);
    }
  }

  /** Finds a group's resource or scope, which protobuf allows to come after the spans. */
  private readGroupHeader<T extends {}>(
    groupEnd: number,
    cache: LRUCache<string, T>,
    read: (end: number) => T,
  ): T | undefined {
    this.builder.countRecord();
    let field = this.readFieldNumber(groupEnd);
    for (; field > 1; field = this.readFieldNumber(groupEnd)) this.skipField();
    if (field === 0) return undefined;

    const end = this.enterField(groupEnd);
    if (end - this.pos > MAX_CACHED_BYTES) return read.call(this, end);
    const key = this.bytes.toString('latin1', this.pos, end);
    let value = cache.get(key);
    if (value === undefined) {
      value = read.call(this, end);
      cache.set(key, value);
    }
    return value;
  }

  private readResource(end: number): Attributes {
    return this.readKeyValues(end, 0);
  }

  private readScope(end: number): Span['scope'] {
    const scope = { name: '', version: '' };
    for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
      if (field === 1) scope.name = this.readText(end);
      else if (field === 2) scope.version = this.readText(end);
      else this.skipField();
    }
    return scope;
  }

  private readSpan(end: number, resource: Attributes | InvalidSpan, scope: Span['scope']): void {
    this.builder.countRecord();
    const attributes = new Map<string, AttributeValue>();
    let traceId = '';
    let spanId = '';
    let parentSpanId = '';
    let traceState: string | undefined;
    let name = '';
    let kind = 0;
    let startUs = 0;
    let endUs = 0;
    let failed = false;
    let events: SpanEvent[] | undefined;
    let links: SpanLink[] | undefined;
    try {
      for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
        if (field === 9) this.readKeyValue(this.enterField(end), attributes, 0);
        else if (field === 1) traceId = this.readHexId(end);
        else if (field === 2) spanId = this.readHexId(end);
        else if (field === 3) traceState = this.readText(end) || undefined;
        else if (field === 4) parentSpanId = this.readHexId(end);
        else if (field === 5) name = this.readText(end);
        else if (field === 6) kind = this.readInteger();
        else if (field === 7) startUs = this.readTimeUs();
        else if (field === 8) endUs = this.readTimeUs();
        else if (field === 11) events = this.readEvent(this.enterField(end), events);
        else if (field === 13) links = this.readLink(this.enterField(end), links);
        else if (field === 15) failed = this.readStatusCode(this.enterField(end)) === STATUS_ERROR;
        else this.skipField();
      }
      if (resource instanceof InvalidSpan) throw resource;
      this.builder.addSpan({
        traceId,
        spanId,
        parentSpanId,
        name,
        kind,
        startUs,
        endUs,
        failed,
        traceState,
        attributes,
        events: events ?? NO_EVENTS,
        links: links ?? NO_LINKS,
        resource,
        scope,
      });
    } catch (caught) {
      this.builder.addDeadLetter(traceId, spanId, requireInvalidSpan(caught).reason);
      this.pos = end;
    }
  }

  private readEvent(end: number, events: SpanEvent[] = []): SpanEvent[] {
    this.builder.countRecord();
    const attributes = new Map<string, AttributeValue>();
    const event = { name: '', timeUs: 0, attributes };
    for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
      if (field === 1) event.timeUs = this.readTimeUs();
      else if (field === 2) event.name = this.readText(end);
      else if (field === 3) this.readKeyValue(this.enterField(end), attributes, 0);
      else this.skipField();
    }
    events.push(event);
    return events;
  }

  private readLink(end: number, links: SpanLink[] = []): SpanLink[] {
    this.builder.countRecord();
    const link = { traceId: '', spanId: '' };
    for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
      if (field === 1) link.traceId = this.readHexId(end);
      else if (field === 2) link.spanId = this.readHexId(end);
      else this.skipField();
    }
    if (isValidLink(link)) links.push(link);
    return links;
  }

  private readStatusCode(end: number): number {
    let code = 0;
    for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
      if (field === 3) code = this.readInteger();
      else this.skipField();
    }
    return code;
  }

  private readLog(end: number, resource: Attributes | InvalidSpan): void {
    this.builder.countRecord();
    const attributes = new Map<string, AttributeValue>();
    let traceId = '';
    let spanId = '';
    let name = '';
    let timeUs = 0;
    let observedUs = 0;
    let body: AttributeValue = null;
    try {
      for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
        if (field === 1) timeUs = this.readTimeUs();
        else if (field === 5) body = this.readAnyValue(this.enterField(end), 0);
        else if (field === 6) this.readKeyValue(this.enterField(end), attributes, 0);
        else if (field === 9) traceId = this.readHexId(end);
        else if (field === 10) spanId = this.readHexId(end);
        else if (field === 11) observedUs = this.readTimeUs();
        else if (field === 12) name = this.readText(end);
        else this.skipField();
      }
      if (resource instanceof InvalidSpan) throw resource;
      this.builder.addLog({ traceId, spanId, name, timeUs: timeUs || observedUs, body, attributes, resource });
    } catch (caught) {
      this.builder.addDeadLetter(traceId, spanId, requireInvalidSpan(caught).reason);
      this.pos = end;
    }
  }

  private readKeyValues(end: number, depth: number): Attributes {
    const entries = new Map<string, AttributeValue>();
    for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
      if (field === 1) this.readKeyValue(this.enterField(end), entries, depth);
      else this.skipField();
    }
    return entries;
  }

  private readKeyValue(end: number, target: Map<string, AttributeValue>, depth: number): void {
    let key = '';
    let value: AttributeValue = null;
    for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
      if (field === 1) key = this.readKey(end);
      else if (field === 2) value = this.readAnyValue(this.enterField(end), depth);
      else this.skipField();
    }
    this.countValue();
    if (target.set(key, value).size > MAX_ITEMS) throw ITEM_LIMIT_EXCEEDED;
  }

  private readAnyValue(end: number, depth: number): AttributeValue {
    if (depth > MAX_NESTING) throw NESTING_LIMIT_EXCEEDED;
    let value: AttributeValue = null;
    for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
      if (field === 1) value = this.readText(end);
      else if (field === 3) value = this.readInteger();
      else if (field === 2) value = this.readInteger() !== 0;
      else if (field === 4) value = this.readCheckedDouble();
      else if (field === 5) value = this.readArrayValue(this.enterField(end), depth + 1);
      else if (field === 6) value = Object.fromEntries(this.readKeyValues(this.enterField(end), depth + 1));
      else if (field === 7) value = this.readBase64(end);
      else this.skipField();
    }
    return value;
  }

  private readArrayValue(end: number, depth: number): AttributeValue[] {
    const values: AttributeValue[] = [];
    for (let field = this.readFieldNumber(end); field; field = this.readFieldNumber(end)) {
      this.countValue();
      if (field === 1) values.push(this.readAnyValue(this.enterField(end), depth));
      else this.skipField();
    }
    return values;
  }

  private countValue(): void {
    if (++this.valueCount > MAX_VALUES) throw createCountLimitError(MAX_VALUES, 'attribute values');
  }
}
