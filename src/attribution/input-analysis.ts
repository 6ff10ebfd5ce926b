import type { Trace } from '../calls/types.js';
import type { ExcessCause } from './excess.js';
import { type CallInput, calculateExpectedInput, calculateSpanRatio, exceedsSpanRatio } from './expected-input.js';
import type { AttributionRules } from './rules.js';
import {
  getMatchedContributions,
  getSignedContributions,
  NO_CONTRIBUTIONS,
  selectBestContributions,
  type TokenContribution,
} from './token-contributions.js';
import type { Verdict } from './types.js';

/** The span ratio result for a call, with the contributions to its input. */
export interface InputAnalysis {
  input: CallInput;
  expected: Verdict['expected'];
  /** The ratio of the call, or of one upstream span if only that exceeds the threshold. */
  ratio: number | undefined;
  exceedsRatio: boolean;
  /** The ratio is exceeded only because of tokens that a shared cache or the collector added. */
  exceedsOnlyWithShared: boolean;
  shared: number;
  /** Excludes shared tokens. 0 unless the ratio is exceeded. */
  excess: number;
  /** The part of `excess` that is copies, inserted by upstream spans whose own contribution exceeds the ratio. */
  copies: number;
  /** The part of `excess` that is not known copies, when the call as a whole exceeds the ratio. */
  overrun: number;
  contributions: readonly TokenContribution[];
  /** The counts that suppliers reported themselves, signed or not. */
  reported: readonly TokenContribution[];
  /** Set by `applyBaselines`, which has then already traced the excess. */
  baselineExcess?: { cause: ExcessCause; originSpanId: string };
}

function getMaxSpanRatio(contributions: readonly TokenContribution[]): number {
  let maxRatio = 0;
  for (const { tokens, copies } of contributions.flatMap((contribution) => contribution.spans)) {
    if (copies > 0) maxRatio = Math.max(maxRatio, calculateSpanRatio(tokens, tokens - copies));
  }
  return maxRatio;
}

/**
 * Counts the tokens that the messages attribute to the emitter but that suppliers report as theirs. A supplier that
 * reports a count without recording its text leaves no content to match.
 */
function countAdmittedTokens(
  { observed, provenance }: CallInput,
  matched: readonly TokenContribution[],
  reported: readonly TokenContribution[],
): number {
  if (!provenance || reported.length === 0) return 0;
  const plausible = reported.filter((contribution) => contribution.tokens <= observed);
  const sumTokens = (contributions: readonly TokenContribution[]) =>
    contributions.reduce((sum, contribution) => sum + contribution.tokens, 0);
  const unmatched = sumTokens(selectBestContributions([matched, plausible], true)) - sumTokens(matched);
  return Math.max(0, unmatched - (observed - provenance.shown));
}

export function analyzeCallInput(
  trace: Trace,
  input: CallInput,
  counts: readonly TokenContribution[],
  rules: AttributionRules,
): InputAnalysis {
  const { call, observed, manifest, provenance } = input;
  const { settings } = rules;
  const matched = provenance ? getMatchedContributions(trace, provenance, settings) : NO_CONTRIBUTIONS;
  const reported = manifest ? getSignedContributions(manifest, call.span.principal).concat(counts) : counts;

  const admitted = countAdmittedTokens(input, matched, reported);
  const ownRepeats = provenance?.ownRepeats ?? 0;
  const unsourced = provenance?.unsourcedRepeats ?? 0;
  // Copies that the emitter inserted are its own, regardless of who produced the text.
  const ownCopies = Math.max(0, ownRepeats - Math.max(unsourced, admitted));
  const ownTextTokens = Math.max(0, (provenance?.own ?? 0) - Math.max(0, admitted - ownRepeats));
  const expected = calculateExpectedInput(input, ownTextTokens, rules);

  let copies = 0;
  if (expected) for (const contribution of matched) copies += contribution.copies;
  const shared = Math.min(call.context?.sharedTokens ?? 0, observed - copies);
  const callExceedsRatio = expected !== undefined && exceedsSpanRatio(observed, expected.tokens, settings);
  const exceedsWithoutShared = callExceedsRatio && exceedsSpanRatio(observed - shared, expected.tokens, settings);
  const excess = Math.max(callExceedsRatio ? observed - shared - expected.tokens : 0, copies);
  let overrun = exceedsWithoutShared ? excess - copies : 0;
  overrun = expected?.from === 'messages' ? Math.min(overrun, unsourced) : Math.max(0, overrun - ownCopies);

  return {
    input,
    expected,
    ratio:
      copies > 0 && !callExceedsRatio
        ? getMaxSpanRatio(matched)
        : expected && calculateSpanRatio(observed, expected.tokens),
    exceedsRatio: callExceedsRatio || copies > 0,
    exceedsOnlyWithShared: callExceedsRatio && !exceedsWithoutShared && copies === 0,
    shared,
    excess,
    copies,
    overrun,
    contributions: provenance || manifest ? selectBestContributions([matched, reported], overrun > 0) : counts,
    reported,
  };
}
