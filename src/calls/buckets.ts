import type { ParsedSpan } from '../dialects/dialect.js';
import { calculateUncachedInput } from './cache-conventions.js';
import type { Usage } from './usage.js';

/** Providers do not cache shorter prompts, so missing cache counts do not affect the price of a smaller call. */
const MIN_CACHEABLE_TOKENS = 1024;

/**
 * Converts overlapping counts to disjoint buckets, and adds each assumption to `parsedSpan.notes`. Returns undefined if
 * the counts are missing, all zero or invalid, so that the call is unpriced rather than free.
 */
export function toBuckets(parsedSpan: ParsedSpan): Usage | undefined {
  const { counts, notes } = parsedSpan;
  if (counts.invalid) {
    notes.push('bad-count');
    return undefined;
  }
  completeFromTotal(parsedSpan);

  const cacheRead = Math.max(counts.cacheRead ?? 0, (counts.audioCacheRead ?? 0) + (counts.imageCacheRead ?? 0));
  const cacheWrite1h = counts.cacheWrite1h ?? 0;
  const cacheWrite12h = counts.cacheWrite12h ?? 0;
  const writesWithLifetime = (counts.cacheWrite5m ?? 0) + cacheWrite1h + cacheWrite12h;
  const cacheWrite = Math.max(counts.cacheWrite ?? 0, writesWithLifetime);
  const cached = cacheRead + cacheWrite;
  const reportedUncached = calculateUncachedInput(parsedSpan, cached);
  const { toolInput, output } = divideRemainder(parsedSpan, reportedUncached + cached);
  const uncached = reportedUncached + toolInput;
  const webSearch = counts.webSearch ?? 0;
  const fileSearch = counts.fileSearch ?? 0;
  if (uncached + cached + output + webSearch + fileSearch === 0) return undefined;

  // A modality's count includes its cached tokens, and cannot exceed the total that contains it.
  const audioCacheRead = counts.audioCacheRead ?? 0;
  const audioInput = clamp((counts.audioInput ?? 0) - audioCacheRead, uncached);
  const imageInput = clamp((counts.imageInput ?? 0) - (counts.imageCacheRead ?? 0), uncached - audioInput);
  const audioOutput = clamp(counts.audioOutput ?? 0, output);
  const imageOutput = clamp(counts.imageOutput ?? 0, output - audioOutput);

  if ((counts.input ?? counts.uncached) === undefined || uncached + cached === 0) notes.push('no-input-count');
  if (counts.output === undefined && !parsedSpan.embedding) notes.push('no-output-count');
  if (cacheWrite > writesWithLifetime) notes.push('no-cache-lifetime');
  if (counts.cacheRead === undefined && cached === 0 && !parsedSpan.recordsCache && !parsedSpan.embedding) {
    if (!parsedSpan.inputIncludesCache) notes.push('cache-not-counted');
    else if (uncached >= MIN_CACHEABLE_TOKENS) notes.push('no-cache-split');
  }
  return {
    input: uncached - audioInput - imageInput,
    cacheRead: cacheRead - audioCacheRead,
    cacheWrite5m: cacheWrite - cacheWrite1h - cacheWrite12h,
    cacheWrite1h,
    cacheWrite12h,
    output: output - audioOutput - imageOutput,
    audioInput,
    audioCacheRead,
    audioOutput,
    imageInput,
    imageOutput,
    webSearch,
    fileSearch,
  };
}

const clamp = (count: number, max: number): number => Math.max(0, Math.min(count, max));

function completeFromTotal({ counts, embedding }: ParsedSpan): void {
  const { input, output, total } = counts;
  if (total === undefined) return;
  if (input === undefined && (output !== undefined || embedding)) counts.input = clamp(total - (output ?? 0), total);
  else if (output === undefined && input !== undefined) counts.output = clamp(total - input, total);
}

/** Gemini 2.0 and earlier do not think, apart from one experimental model. */
const NON_THINKING_GEMINI = /gemini-(1\.|2\.0(?!.*thinking))/i;

/** Assigns the part of the total that is in neither the input nor the output count. */
function divideRemainder(parsedSpan: ParsedSpan, promptTokens: number): { toolInput: number; output: number } {
  const { counts, notes } = parsedSpan;
  const reasoning = counts.reasoning ?? 0;
  let output = counts.output ?? 0;
  let remainder = (counts.total ?? 0) - promptTokens - output;

  if (reasoning > output || (reasoning > 0 && remainder === reasoning)) {
    notes.push('reasoning-outside-output');
    output += reasoning;
    remainder -= reasoning;
  }
  if (remainder <= 0 || counts.output === undefined) return { toolInput: 0, output };

  // Gemini counts thinking and tool results in its total only, and many emitters copy just the three main counts.
  const model = parsedSpan.responseModel ?? parsedSpan.requestModel ?? '';
  if (!/gemini/i.test(model)) {
    notes.push('total-exceeds-parts');
    return { toolInput: 0, output };
  }
  if (counts.reasoning === undefined && !NON_THINKING_GEMINI.test(model)) {
    notes.push('reasoning-outside-output');
    return { toolInput: 0, output: output + remainder };
  }
  notes.push('tool-tokens-outside-input');
  return { toolInput: remainder, output };
}
