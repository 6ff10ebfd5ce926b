// A response cache replays a stored response with its id and its counts. The provider bills only the first request.
import { compareText } from '../../common/compare.js';
import type { NormalizedSpan } from '../types.js';
import {
  type CallCandidate,
  getDurationUs,
  getServiceKey,
  hasCompatibleModel,
  hasSameCounts,
  hasSameInput,
  hasSameOutput,
} from './call-candidate.js';

/** The largest clock skew at which times still link two spans. */
export const MAX_CLOCK_SKEW_US = 600_000_000;
/** A response id on more spans than this, replays aside, is treated as reused, and is ignored. */
export const MAX_SPANS_PER_RESPONSE = 32;
/** The difference between two synchronized clocks, plus a gateway's delay in ending its span. */
export const CLOCK_TOLERANCE_US = 50_000;
/** An event that is logged after a request ends is not a replay of it. */
const MIN_REPLAY_DELAY_US = 2_000_000;
/** A span that is exported again under new ids may differ in precision below a millisecond. */
const EXPORT_PRECISION_US = 1000;

export const isMarkedCached = ({ call }: Pick<NormalizedSpan, 'call'>): boolean =>
  call?.notes?.includes('cached-response') ?? false;

/** Whether `source` may lower what `principal` pays. Another principal's key may not. */
export const isTrustedFor = (source: Pick<NormalizedSpan, 'principal' | 'principalFrom'>, principal: string): boolean =>
  source.principalFrom !== 'key' || source.principal === principal;

export const getRecorderKey = (report: CallCandidate): string => `${getServiceKey(report)}\n${report.emitter}`;

export const containsInterval = ({ span: outer }: CallCandidate, { span: inner }: CallCandidate): boolean =>
  inner.startUs >= outer.startUs - CLOCK_TOLERANCE_US && inner.endUs <= outer.endUs + CLOCK_TOLERANCE_US;

/** A total order, so that no result depends on the order of arrival. */
export const compareByStart = ({ span: a }: CallCandidate, { span: b }: CallCandidate): number =>
  a.startUs - b.startUs ||
  compareText(a.traceId, b.traceId) ||
  compareText(a.spanId, b.spanId) ||
  compareText(JSON.stringify(a), JSON.stringify(b));

/** Whether `later`, which has the same response id, repeats `earlier` rather than reports the same request. */
function isReplayOf(later: CallCandidate, earlier: CallCandidate): boolean {
  if ((later.usage && !hasSameCounts(later, earlier)) || !hasCompatibleModel(later, earlier)) return false;
  // One library records a request once.
  if (getRecorderKey(later) === getRecorderKey(earlier))
    return later.span.startUs - earlier.span.startUs >= EXPORT_PRECISION_US;
  const delayUs = later.span.startUs - earlier.span.endUs;
  const isMuchFaster = getDurationUs(later) * 2 < getDurationUs(earlier);
  if (delayUs > MAX_CLOCK_SKEW_US) return isMuchFaster || later.call.isGateway === earlier.call.isGateway;
  return delayUs > MIN_REPLAY_DELAY_US && isMuchFaster && !later.call.isGateway;
}

/** A library that records one id with unrelated counts shows that the server reuses ids. */
function hasReusedId(reports: readonly CallCandidate[]): boolean {
  const metered = reports.filter((report) => report.usage);
  return [...Map.groupBy(metered, getRecorderKey).values()].some(([first, ...others]) =>
    others.some((other) => !hasSameInput(first, other) && !hasSameOutput(first, other)),
  );
}

export interface ResponseReports {
  /** The reports of the request that the provider answered, in start order. */
  originals: CallCandidate[];
  /** Each replay, with the report that shows it to be one. A marked replay maps to itself. */
  replays: Map<CallCandidate, CallCandidate>;
}

/** Separates the reports of one response id into those of the original request and those of replays. */
export function classifyReports(reports: readonly CallCandidate[]): ResponseReports {
  const sorted = reports.toSorted(compareByStart);
  const marked = sorted.filter(isMarkedCached);
  const unmarked = sorted.filter((report) => !isMarkedCached(report));
  const replays = new Map(marked.map((report) => [report, report]));
  if (hasReusedId(unmarked)) return { originals: unmarked, replays };

  const findMarkedGateway = (client: CallCandidate) =>
    client.call.isGateway || unmarked.some((other) => other.call.isGateway && containsInterval(client, other))
      ? undefined
      : marked.find((other) => containsInterval(client, other) && isTrustedFor(other.span, client.span.principal));
  const originals: CallCandidate[] = [];
  const firstByRecorder = new Map<string, CallCandidate>();
  for (const report of unmarked) {
    if (originals.length > MAX_SPANS_PER_RESPONSE) {
      originals.push(report);
      continue;
    }
    const first = firstByRecorder.getOrInsert(getRecorderKey(report), report);
    const witness = [...originals, first].find((earlier) => isReplayOf(report, earlier)) ?? findMarkedGateway(report);
    if (witness) replays.set(report, witness);
    else originals.push(report);
  }
  return { originals, replays };
}
