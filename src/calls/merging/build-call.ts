import { type ModelRequest, pickModelRequest } from '../../dialects/dialect.js';
import { type NoteCode, withNote } from '../../dialects/notes.js';
import type { Call, NormalizedCall, NormalizedContext, NormalizedSpan } from '../types.js';
import {
  BUCKETS,
  countUsedBuckets,
  createEmptyUsage,
  getObservedInput,
  getOutputTokens,
  type Usage,
} from '../usage.js';
import { type CallCandidate, getUncachedInput } from './call-candidate.js';

const INCOMPLETE_NOTES: NoteCode[] = ['no-input-count', 'no-output-count'];
const ASSUMPTION_NOTES: NoteCode[] = [
  'cache-not-counted',
  'cache-assumed-inside',
  'cache-assumed-outside',
  'no-cache-split',
  'no-cache-lifetime',
];
/** Notes about a span's counts, which do not hold for the call when another span's counts are used. */
const COUNT_NOTES = new Set<string>([
  ...INCOMPLETE_NOTES,
  ...ASSUMPTION_NOTES,
  ...([
    'running-total',
    'cache-outside-input',
    'reasoning-outside-output',
    'tool-tokens-outside-input',
    'total-exceeds-parts',
    'cancelled-stream',
    'bad-count',
  ] satisfies NoteCode[]),
]);

/** Builds the call that a single span describes. */
export function buildSingleSpanCall(span: NormalizedSpan, index: number): Call {
  const { provider, host, requestModel, responseModel, tier, region, isGateway, dialect, usage, notes, level } =
    span.call as NormalizedCall;
  return {
    provider,
    host,
    requestModel,
    responseModel,
    tier,
    region,
    isGateway,
    span,
    spanIndexes: index >= 0 ? [index] : [],
    dialect,
    usage,
    notes: level === 'aggregate' ? withNote(notes, 'aggregate-usage') : notes,
    context: span.context,
    content: span.content,
    gateways: undefined,
  };
}

/** Builds the call that several spans of one principal describe, taking each field from the most reliable span. */
export function buildMergedCall(candidates: [CallCandidate, ...CallCandidate[]]): Call {
  if (candidates.length === 1) return buildSingleSpanCall(candidates[0].span, candidates[0].location.index);
  const sortedCandidates = candidates.toSorted(compareInnermostFirst);
  const usageSource = (excludeRunningTotals(sortedCandidates).sort(compareBestCountsFirst)[0] as CallCandidate).call;
  // Inner spans end and arrive first, so the call keeps its id as the outer ones follow.
  const localCandidates = sortedCandidates.filter(({ location }) => location.index >= 0);
  const { span } = (localCandidates[0] ?? sortedCandidates[0]) as CallCandidate;
  const findFirst = <K extends keyof ModelRequest>(key: K, searched = sortedCandidates) =>
    searched.find(({ call }) => call[key])?.call[key];
  const servedTier = findFirst(
    'tier',
    sortedCandidates.filter(({ call }) => !hasNote(call, 'requested-tier')),
  );
  // Some libraries give the alias that was asked for as the response's model.
  // A `detail` span holds the provider's own response, so it takes precedence.
  const resolvedModel = findFirst('responseModel', [
    ...sortedCandidates.filter(({ call }) => call.level === 'detail'),
    ...sortedCandidates.filter(({ call }) => call.responseModel !== findFirst('requestModel')),
  ]);

  const notes = new Set(
    sortedCandidates.flatMap(({ call }) => call.notes ?? []).filter((note) => !COUNT_NOTES.has(note)),
  );
  for (const note of usageSource.notes ?? []) notes.add(note);
  if (servedTier) notes.delete('requested-tier');
  if (servedTier === 'fast') notes.delete('fast-mode-requested');
  if (sortedCandidates.some(({ call }) => hasConflictingCounts(call, usageSource)))
    notes.add('copies-disagree' satisfies NoteCode);
  if (
    usageSource.level === 'aggregate' &&
    sortedCandidates.filter(({ call }) => call.level === 'request').length !== 1
  ) {
    notes.add('aggregate-usage' satisfies NoteCode);
  }

  return {
    provider: findFirst('provider'),
    host: findFirst('host'),
    requestModel: findFirst('requestModel'),
    responseModel: resolvedModel ?? findFirst('responseModel'),
    tier: servedTier ?? findFirst('tier'),
    region: findFirst('region'),
    isGateway: findFirst('isGateway'),
    span,
    spanIndexes: localCandidates.map(({ location }) => location.index),
    dialect: usageSource.dialect,
    usage: usageSource.usage && withServerTools(usageSource.usage, sortedCandidates),
    notes: notes.size > 0 ? [...notes].sort() : undefined,
    context: mergeContexts(sortedCandidates.flatMap((candidate) => candidate.span.context ?? [])),
    content: selectFullestContent(sortedCandidates.flatMap((candidate) => candidate.span.content ?? [])),
    gateways: undefined,
  };
}

const hasNote = (call: NormalizedCall, note: NoteCode): boolean => call.notes?.includes(note) ?? false;

