import { formatCount } from '../common/format.js';
import { createCountLimitError, MAX_ITEMS, MAX_NESTING, MAX_RECORDS, MAX_TIME_US, MIN_TIME_US } from './limits.js';
import type { Attributes, Batch, LogRecord, Span, SpanEvent, SpanLink } from './span.js';
import { convertUsageEvent, isCodingAgentEvent } from './usage-events.js';

export type Signal = 'traces' | 'logs';
export type Encoding = 'protobuf' | 'json';

export const NO_ATTRIBUTES: Attributes = new Map();
export const NO_EVENTS: readonly SpanEvent[] = [];
export const NO_LINKS: readonly SpanLink[] = [];
export const NO_SCOPE: Span['scope'] = { name: '', version: '' };

const ZERO_TRACE_ID = '0'.repeat(32);
const ZERO_SPAN_ID = '0'.repeat(16);

/**
 * Thrown while reading one span, to dead-letter it. It does not extend Error, because capturing a stack per span is
 * slow.
 */
export class InvalidSpan {
  constructor(readonly reason: string) {}
}

export const NESTING_LIMIT_EXCEEDED = new InvalidSpan(`an attribute is nested more than ${MAX_NESTING} deep`);
export const ITEM_LIMIT_EXCEEDED = new InvalidSpan(`more than ${formatCount(MAX_ITEMS)} attributes, events or links`);

/** Returns `caught` if it is an InvalidSpan, and rethrows anything else. */
export function requireInvalidSpan(caught: unknown): InvalidSpan {
  if (caught instanceof InvalidSpan) return caught;
  throw caught;
}

/**
 * For data that many spans share, such as a resource: it is read once, and if it is invalid, so is each of those spans.
 */
export function catchInvalidSpan<T>(read: () => T): T | InvalidSpan {
  try {
    return read();
  } catch (caught) {
    return requireInvalidSpan(caught);
  }
}

export const createEmptyBatch = (): Batch => ({ spans: [], logs: [], deadLetters: [] });

export const countBatchRecords = (batch: Batch): number =>
  batch.spans.length + batch.logs.length + batch.deadLetters.length;

const isTraceId = (id: string): boolean => id.length === 32 && id !== ZERO_TRACE_ID;
const isSpanId = (id: string): boolean => id.length === 16 && id !== ZERO_SPAN_ID;
const isValidTime = (timeUs: number): boolean => timeUs >= MIN_TIME_US && timeUs < MAX_TIME_US;

/** OTLP allows links with empty ids. They carry no causal information, so they are dropped. */
export const isValidLink = (link: SpanLink): boolean => isTraceId(link.traceId) && isSpanId(link.spanId);

function findSpanViolation(span: Span): string | undefined {
  if (!isTraceId(span.traceId)) return 'the trace id is missing, all zeroes or not 16 bytes';
  if (!isSpanId(span.spanId)) return 'the span id is missing, all zeroes or not 8 bytes';
  if (span.parentSpanId !== undefined && span.parentSpanId.length !== 16) return 'the parent span id is not 8 bytes';
  if (!isValidTime(span.startUs)) return 'the start time is missing or outside the years 2000 to 2099';
  if (span.events.length > MAX_ITEMS || span.links.length > MAX_ITEMS) return ITEM_LIMIT_EXCEEDED.reason;
  return undefined;
}

/**
 * Validates the spans of every format, so that all formats accept and reject the same spans. Ids must be lower-case
 * hex.
 */
export class BatchBuilder {
  readonly batch = createEmptyBatch();
  private recordCount = 0;

  countRecord(count = 1): void {
    this.recordCount += count;
    if (this.recordCount > MAX_RECORDS)
      throw createCountLimitError(MAX_RECORDS, 'spans, log records, events and links');
  }

  addSpan(span: Span): void {
    if (span.parentSpanId === '' || span.parentSpanId === ZERO_SPAN_ID) span.parentSpanId = undefined;
    const violation = findSpanViolation(span);
    if (violation !== undefined) {
      this.addDeadLetter(span.traceId, span.spanId, violation, span.startUs);
      return;
    }
    // Only `startUs` determines the price and the period, so other invalid times are replaced and the span is kept.
    if (!(span.endUs >= span.startUs && span.endUs < MAX_TIME_US)) span.endUs = span.startUs;
    for (const event of span.events) if (!isValidTime(event.timeUs)) event.timeUs = span.startUs;
    this.batch.spans.push(span);
  }

  addLog(record: LogRecord): void {
    const eventName = record.attributes.get('event.name');
    if (record.name === '' && typeof eventName === 'string') record.name = eventName;
    const hasSpan = isValidLink(record);
    const span = convertUsageEvent(record, hasSpan);
    if (span) {
      this.addSpan(span);
    } else if (!hasSpan) {
      // Plain application log lines are ignored. A named event may have carried usage, so it is dead-lettered.
      if (record.name !== '' && !isCodingAgentEvent(record))
        this.addDeadLetter(record.traceId, record.spanId, 'the log event belongs to no span');
    } else if (isValidTime(record.timeUs)) {
      this.batch.logs.push(record);
    } else {
      this.addDeadLetter(record.traceId, record.spanId, 'the time is missing or outside the years 2000 to 2099');
    }
  }

  addDeadLetter(traceId: string, spanId: string, reason: string, startUs = 0): void {
    this.batch.deadLetters.push({
      traceId: isTraceId(traceId) ? traceId : undefined,
      spanId: isSpanId(spanId) ? spanId : undefined,
      reason,
      ...(isValidTime(startUs) && { startUs }),
    });
  }
}
