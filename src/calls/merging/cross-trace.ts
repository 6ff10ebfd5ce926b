import { getCountKey } from '../count-duplicates.js';
import { createReports, groupByResponse } from '../cross-trace-duplicates.js';
import type { NormalizedSpan, Trace } from '../types.js';
import {
  type CallCandidate,
  getDurationUs,
  getOverlapUs,
  hasDistinctResponseIds,
  hasSameCounts,
  hasSameInput,
  hasSameOutput,
} from './call-candidate.js';
import { CountMatcher, isLogEvent } from './count-matcher.js';
import {
  classifyReports,
  compareByStart,
  getRecorderKey,
  isMarkedCached,
  isTrustedFor,
  MAX_CLOCK_SKEW_US,
  MAX_SPANS_PER_RESPONSE,
} from './replays.js';

/** What spans that no parent link connects to a call report of it. */
export interface CrossTraceMatch {
  /** Other reports of the request, or for a replay a gateway's report of the original. */
  duplicates: CallCandidate[];
  /** How the duplicates were found. */
  note?: 'in-two-traces' | 'matched-by-counts';
  /**
   * `elsewhere`: another span is the client, and accounts for the call. `replay`: a response cache answered.
   * `possible-copy` and `cache-disputed`: either may be so, but it is not certain.
   */
  outcome?: 'elsewhere' | 'replay' | 'possible-copy' | 'cache-disputed' | undefined;
}

const NO_MATCH: CrossTraceMatch = { duplicates: [] };

/** Whether two spans that have one response id, and nothing else to link them, describe one request. */
export function isSameRequest(a: CallCandidate, b: CallCandidate): boolean {
  // One library records a call once, though it may be exported again under new ids.
  if (getRecorderKey(a) === getRecorderKey(b) && Math.abs(a.span.startUs - b.span.startUs) >= 1000) return false;
  if (hasSameCounts(a, b)) return true;
  if (getOverlapUs(a, b) < -MAX_CLOCK_SKEW_US) return false;
  return !a.usage || !b.usage || hasSameInput(a, b) || (a.span.principal === b.span.principal && hasSameOutput(a, b));
}

/**
 * A client's span lasts longer than its gateway's, regardless of clock skew. The order is total, so exactly one trace
 * keeps the call.
 */
const compareClientFirst = (a: CallCandidate, b: CallCandidate): number =>
  Number(a.call.isGateway ?? false) - Number(b.call.isGateway ?? false) ||
  getDurationUs(b) - getDurationUs(a) ||
  compareByStart(a, b);

/** What the other reports of its response id show about a span of this trace. */
interface ResponseMatch {
  isReplay: boolean;
  duplicates: CallCandidate[];
  /** Some client records this response id. */
  hasClient: boolean;
}

function matchResponses(reports: readonly CallCandidate[], traceId: string): Map<CallCandidate, ResponseMatch> {
  const matches = new Map<CallCandidate, ResponseMatch>();
  for (const group of groupByResponse(reports)) {
    if (group.every(({ span }) => span.traceId === traceId)) continue;
    const { originals, replays } = classifyReports(group);
    if (originals.length > MAX_SPANS_PER_RESPONSE) continue;
    const foreign = originals.filter(({ span }) => span.traceId !== traceId);
    const hasClient = group.some(({ call }) => !call.isGateway);
    for (const report of group.filter(({ span }) => span.traceId === traceId)) {
      const isReplay = replays.has(report);
      const duplicates = foreign.filter((other) => (isReplay ? other.call.isGateway : isSameRequest(report, other)));
      matches.set(report, { isReplay, duplicates, hasClient });
    }
  }
  return matches;
}

/** Compares a trace's calls with its cross-trace duplicates, and with its own spans that no link connects to them. */
export class CrossTraceMatcher {
  readonly #ownReports: Map<string, CallCandidate[]>;
  readonly #responseMatches: Map<CallCandidate, ResponseMatch>;
  readonly #countMatchers = new Map<CallCandidate, CountMatcher>();

