// Names the cause of the excess that enters one call, according to its baseline.
import { testObservation } from '../../baselines/sites/observation.js';
import type { Call, NormalizedSpan } from '../../calls/types.js';
import {
  EMITTER_CAUSE,
  type ExcessCause,
  inferClaim,
  REASON_BY_EVIDENCE_SOURCE,
  type TraceContext,
} from '../excess.js';
import { canExpose } from '../exposure.js';
import type { InputAnalysis } from '../input-analysis.js';
import type { TokenContribution } from '../token-contributions.js';
import type { CallPosition } from './call-structure.js';
import type { TraceObservations } from './trace-observations.js';

export interface EnteringExcess {
  position: CallPosition;
  tokens: number;
  analysis: InputAnalysis;
  /** That of the previous call in the same trace, if there is one. */
  previousAnalysis: InputAnalysis | undefined;
}

/** A supplier of less than this share of the excess supplied an ordinary amount. */
const MIN_SUPPLIER_SHARE = 0.25;
/** Evidence names the cause when it explains this share of the excess. */
const MIN_EXPLAINED_SHARE = 0.5;

/** Creates a lookup of the only principal, among a call's suspects, whose span count or output is anomalous. */
export function createBusySuspectLookup(spans: readonly NormalizedSpan[], observations: TraceObservations | undefined) {
  let busySpans: NormalizedSpan[] | undefined;
  function listBusySpans(): NormalizedSpan[] {
    const anomalous = observations?.activity.filter((activity) => testObservation(activity) === 'anomalous') ?? [];
    const principals = new Set(anomalous.map((activity) => activity.principal));
    return spans.filter((span) => canExpose(span) && principals.delete(span.principal));
  }
  return (call: Call, suspects?: readonly NormalizedSpan[]): NormalizedSpan | undefined => {
    busySpans ??= listBusySpans();
    const candidates = busySpans.flatMap((first) => {
      if (first.principal === call.span.principal) return [];
      if (suspects) return suspects.find((span) => span.principal === first.principal) ?? [];
      return first.startUs < call.span.endUs ? first : [];
    });
    return candidates.length === 1 ? candidates[0] : undefined;
  };
}

/** Returns what `contribution` adds to the same supplier's contribution to the previous call, and by which span. */
function getAddedContribution(contribution: TokenContribution, previous: readonly TokenContribution[]) {
  const before = previous.find(({ supplier }) => supplier === contribution.supplier);
  const knownSpanIds = new Set(before?.spans.map((span) => span.spanId));
  const span = contribution.spans.find(({ spanId }) => !knownSpanIds.has(spanId)) ?? contribution.spans[0];
  return { contribution, tokens: contribution.tokens - (before?.tokens ?? 0), spanId: span?.spanId ?? '' };
}

/** Assigns the excess to the fewest suppliers that are seen to have added it, largest first. */
function findWitnessedCause({ tokens, analysis, previousAnalysis }: EnteringExcess): ExcessCause | undefined {
  const additions = analysis.contributions
    .map((contribution) => getAddedContribution(contribution, previousAnalysis?.contributions ?? []))
    .filter((addition) => addition.tokens >= tokens * MIN_SUPPLIER_SHARE)
    .sort((a, b) => b.tokens - a.tokens);
  let remainingTokens = tokens;
  const claims = additions.flatMap(({ contribution: { supplier, evidenceSource }, spanId, tokens: addedTokens }) => {
    const claimed = Math.min(addedTokens, remainingTokens);
    if (claimed < tokens * MIN_SUPPLIER_SHARE) return [];
    remainingTokens -= claimed;
    const causes = new Map([[spanId, claimed]]);
    return { supplier, tokens: claimed, causes, reason: REASON_BY_EVIDENCE_SOURCE[evidenceSource] };
  });
  const isExplained = tokens - remainingTokens >= tokens * MIN_EXPLAINED_SHARE;
  return isExplained ? { to: 'suppliers', evidence: 'witnessed', claims } : undefined;
}

/** The copies that the emitter is seen to have made of text that it received once. */
function countOwnCopies(analysis: InputAnalysis | undefined): number {
  const provenance = analysis?.input.provenance;
  return provenance ? provenance.ownRepeats - provenance.unsourcedRepeats : 0;
}

function inferCause(excess: EnteringExcess, observations: TraceObservations, context: TraceContext): ExcessCause {
  const { position, tokens, analysis } = excess;
  const { call, previous } = position;
  const emitter = call.span.principal;
  const { structure } = observations;
  const timedSteps = structure.listSteps(position);
  const steps = (timedSteps.length > 0 ? timedSteps : structure.listSkewedSteps(position)).map((step) => step.span);
  // Between two calls, only the steps can have added text. A step whose recorded result is small added no excess.
  const isBetweenCalls = previous !== undefined && steps.length > 0;
  const isCleared = (step: NormalizedSpan) => analysis.input.provenance && step.role === 'tool' && step.content?.result;
  const nearest = isBetweenCalls ? undefined : context.exposure.findNearestForeignSpan(call);
  const suspects = (nearest ? [nearest, ...steps] : steps).filter((span) => span === nearest || !isCleared(span));
  const [suspect] = suspects;
  if (!suspect || suspects.every((span) => span.principal === emitter)) return EMITTER_CAUSE;

  const hasSeveralSuspects =
    suspects.some((span) => span.principal !== suspect.principal) || (nearest && context.findSecondSuspect(call));
  const cause = hasSeveralSuspects ? context.findBusySuspect(call, isBetweenCalls ? suspects : undefined) : suspect;
  if (!cause) return { to: 'nobody', reason: 'several-suspects' };
  if (analysis.reported.some(({ supplier }) => supplier === cause.principal)) {
    return { to: 'nobody', reason: 'counts-too-small' };
  }
  return inferClaim(
    cause,
    tokens,
    hasSeveralSuspects ? 'busy-suspect' : nearest ? 'nearest-upstream' : 'preceding-step',
  );
}

/** Recorded text and forwarded counts take precedence over the trace's structure. */
export function findBaselineCause(
  excess: EnteringExcess,
  observations: TraceObservations,
  context: TraceContext,
): ExcessCause {
  const addedOwnCopies = countOwnCopies(excess.analysis) - countOwnCopies(excess.previousAnalysis);
  if (addedOwnCopies >= excess.tokens * MIN_EXPLAINED_SHARE) return EMITTER_CAUSE;
  return findWitnessedCause(excess) ?? inferCause(excess, observations, context);
}
