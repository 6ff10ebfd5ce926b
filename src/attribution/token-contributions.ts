import type { NormalizedSpan, Trace } from '../calls/types.js';
import type { AttributionSettings } from '../settings/settings-schema.js';
import { exceedsSpanRatio } from './expected-input.js';
import type { Manifest } from './manifest.js';
import type { Provenance } from './types.js';

export interface ContributingSpan {
  spanId: string;
  tokens: number;
  /**
   * The number of `tokens` that are repeated copies, if this span's contribution exceeds the span ratio; otherwise 0.
   */
  copies: number;
}

/** The tokens that one other principal contributed to a call's input. */
export interface TokenContribution {
  supplier: string;
  evidenceSource: 'content' | 'manifest' | 'count';
  tokens: number;
  copies: number;
  /** In descending size. Truncated for forwarded counts. */
  spans: readonly ContributingSpan[];
}

export const NO_CONTRIBUTIONS: readonly TokenContribution[] = [];

function groupBySupplier(
  evidenceSource: TokenContribution['evidenceSource'],
  parts: [supplier: string, span: ContributingSpan][],
): TokenContribution[] {
  const contributions = new Map<string, TokenContribution & { spans: ContributingSpan[] }>();
  for (const [supplier, span] of parts.sort(([, a], [, b]) => b.tokens - a.tokens)) {
    const contribution = contributions.getOrInsert(supplier, {
      supplier,
      evidenceSource,
      tokens: 0,
      copies: 0,
      spans: [],
    });
    contribution.tokens += span.tokens;
    contribution.copies += span.copies;
    contribution.spans.push(span);
  }
  return [...contributions.values()];
}

export const getMatchedContributions = (
  trace: Trace,
  provenance: Provenance,
  settings: AttributionSettings,
): TokenContribution[] =>
  groupBySupplier(
    'content',
    provenance.inherited.map(({ spanIndex, tokens, repeats }) => {
      const { principal, spanId } = trace.spans[spanIndex] as NormalizedSpan;
      const copies = exceedsSpanRatio(tokens + repeats, tokens, settings) ? repeats : 0;
      return [principal, { spanId, tokens: tokens + repeats, copies }];
    }),
  );

export const getSignedContributions = (manifest: Manifest, emitter: string): TokenContribution[] =>
  groupBySupplier(
    'manifest',
    manifest.parts
      .filter((part) => part.supplier !== emitter)
      .map(({ supplier, spanId, tokens }) => [supplier, { spanId, tokens, copies: 0 }]),
  );

/**
 * Selects one contribution per supplier from `evidence`, which is ordered strongest first. With `explainExcess`, a
 * larger self-reported count replaces it. A smaller count never replaces matched content.
 */
export function selectBestContributions(
  evidence: readonly (readonly TokenContribution[])[],
  explainExcess: boolean,
): TokenContribution[] {
  const best = new Map<string, TokenContribution>();
  for (const contribution of evidence.flat()) {
    const current = best.get(contribution.supplier);
    if (!current || (explainExcess && current.copies === 0 && contribution.tokens > current.tokens)) {
      best.set(contribution.supplier, contribution);
    }
  }
  return [...best.values()];
}
