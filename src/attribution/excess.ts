import type { Call, NormalizedSpan } from '../calls/types.js';
import type { AttributionSettings } from '../settings/settings-schema.js';
import { exceedsSpanRatio, getExpectedTokensBySupplier } from './expected-input.js';
import type { Exposure } from './exposure.js';
import type { InputAnalysis } from './input-analysis.js';
import type { HoldReason } from './reasons.js';
import type { TokenContribution } from './token-contributions.js';
import type { Evidence } from './types.js';

/** The excess tokens claimed from one supplier. */
export interface SupplierClaim {
  supplier: string;
  tokens: number;
  /** Excess tokens by the id of the span where they originated. */
  causes: Map<string, number>;
  reason: HoldReason;
}

export type ExcessCause =
  | { to: 'emitter' }
  | { to: 'nobody'; reason: HoldReason }
  | { to: 'suppliers'; evidence: Evidence; claims: SupplierClaim[] };

export interface TraceContext {
  exposure: Exposure;
  findSecondSuspect(call: Call): NormalizedSpan | undefined;
  /** Returns a span of the only suspect whose span count or output is anomalous. `suspects` narrows the choice. */
  findBusySuspect(call: Call, suspects?: readonly NormalizedSpan[]): NormalizedSpan | undefined;
}

export const EMITTER_CAUSE: ExcessCause = { to: 'emitter' };

export const REASON_BY_EVIDENCE_SOURCE = {
  content: 'matched-content',
  manifest: 'signed-manifest',
  count: 'forwarded-count',
} as const;

/** Assigns copies to the spans that inserted them, and `overrun` to the fewest spans that cover it, largest first. */
function createClaim(contribution: TokenContribution, overrun: number): SupplierClaim {
  const causes = new Map<string, number>();
  let remainingTokens = overrun;
  for (const { spanId, tokens, copies } of contribution.spans) {
    const assignedTokens = Math.min(remainingTokens, tokens - copies);
    remainingTokens -= assignedTokens;
    if (copies + assignedTokens > 0) causes.set(spanId, copies + assignedTokens);
  }
  const reason = contribution.copies > 0 ? 'repeated-content' : REASON_BY_EVIDENCE_SOURCE[contribution.evidenceSource];
  return { supplier: contribution.supplier, tokens: contribution.copies + overrun, causes, reason };
}

/** Claims from each supplier its own copies, plus a share of the overrun capped at its other unexpected tokens. */
function calculateWitnessedClaims({ input, expected, contributions, overrun }: InputAnalysis): SupplierClaim[] {
  const expectedTokensBySupplier = getExpectedTokensBySupplier(input);
  // An expected input derived from messages already includes one copy of all recorded text.
  const getClaimCap = ({ supplier, evidenceSource, tokens, copies }: TokenContribution) =>
    evidenceSource === 'content' && expected?.from === 'messages'
      ? 0
      : Math.max(0, tokens - copies - (expectedTokensBySupplier.get(supplier) ?? 0));
  const totalCap = contributions.reduce((sum, contribution) => sum + getClaimCap(contribution), 0);
  const scaleToOverrun = (cap: number) =>
    totalCap <= overrun ? cap : Number((BigInt(overrun) * BigInt(cap)) / BigInt(totalCap));
  return contributions
    .map((contribution) => createClaim(contribution, scaleToOverrun(getClaimCap(contribution))))
    .filter((claim) => claim.tokens > 0);
}

/** Matched content is summed across suppliers; any other claim must reach `minExcessTokens` by itself. */
function reachesMinExcess(claims: SupplierClaim[], minExcessTokens: number): boolean {
  const matchedTokens = claims.reduce((sum, claim) => sum + (claim.reason === 'matched-content' ? claim.tokens : 0), 0);
  return (
    claims.length > 0 && (matchedTokens >= minExcessTokens || claims.some((claim) => claim.tokens >= minExcessTokens))
  );
}

/** Matching one copy of a text does not show who made the other copies, which arrived in an unrecorded request. */
const isMostlyUnsourced = ({ input }: InputAnalysis, claims: SupplierClaim[]): boolean =>
  claims.every((claim) => claim.reason === 'matched-content') &&
  claims.reduce((sum, claim) => sum + claim.tokens, 0) < (input.provenance?.unsourcedRepeats ?? 0);

export const inferClaim = (cause: NormalizedSpan, tokens: number, reason: HoldReason): ExcessCause => ({
  to: 'suppliers',
  evidence: 'inferred',
  claims: [{ supplier: cause.principal, tokens, causes: new Map([[cause.spanId, tokens]]), reason }],
});

/** Determines who caused the excess of an exposed call that exceeds the span ratio. */
export function traceExcess(
  analysis: InputAnalysis,
  traceContext: TraceContext,
  settings: AttributionSettings,
): ExcessCause {
  const { input, reported, overrun } = analysis;
  const { call } = input;
  if (analysis.exceedsOnlyWithShared) return { to: 'nobody', reason: 'shared-context' };

  const expected = analysis.expected?.tokens ?? 0;
  if (analysis.copies === 0 && !(overrun > 0 && exceedsSpanRatio(expected + overrun, expected, settings)))
    return EMITTER_CAUSE;

  const claims = calculateWitnessedClaims(analysis);
  if (reachesMinExcess(claims, settings.minExcessTokens) && !isMostlyUnsourced(analysis, claims))
    return { to: 'suppliers', evidence: 'witnessed', claims };

  const nearest = traceContext.exposure.findNearestForeignSpan(call);
  if (reported.length > 0) {
    // A small reported count does not clear its supplier. Inference applies only to a principal that reported no count.
    const hasReportedCount = (span: NormalizedSpan | undefined) =>
      reported.some((contribution) => contribution.supplier === span?.principal);
    if (!nearest || hasReportedCount(nearest) || hasReportedCount(traceContext.exposure.findForeignAncestor(call))) {
      return { to: 'nobody', reason: 'counts-too-small' };
    }
  }

  if (!nearest) return EMITTER_CAUSE;
  if (!traceContext.findSecondSuspect(call)) return inferClaim(nearest, overrun, 'nearest-upstream');
  const busy = traceContext.findBusySuspect(call);
  return busy ? inferClaim(busy, overrun, 'busy-suspect') : { to: 'nobody', reason: 'several-suspects' };
}