  constructor({ traceId, spans, spansWithDuplicates }: Trace) {
    const reports = createReports(spansWithDuplicates ?? (spans.some(({ call }) => call?.isGateway) ? spans : []));
    const own = reports.filter(({ span }) => span.traceId === traceId);
    this.#ownReports = Map.groupBy(own, ({ span }) => span.spanId);
    this.#responseMatches = matchResponses(reports, traceId);
    for (const [key, group] of Map.groupBy(reports, ({ span }) => getCountKey({ ...span, role: 'model' }))) {
      if (key === undefined || group.length < 2) continue;
      const matcher = new CountMatcher(group);
      for (const report of group) this.#countMatchers.set(report, matcher);
    }
  }

  /** `spans` describe one call that `principal` made. */
  match(spans: readonly NormalizedSpan[], principal: string): CrossTraceMatch {
    if (this.#ownReports.size === 0) return NO_MATCH;
    const reports = spans.flatMap((span) =>
      (this.#ownReports.get(span.spanId) ?? []).filter((report) => isTrustedFor(report.span, span.principal)),
    );
    const isTraced = (report: CallCandidate) =>
      isLogEvent(report) && this.#countMatchers.get(report)?.findTracedRequest(report);
    if (reports.length > 0 && reports.every(isTraced)) return { duplicates: [], outcome: 'elsewhere' };

    const byResponse = this.#matchByResponse(reports, principal);
    const isGatewayOnly = reports.length > 0 && reports.every(({ call }) => call.isGateway);
    if (!isGatewayOnly) {
      const hasGateway = spans.some((span) => span.call?.isGateway || span.principal !== principal);
      return byResponse ?? (hasGateway ? NO_MATCH : this.#matchClient(reports, principal));
    }
    const [gateway] = reports.filter((report) => this.#countMatchers.has(report));
    const match = gateway && this.#countMatchers.get(gateway)?.findClient(gateway);
    if (byResponse?.outcome === 'replay' || reports.every(isMarkedCached)) {
      const hasClient = match !== undefined || reports.some((report) => this.#responseMatches.get(report)?.hasClient);
      return { duplicates: [], outcome: hasClient ? 'elsewhere' : 'replay' };
    }
    return (
      byResponse ?? (match ? { duplicates: [], outcome: match.isCertain ? 'elsewhere' : 'possible-copy' } : NO_MATCH)
    );
  }

  #matchByResponse(reports: CallCandidate[], principal: string): CrossTraceMatch | undefined {
    const matches = reports.flatMap((report) => {
      const match = this.#responseMatches.get(report);
      return match ? { report, ...match } : [];
    });
    const replays = matches.filter(({ isReplay }) => isReplay);
    if (replays.length > 0 && replays.length === matches.length) {
      // Another principal's gateway that saw a response for the first time contradicts the client.
      const isContradicted = reports.some(
        (report) =>
          report.span.principal !== principal &&
          report.responseId !== undefined &&
          !this.#responseMatches.has(report) &&
          !isMarkedCached(report),
      );
      const isTrusted = !isContradicted && replays.some(({ report }) => isTrustedFor(report.span, principal));
      return isTrusted
        ? { duplicates: replays.flatMap((match) => match.duplicates).slice(0, 1), outcome: 'replay' }
        : { duplicates: [], outcome: 'cache-disputed' };
    }
    const duplicates = [...new Set(matches.flatMap((match) => (match.isReplay ? [] : match.duplicates)))].sort(
      compareClientFirst,
    );
    const [first] = duplicates;
    if (!first) return undefined;
    const isClient = matches.some(({ report, isReplay }) => !isReplay && compareClientFirst(report, first) < 0);
    const outcome = isClient ? undefined : replays.length > 0 ? 'replay' : 'elsewhere';
    return { duplicates, note: 'in-two-traces', outcome };
  }

  #matchClient(reports: CallCandidate[], principal: string): CrossTraceMatch {
    for (const client of reports) {
      const matcher = this.#countMatchers.get(client);
      const [gateway, second] = matcher?.findGateways(client) ?? [];
      const [skewed] = gateway ? [] : (matcher?.findSkewedGateways(client) ?? []);
      if (skewed && isMarkedCached(skewed)) return { duplicates: [], outcome: 'cache-disputed' };
      if (!gateway || hasDistinctResponseIds(client, gateway)) continue;
      if (isMarkedCached(gateway))
        return { duplicates: [gateway], outcome: isTrustedFor(gateway.span, principal) ? 'replay' : 'cache-disputed' };
      if (!second) return { duplicates: [gateway], note: 'matched-by-counts' };
    }
    return NO_MATCH;
  }
}
