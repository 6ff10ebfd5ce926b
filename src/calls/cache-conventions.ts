import { hasExclusiveApi } from '../dialects/cache-convention.js';
import type { ParsedSpan } from '../dialects/dialect.js';
import type { NoteCode } from '../dialects/notes.js';
import type { Call } from './types.js';
import { getObservedInput, getTokenTotals, type Usage } from './usage.js';

/**
 * Returns the input that is neither read from nor written to a cache. The evidence is, in order: an explicit count or
 * the recorded response, the arithmetic of the counts, and what the dialect knows of the emitter's version.
 */
export function calculateUncachedInput(parsedSpan: ParsedSpan, cached: number): number {
  const { counts, inputIncludesCache, isCacheConventionVerified, notes } = parsedSpan;
  const { input, total, output = 0, reasoning = 0 } = counts;
  if (counts.uncached !== undefined) return counts.uncached;
  if (input === undefined || cached === 0) return input ?? 0;

  const remainder = total === undefined ? undefined : total - input - output;
  if (input < cached || remainder === cached || remainder === cached + reasoning) {
    if (inputIncludesCache) notes.push('cache-outside-input');
    return input;
  }
  // Anthropic returns no total, so an emitter that copies its counts adds up one that proves nothing.
  const isProviderInclusive = !hasExclusiveApi(parsedSpan);
  if (isProviderInclusive && (inputIncludesCache || remainder === 0)) return input - cached;
  if (!isCacheConventionVerified) notes.push(inputIncludesCache ? 'cache-assumed-inside' : 'cache-assumed-outside');
  return inputIncludesCache ? input - cached : input;
}

export const CACHE_CONVENTION_NOTES: ReadonlySet<string> = new Set<NoteCode>([
  'cache-assumed-inside',
  'cache-assumed-outside',
]);

/** For a call whose counts fit both readings, returns its usage under the reading that was not assumed. */
export function getOtherCacheConvention({ usage, notes }: Pick<Call, 'usage' | 'notes'>): Usage | undefined {
  if (!usage || !notes) return undefined;
  const cached = getObservedInput(usage) - getTokenTotals(usage).input;
  if (notes.includes('cache-assumed-inside')) return { ...usage, input: usage.input + cached };
  return notes.includes('cache-assumed-outside') ? { ...usage, input: Math.max(0, usage.input - cached) } : undefined;
}
