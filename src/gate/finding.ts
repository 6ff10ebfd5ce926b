import { hash } from 'node:crypto';
import type { NormalizedSpan, Trace } from '../calls/types.js';
import type { Finding, FindingEvent, FindingKind } from './types.js';

export type EchoLink = FindingEvent['echoes'][number]['link'];

/** A short, deterministic id: the same `kind` and `key` always give the same id. */
export const createFindingId = (kind: FindingKind, key: string): string =>
  `finding-${hash('sha256', `${kind} ${key}`, 'hex').slice(0, 16)}`;

export const getSpanAt = (trace: Trace, index: number): NormalizedSpan => trace.spans[index] as NormalizedSpan;

/** `links` has the event's spans by index, with or without the causal one. */
export function createFindingEvent(
  trace: Trace,
  causal: number,
  links: Iterable<[number, EchoLink]>,
  label: string,
): FindingEvent {
  const { spanId, principal } = getSpanAt(trace, causal);
  const echoes = [...links]
    .filter(([index]) => index !== causal)
    .sort(([a], [b]) => a - b)
    .map(([index, link]) => ({
      spanId: getSpanAt(trace, index).spanId,
      principal: getSpanAt(trace, index).principal,
      link,
    }));
  return {
    causalSpanId: spanId,
    principal,
    spanIds: [spanId].concat(echoes.map((echo) => echo.spanId)),
    echoes,
    label,
  };
}

export const sortDistinct = (items: Iterable<string>): string[] => [...new Set(items)].sort();

/** Severity is the number of independent events. */
export function createFinding(
  trace: Trace,
  kind: FindingKind,
  events: FindingEvent[],
  attribution: Finding['attribution'] = events.some(({ echoes }) => echoes.length > 0) ? 'shared_ancestor' : 'span',
): Finding {
  return {
    id: createFindingId(kind, trace.traceId),
    kind,
    traceId: trace.traceId,
    day: trace.day,
    startUs: getSpanAt(trace, 0).startUs,
    attribution,
    severity: events.length,
    events,
    principals: sortDistinct(events.flatMap((event) => [event, ...event.echoes].map(({ principal }) => principal))),
  };
}
