// Tests each call against its baseline, and carries an excess forward through the calls that send it again.
import { type AppliedBaseline, type Observation, testObservation } from '../../baselines/sites/observation.js';
import type { ExcessCause, SupplierClaim, TraceContext } from '../excess.js';
import { calculateSpanRatio } from '../expected-input.js';
import type { InputAnalysis } from '../input-analysis.js';
import { findBaselineCause } from './baseline-cause.js';
import type { CallPosition } from './call-structure.js';
import { getInputTokens, type TraceObservations } from './trace-observations.js';

/** The excess in a call's input: what entered with it, and what earlier calls of its sequence brought. */
interface CarriedExcess {
  tokens: number;
  cause: ExcessCause;
  /** The call in which the largest part entered, with that part's size and ratio. */
  origin: { spanId: string; tokens: number; ratio: number };
}

interface CallState {
  /** This call and every earlier one of its sequence could be tested. */
  isTested: boolean;
  excess: CarriedExcess | undefined;
}

const TESTED: CallState = { isTested: true, excess: undefined };
/** The recorded messages decide when their repeated copies are this share of the excess over the baseline. */
const MIN_REPEATED_SHARE = 0.75;
const MAX_CAUSES_PER_CLAIM = 16;

function mergeClaims(before: SupplierClaim, added: SupplierClaim): SupplierClaim {
  const causes = new Map(before.causes);
  for (const [spanId, tokens] of added.causes) {
    const key = causes.size < MAX_CAUSES_PER_CLAIM ? spanId : (causes.keys().next().value as string);
    causes.set(key, (causes.get(key) ?? 0) + tokens);
  }
  return { ...before, tokens: before.tokens + added.tokens, causes };
}

/** A call that carries several excesses is claimed if any is claimed, and otherwise quarantined if any is untraceable. */
function mergeCauses(before: ExcessCause, added: ExcessCause): ExcessCause {
  if (before.to !== 'suppliers') return added.to === 'emitter' ? before : added;
  if (added.to !== 'suppliers') return before;
  const claimsBySupplier = Map.groupBy([...before.claims, ...added.claims], (claim) => claim.supplier);
  const claims = Array.from(claimsBySupplier.values(), (group) => group.reduce(mergeClaims));
  return { to: 'suppliers', evidence: before.evidence === added.evidence ? added.evidence : 'inferred', claims };
}

const mergeExcess = (before: CarriedExcess, added: CarriedExcess): CarriedExcess => ({
  tokens: before.tokens + added.tokens,
  cause: mergeCauses(before.cause, added.cause),
  origin: added.origin.tokens > before.origin.tokens ? added.origin : before.origin,
});

/** An excess stays in the history until the input shrinks by half of it, as it does in a compaction. */
function carryExcess(position: CallPosition, excess: CarriedExcess | undefined): CarriedExcess | undefined {
  if (!excess || !position.previous) return undefined;
  const inputTokens = getInputTokens(position);
  const isRetained = getInputTokens(position.previous) - inputTokens < excess.tokens / 2 && inputTokens > excess.tokens;
  return isRetained ? excess : undefined;
}

/** A manifest, a declaration and a template take precedence over a baseline. Recorded messages are tested beside it. */
const isStated = ({ expected }: InputAnalysis): boolean => expected !== undefined && expected.from !== 'messages';

function applyNormalResult(analysis: InputAnalysis, { value, baseline }: Observation): void {
  const { observed } = analysis.input;
  const tokens = observed - value + (baseline?.expected ?? 0);
  analysis.expected = { tokens, from: 'baseline' };
  analysis.ratio = calculateSpanRatio(observed, tokens);
}

function applyExcess(analysis: InputAnalysis, { tokens, cause, origin }: CarriedExcess): void {
  const { observed } = analysis.input;
  const shared = Math.min(analysis.shared, observed - tokens);
  const expectedTokens = observed - tokens - shared;
  Object.assign(analysis, {
    expected: { tokens: expectedTokens, from: 'baseline' },
    ratio: Math.max(calculateSpanRatio(observed, expectedTokens), origin.ratio),
    exceedsRatio: true,
    shared,
    excess: tokens,
    baselineExcess: { cause, originSpanId: origin.spanId },
  } satisfies Partial<InputAnalysis>);
}

/** Updates `analyses`, which hold each call with usage at its index, with the result of each call's baseline. */
export function applyBaselines(
  analyses: readonly (InputAnalysis | undefined)[],
  observations: TraceObservations,
  context: TraceContext,
): void {
  function findEnteringExcess(position: CallPosition, value: number, baseline: AppliedBaseline): CarriedExcess {
    const analysis = analyses[position.index] as InputAnalysis;
    const previousAnalysis = position.previous && analyses[position.previous.index];
    const addedShared = Math.max(0, analysis.shared - (previousAnalysis?.shared ?? 0));
    const tokens = Math.max(0, value - addedShared - baseline.expected);
    const origin = { spanId: position.call.span.spanId, tokens, ratio: calculateSpanRatio(value, baseline.expected) };
    if (value - addedShared <= baseline.limit)
      return { tokens, origin, cause: { to: 'nobody', reason: 'shared-context' } };
    const cause = findBaselineCause({ position, tokens, analysis, previousAnalysis }, observations, context);
    return { tokens, origin, cause };
  }

  const states: CallState[] = [];
  for (const position of observations.structure.positions) {
    const { index, previous } = position;
    const analysis = analyses[index] as InputAnalysis;
    const observation = observations.calls[index];
    if (!observation || isStated(analysis)) {
      states[index] = { isTested: analysis.expected !== undefined, excess: undefined };
      continue;
    }
    const before = (previous && states[previous.index]) ?? TESTED;
    const result = testObservation(observation);
    let excess = carryExcess(position, before.excess);
    if (result === 'anomalous' && observation.baseline) {
      const entering = findEnteringExcess(position, observation.value, observation.baseline);
      excess = excess ? mergeExcess(excess, entering) : entering;
    }
    const isTested = analysis.expected !== undefined || (before.isTested && result !== 'unknown');
    states[index] = { isTested, excess };

    if (excess && !(analysis.exceedsRatio && analysis.excess >= excess.tokens * MIN_REPEATED_SHARE)) {
      applyExcess(analysis, excess);
    } else if (isTested && !analysis.expected) {
      applyNormalResult(analysis, observation);
    }
  }
}
