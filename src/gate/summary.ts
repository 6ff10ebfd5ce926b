import { compareText } from '../common/compare.js';
import { CorrelationCounter, type CorrelationSums, mergeCorrelationSums } from './correlation.js';
import { countValues, createHistogram, type Histogram, mergeHistograms } from './histogram.js';

/** The kinds of evidence in a trace: one span, the carriers of one fingerprint, or its top-scoring spans. */
export type EvidenceKind = 'span' | 'carriers' | 'cluster';

/** One scorer's statistics for one day. */
export interface ScorerSummary {
  scorer: string;
  traces: number;
  /** Raw scores by span role. A named tool's role is `tool:` and its name. */
  levels: [role: string, scores: Histogram][];
  text: CorrelationSums;
  tool: CorrelationSums;
  /** Each trace's strongest evidence of each kind. */
  best: Record<EvidenceKind, Histogram>;
  /** The fingerprints most often copied within a trace, each with a lower bound on its trace count. */
  atoms: [atom: string, traces: number][];
}

/** The gate's stored statistics for one day: plain JSON of bounded size. */
export interface GateSummary {
  scorers: ScorerSummary[];
}

const MAX_SCORERS = 32;
const MAX_ROLES = 200;
const MAX_FINGERPRINTS = 400;

export function createEmptySummary(scorer: string): ScorerSummary {
  const createSums = () => new CorrelationCounter().getSums();
  const best = { span: createHistogram([]), carriers: createHistogram([]), cluster: createHistogram([]) };
  return { scorer, traces: 0, levels: [], text: createSums(), tool: createSums(), best, atoms: [] };
}

export function mergeGateSummaries(a: GateSummary, b: GateSummary): GateSummary {
  return createGateSummary(a.scorers.concat(b.scorers));
}

/** Merges the summaries by scorer, keeping the scorers and roles with the most scores. */
export function createGateSummary(summaries: ScorerSummary[]): GateSummary {
  const scorers = [...Map.groupBy(summaries, ({ scorer }) => scorer)].map(([scorer, group]): ScorerSummary => {
    const mergeBest = (evidence: EvidenceKind) => mergeHistograms(group.map((summary) => summary.best[evidence]));
    return {
      scorer,
      traces: group.reduce((sum, { traces }) => sum + traces, 0),
      levels: mergeLevels(group.flatMap(({ levels }) => levels)),
      text: mergeCorrelationSums(group.map(({ text }) => text)),
      tool: mergeCorrelationSums(group.map(({ tool }) => tool)),
      best: { span: mergeBest('span'), carriers: mergeBest('carriers'), cluster: mergeBest('cluster') },
      atoms: selectFrequentFingerprints(countFingerprints(group)),
    };
  });
  return {
    scorers: scorers.sort((a, b) => b.traces - a.traces || compareText(a.scorer, b.scorer)).slice(0, MAX_SCORERS),
  };
}

function mergeLevels(levels: ScorerSummary['levels']): ScorerSummary['levels'] {
  return [...Map.groupBy(levels, ([role]) => role)]
    .map(([role, group]) => {
      const scores = mergeHistograms(group.map(([, histogram]) => histogram));
      return { role, scores, count: countValues(scores) };
    })
    .sort((a, b) => b.count - a.count || compareText(a.role, b.role))
    .slice(0, MAX_ROLES)
    .map(({ role, scores }) => [role, scores]);
}

export function countFingerprints(summaries: readonly ScorerSummary[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { atoms } of summaries)
    for (const [fingerprint, traces] of atoms) counts.set(fingerprint, (counts.get(fingerprint) ?? 0) + traces);
  return counts;
}

/**
 * Misra-Gries heavy hitters: decrementing every count frees slots, so a fingerprint that becomes common late is still
 * kept.
 */
function selectFrequentFingerprints(counts: Map<string, number>): ScorerSummary['atoms'] {
  const sorted = [...counts].sort((a, b) => b[1] - a[1] || compareText(a[0], b[0]));
  const floor = sorted[MAX_FINGERPRINTS]?.[1] ?? 0;
  return sorted.filter(([, traces]) => traces > floor).map(([fingerprint, traces]) => [fingerprint, traces - floor]);
}
