import type { AttributionRules } from '../../src/attribution/rules.js';
import { attributeTrace } from '../../src/attribution/verdict.js';
import { findCalls } from '../../src/calls/find-calls.js';
import { loadBundledCatalogue } from '../../src/pricing/catalogue.js';
import { createPriceBook, priceCall } from '../../src/pricing/price-book.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import type { Detector } from './metrics.js';

/** Returns a detector that reports the causal spans of a trace's claims. */
export async function createClaimDetector(): Promise<Detector> {
  const book = createPriceBook([{ catalogue: await loadBundledCatalogue(), adoptedUs: 0 }], []);
  const rules: AttributionRules = {
    settings: DEFAULT_SETTINGS.attribution,
    book,
    verified: new Map(),
    templates: [],
    shares: [],
  };
  return ({ trace }) => {
    const calls = findCalls(trace).map((call) => priceCall(book, call));
    const claims = attributeTrace(trace, calls, rules, false)
      .flatMap((verdict) => verdict?.holds ?? [])
      .filter(({ kind }) => kind !== 'quarantine');
    return claims.length > 0 ? [...new Set(claims.flatMap(({ causes }) => causes))] : undefined;
  };
}
