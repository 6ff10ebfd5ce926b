import type { AttributeValue } from '../formats/span.js';
import { type Fields, parseFields, parseText } from './attribute-values.js';
import type { ParsedSpan } from './dialect.js';
import { parseCount, TokenCounts } from './token-counts.js';
import { recordUsageDetails } from './usage-details.js';

const MAX_ITERATIONS = 256;

const getOutputCount = (usage: Fields): number => parseCount(usage.output_tokens) ?? 0;

function toCounts(iteration: Fields): TokenCounts {
  const counts = new TokenCounts();
  counts.record('uncached', iteration.input_tokens);
  counts.record('output', iteration.output_tokens);
  recordUsageDetails(counts, iteration);
  return counts;
}

/**
 * Reads the entries of Anthropic's `usage.iterations` that are billed on top of the top-level counts: compactions,
 * advisors, and attempts that another model declined before a fallback.
 */
export function readIterations(parsedSpan: ParsedSpan, usage: Fields): void {
  if (!Array.isArray(usage.iterations)) return;
  if (usage.iterations.length > MAX_ITERATIONS) {
    parsedSpan.counts.invalid = true;
    return;
  }
  const entries = usage.iterations.flatMap<Fields>((entry: AttributeValue) => parseFields(entry) ?? []);
  const compactions = entries.filter(({ type }) => type === 'compaction');
  const compactionOutput = compactions.reduce((sum, entry) => sum + getOutputCount(entry), 0);
  // Vercel's SDK adds the compactions to its own counts.
  const areCompactionsCounted = parsedSpan.counts.output === getOutputCount(usage) + compactionOutput;

  const fallback = entries.find(({ type }) => type === 'fallback_message');
  const declined = entries.filter(({ type, model }) => fallback && type === 'message' && model !== fallback.model);
  if (declined.some((entry) => getOutputCount(entry) === 0)) parsedSpan.notes.push('declined-attempt');

  parsedSpan.iterations = [
    ...(areCompactionsCounted ? [] : compactions).map((entry) => ({ model: undefined, counts: toCounts(entry) })),
    ...[...entries.filter(({ type }) => type === 'advisor_message'), ...declined.filter(getOutputCount)].map(
      (entry) => ({
        model: parseText(entry.model) ?? 'unknown',
        counts: toCounts(entry),
      }),
    ),
  ];
}