/** The innermost span is closest to the HTTP request, so it best identifies the provider and model. */
const compareInnermostFirst = (a: CallCandidate, b: CallCandidate): number =>
  Number(a.call.level === 'detail') - Number(b.call.level === 'detail') ||
  b.location.depth - a.location.depth ||
  b.span.startUs - a.span.startUs ||
  a.span.endUs - b.span.endUs ||
  a.location.index - b.location.index;

/** An outer span that agrees with the innermost on neither count holds a running or stale total, not better counts. */
function excludeRunningTotals(sortedCandidates: CallCandidate[]): CallCandidate[] {
  const innermost = sortedCandidates.find(({ call }) => call.usage && call.level === 'request' && isComplete(call));
  return sortedCandidates.filter(({ call, location }) => {
    if (!innermost || location.depth >= innermost.location.depth) return true;
    const { input, output } = compareCounts(call, innermost.call);
    return input || output;
  });
}

const isComplete = (call: NormalizedCall): boolean => !INCOMPLETE_NOTES.some((note) => hasNote(call, note));

/** One emitter may leave out the cached tokens that another counts. */
function compareCounts(
  { usage: a }: NormalizedCall,
  { usage: b }: NormalizedCall,
): { input: boolean; output: boolean } {
  if (!a || !b) return { input: true, output: true };
  return {
    input: getObservedInput(a) === getObservedInput(b) || getUncachedInput(a) === getUncachedInput(b),
    output: getOutputTokens(a) === getOutputTokens(b),
  };
}

function compareBestCountsFirst(
  { call: a, span: first }: CallCandidate,
  { call: b, span: second }: CallCandidate,
): number {
  const countNotes = (call: NormalizedCall, notes: NoteCode[]) => notes.filter((note) => hasNote(call, note)).length;
  const getCachedCount = ({ usage }: NormalizedCall) => (usage ? getObservedInput(usage) - getUncachedInput(usage) : 0);
  const getOutputCount = ({ usage }: NormalizedCall) => (usage ? getOutputTokens(usage) : 0);
  return (
    Number(b.usage !== undefined) - Number(a.usage !== undefined) ||
    countNotes(a, INCOMPLETE_NOTES) - countNotes(b, INCOMPLETE_NOTES) ||
    getCachedCount(b) - getCachedCount(a) ||
    // Of one library's repeats, an early one has only part of the output. Of two libraries, one may miss reasoning.
    getOutputCount(b) - getOutputCount(a) ||
    Number(first.failed) - Number(second.failed) ||
    countNotes(a, ASSUMPTION_NOTES) - countNotes(b, ASSUMPTION_NOTES) ||
    countUsedBuckets(b.usage) - countUsedBuckets(a.usage)
  );
}

function hasConflictingCounts(call: NormalizedCall, usageSource: NormalizedCall): boolean {
  const { input, output } = compareCounts(call, usageSource);
  return isComplete(call) && !(input && output);
}

function withServerTools(usage: Usage, candidates: CallCandidate[]): Usage {
  const getMaxCount = (bucket: keyof Usage) =>
    candidates.reduce((max, { call }) => Math.max(max, call.usage?.[bucket] ?? 0), 0);
  return { ...usage, webSearch: getMaxCount('webSearch'), fileSearch: getMaxCount('fileSearch') };
}

function mergeContexts(contexts: NormalizedContext[]): NormalizedContext | undefined {
  if (contexts.length < 2) return contexts[0];
  const findFirst = <K extends keyof NormalizedContext>(key: K) =>
    contexts.find((context) => context[key] !== undefined)?.[key];
  return {
    declaredTokens: findFirst('declaredTokens'),
    forwardedTokens: findFirst('forwardedTokens'),
    sharedTokens: findFirst('sharedTokens'),
    template: findFirst('template'),
    manifest: findFirst('manifest'),
  };
}

type Content = NonNullable<Call['content']>;

/** Libraries split a prompt differently, so the digest with the most tokens is used unchanged. */
function selectFullestContent(contents: Content[]): Content | undefined {
  const countContentTokens = ({ system = [], tools = [], input = [] }: Content) =>
    [system, tools, input].flat().reduce((sum, part) => sum + part.tokens, 0);
  return contents
    .map((content) => ({ content, tokens: countContentTokens(content) }))
    .sort((a, b) => b.tokens - a.tokens)[0]?.content;
}

/** Adds other principals' reports to a client's call. A gateway that made several requests for it paid for them all. */
export function withGateways(call: Call, reports: Call[]): Call {
  const metered = reports.filter((report) => report.usage);
  const gateways = [...Map.groupBy(metered, (report) => report.span.principal)].map(([principal, principalReports]) => {
    const [first] = principalReports;
    const usage = createEmptyUsage();
    for (const report of principalReports) for (const bucket of BUCKETS) usage[bucket] += report.usage?.[bucket] ?? 0;
    return { ...pickModelRequest(first), principal, principalFrom: first.span.principalFrom, usage };
  });
  const spanIndexes = [call, ...reports].flatMap((source) => source.spanIndexes);
  const [gateway] = gateways;
  if (!gateway) return { ...call, spanIndexes };
  if (call.usage) return { ...call, spanIndexes, gateways };
  // Use the gateway's usage: leaving the call unpriced would omit a known cost from the ledger.
  const notes = withNote(call.notes, 'gateway-usage-only');
  return { ...call, ...pickModelRequest(gateway), usage: gateway.usage, spanIndexes, gateways, notes };
}
