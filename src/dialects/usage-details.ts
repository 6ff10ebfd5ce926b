import type { AttributeValue } from '../formats/span.js';
import { parseFields, parseNumber } from './attribute-values.js';
import type { TokenCounts } from './token-counts.js';
import { classifyUsageName, isCountName } from './usage-names.js';

const MAX_DEPTH = 3;
const MAIN_COUNTS = new Set(['input', 'output', 'total']);

/** Records every count of a provider's usage object but its input, output and total, whose meaning varies. */
export function recordUsageDetails(counts: TokenCounts, block: AttributeValue | undefined, path = '', depth = 1): void {
  for (const [key, value] of Object.entries(parseFields(block) ?? {})) {
    if (parseNumber(value) !== undefined) {
      const name = classifyUsageName(path + key);
      if (isCountName(name) && !MAIN_COUNTS.has(name)) counts.record(name, value);
    } else if (typeof value === 'object' && depth < MAX_DEPTH) {
      recordUsageDetails(counts, value, `${path}${key}.`, depth + 1);
    }
  }
}
