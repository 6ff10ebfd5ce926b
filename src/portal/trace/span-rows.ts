import type { OperationOutput } from '../../api/operations/index.js';
import { getCallKey } from '../../common/call-key.js';

export type TracePage = OperationOutput<'getTrace'>;
export type TraceSpan = TracePage['spans'][number];
export type TraceCall = TracePage['calls'][number];

export interface SpanRow {
  /** The row's index in the whole trace. */
  index: number;
  /** The index of its parent, or -1. */
  parent: number;
  hasChildren: boolean;
  span: TraceSpan;
  call: TraceCall | undefined;
  title: string;
  /** The span's role in a finding. */
  finding: 'origin' | 'echo' | undefined;
}

const ROLE_TITLES = new Map([
  ['agent', 'Agent'],
  ['tool', 'Tool call'],
  ['retrieval', 'Retrieval'],
]);

/** The API omits the name of another principal's span, so the title falls back to the model or role. */
export const getSpanTitle = (span: TraceSpan, call?: TraceCall): string =>
  span.name || (call ? `Call to ${call.model}` : (ROLE_TITLES.get(span.role) ?? 'Span'));

/** Spans arrive in pre-order. Span ids are unique only within a principal, so the tree is built from `depth`. */
export function buildSpanRows(pages: Pick<TracePage, 'spans' | 'calls' | 'findings'>[]): SpanRow[] {
  const calls = new Map(pages.flatMap((page) => page.calls).map((call) => [getCallKey(call), call]));
  const events = (pages[0]?.findings ?? []).flatMap((finding) => finding.events);
  const findingRoles = new Map<string, SpanRow['finding']>([
    ...events.flatMap(({ echoes }) => echoes).map((echo) => [getCallKey(echo), 'echo'] as const),
    ...events.map(({ causalSpanId: spanId, principal }) => [getCallKey({ spanId, principal }), 'origin'] as const),
  ]);
  const spans = pages.flatMap((page) => page.spans);
  const lastIndexAtDepth: number[] = [];
  return spans.map((span, index) => {
    lastIndexAtDepth[span.depth] = index;
    const call = calls.get(getCallKey(span));
    return {
      index,
      parent: lastIndexAtDepth[span.depth - 1] ?? -1,
      hasChildren: (spans[index + 1]?.depth ?? 0) > span.depth,
      span,
      call,
      title: getSpanTitle(span, call),
      finding: findingRoles.get(getCallKey(span)),
    };
  });
}

/** Whether a span is part of a case or a finding, or its call is anomalous. */
export const isFlagged = ({ span, call, finding }: SpanRow): boolean =>
  span.causesExcess ||
  finding !== undefined ||
  (call !== undefined && (call.holds.length > 0 || (call.class !== 'normal' && call.class !== 'trace_outlier')));

export const matchesSearch = ({ title, span, call }: SpanRow, text: string): boolean =>
  [title, span.principal, span.service, span.spanId, call?.model].some((field) => field?.toLowerCase().includes(text));

/** Returns the rows that match `predicate` and their ancestors, excluding the descendants of collapsed rows. */
export function filterVisibleRows(
  rows: SpanRow[],
  predicate: (row: SpanRow) => boolean,
  collapsed: ReadonlySet<number>,
): SpanRow[] {
  const isVisible = rows.map(predicate);
  for (const { index, parent } of rows.toReversed()) if (isVisible[index] && parent >= 0) isVisible[parent] = true;
  for (const { index, parent } of rows)
    if (parent >= 0 && (!isVisible[parent] || collapsed.has(parent))) isVisible[index] = false;
  return rows.filter(({ index }) => isVisible[index]);
}
