import type { SupplierClaim } from './excess.js';
import { countOwnTokens } from './expected-input.js';
import type { InputAnalysis } from './input-analysis.js';
import { type AttributionRules, getStandingShare } from './rules.js';
import type { TokenContribution } from './token-contributions.js';
import type { InputSplit } from './types.js';

/** A long conversation inherits from hundreds of spans on every turn, so a supplier's further spans share one entry. */
const MAX_LISTED_SPANS = 4;
/** The `spanId` of that shared entry. */
const OTHER_SPANS_ID = '';

type InheritedEntries = InputSplit['inherited'];

/** Appends one supplier's expected and claimed tokens by span: causes first, then in descending size. */
function appendSupplierSpans(
  entries: InheritedEntries,
  supplier: string,
  contribution: TokenContribution | undefined,
  tokens: number,
  claim?: SupplierClaim,
) {
  const limit = entries.length + MAX_LISTED_SPANS;
  let remainingTokens = tokens;
  let remainingExcess = claim?.tokens ?? 0;
  const appendSpan = (spanId: string, suppliedTokens: number, excess: number) => {
    const expected = Math.min(remainingTokens, Math.max(0, suppliedTokens - excess));
    if (entries.length >= limit || expected + excess === 0) return;
    entries.push({ supplier, spanId, tokens: expected, excess });
    remainingTokens -= expected;
    remainingExcess -= excess;
  };
  for (const [spanId, excess] of claim?.causes ?? []) {
    if (entries.length < limit)
      appendSpan(spanId, contribution?.spans.find((span) => span.spanId === spanId)?.tokens ?? 0, excess);
  }
  for (const span of contribution?.spans ?? [])
    if (!claim?.causes.has(span.spanId)) appendSpan(span.spanId, span.tokens, 0);
  if (remainingTokens + remainingExcess > 0)
    entries.push({ supplier, spanId: OTHER_SPANS_ID, tokens: remainingTokens, excess: remainingExcess });
}

/**
 * Content and manifest evidence sorts before counts. Counts sort by descending standing share, so that a third party's
 * count cannot displace a share and raise the emitter's charge.
 */
function sortByPriority(
  { input, contributions }: InputAnalysis,
  rules: AttributionRules,
): readonly TokenContribution[] {
  if (contributions.length < 2) return contributions;
  const getPriority = ({ evidenceSource, supplier }: TokenContribution) =>
    evidenceSource === 'count' ? getStandingShare(rules, supplier, input.call.span) : Number.MAX_SAFE_INTEGER;
  return contributions.toSorted((a, b) => getPriority(b) - getPriority(a));
}

/** Splits the observed input by origin. Returns undefined if there is no evidence to split it by. */
export function splitInput(
  analysis: InputAnalysis,
  claims: readonly SupplierClaim[] | undefined,
  rules: AttributionRules,
): InputSplit | undefined {
  const { input, excess, shared, contributions } = analysis;
  const isItemized = input.provenance !== undefined || input.manifest !== undefined;
  if (!isItemized && contributions.length === 0 && excess + shared === 0) return undefined;

  const pendingClaims = claims && new Map(claims.map((claim) => [claim.supplier, claim]));
  const knownOwn = isItemized ? countOwnTokens(input) : 0;
  const inherited: InheritedEntries = [];
  let unassignedTokens = input.observed - excess - shared;
  for (const contribution of sortByPriority(analysis, rules)) {
    const claim = pendingClaims?.get(contribution.supplier);
    pendingClaims?.delete(contribution.supplier);
    const unclaimed = Math.max(0, contribution.tokens - (claim?.tokens ?? 0));
    let tokens = 0;
    if (contribution.evidenceSource !== 'count') tokens = Math.min(unclaimed, Math.max(0, unassignedTokens - knownOwn));
    // Ignore a count that exceeds the unassigned tokens, or that the call's manifest does not list.
    else if (unclaimed <= unassignedTokens && !input.manifest) tokens = unclaimed;
    unassignedTokens -= tokens;
    if (tokens > 0 || claim) appendSupplierSpans(inherited, contribution.supplier, contribution, tokens, claim);
  }
  for (const claim of pendingClaims?.values() ?? [])
    appendSupplierSpans(inherited, claim.supplier, undefined, 0, claim);
  if (!isItemized && inherited.length === 0 && excess + shared === 0) return undefined;

  const unclaimedExcess = excess - (claims?.reduce((sum, claim) => sum + claim.tokens, 0) ?? 0);
  const toleratedRepeats = Math.max(0, (input.provenance?.ownRepeats ?? 0) - unclaimedExcess);
  const own = isItemized ? Math.min(unassignedTokens, knownOwn + toleratedRepeats) : unassignedTokens;
  return { own, inherited, excess: unclaimedExcess, shared, unexplained: unassignedTokens - own };
}
