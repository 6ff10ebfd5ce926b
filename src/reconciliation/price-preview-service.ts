import { findRules } from '../attribution/rule-service.js';
import { assembleTrace } from '../calls/assemble-trace.js';
import { findCalls } from '../calls/find-calls.js';
import { findHolds } from '../cases/hold-repository.js';
import { getCallKey } from '../common/call-key.js';
import { apportionMoney, type Money } from '../common/money.js';
import type { Db } from '../database/connection.js';
import { getCallShares } from '../ledger/shares.js';
import { listAdoptedCatalogues } from '../pricing/catalogue-repository.js';
import { normalizeTier } from '../pricing/model-names.js';
import { createPriceBook, getCallCost, priceCall } from '../pricing/price-book.js';
import type { PriceRule } from '../pricing/price-rules.js';
import type { UnpricedReason } from '../pricing/types.js';
import { decodeRecord } from '../traces/record-codec.js';
import { decodeNormalizedSpans } from '../traces/span-codec.js';
import { findTraces, type StoredTrace, type TraceFilter } from '../traces/trace-repository.js';
import { listRecentTraceIds } from './price-preview-repository.js';

export const MAX_PREVIEW_TRACES = 20_000;
const MAX_UNPRICED_SAMPLE_TRACES = 200;
const TRACES_PER_PAGE = 250;

const findStoredCalls = ({ traceId, pack }: StoredTrace) =>
  findCalls(assembleTrace(decodeNormalizedSpans(traceId, pack)));

/**
 * Prices the stored calls in `days` with `rules` in place of the active ones, and stores nothing. A call's difference
 * is divided among those who pay or hold its cost now. That of an unpriced call goes to its emitter.
 */
export async function previewPriceRules(db: Db, rules: PriceRule[], days: TraceFilter) {
  const books = [(await findRules(db)).rules.book, createPriceBook(await listAdoptedCatalogues(db), rules)];
  const traceIds = await listRecentTraceIds(db, days, MAX_PREVIEW_TRACES + 1);
  const changeByPrincipal = new Map<string, Money>();
  const counts = { repricedCalls: 0, newlyPricedCalls: 0, newlyUnpricedCalls: 0 };
  for (let offset = 0; offset < Math.min(traceIds.length, MAX_PREVIEW_TRACES); offset += TRACES_PER_PAGE) {
    const page = traceIds.slice(offset, offset + TRACES_PER_PAGE);
    const holdsByCall = Map.groupBy(await findHolds(db, page), (hold) => hold.traceId + getCallKey(hold));
    for (const trace of await findTraces(db, page)) {
      const records = new Map(decodeRecord(trace.traceId, trace.record).calls.map((call) => [getCallKey(call), call]));
      for (const call of findStoredCalls(trace)) {
        const [before, after] = books.map((book) => getCallCost(priceCall(book, call)));
        const record = records.get(getCallKey(call.span));
        if (before === after || !record) continue;
        counts[
          before === undefined ? 'newlyPricedCalls' : after === undefined ? 'newlyUnpricedCalls' : 'repricedCalls'
        ] += 1;
        const shares = getCallShares(record, holdsByCall.get(trace.traceId + getCallKey(record)) ?? []);
        const payers = record.cost > 0n ? shares : [{ party: record.principal, amount: 1n }];
        const changes = apportionMoney(
          (after ?? 0n) - (before ?? 0n),
          payers.map(({ amount }) => amount),
        );
        payers.forEach(({ party }, index) => {
          changeByPrincipal.set(party, (changeByPrincipal.get(party) ?? 0n) + (changes[index] as Money));
        });
      }
    }
  }
  return { ...counts, changeByPrincipal, partial: traceIds.length > MAX_PREVIEW_TRACES };
}

/** Lists the tiers in which a model's calls lack a rate, from a sample of recent traces for each reason. */
export async function listMissingRates(db: Db, provider: string, model: string) {
  const { book } = (await findRules(db)).rules;
  const unitsByTier = new Map<string, Set<string>>();
  for (const reason of ['unknown-model', 'no-tier-rate', 'no-unit-rate'] satisfies UnpricedReason[]) {
    const traceIds = await listRecentTraceIds(db, { mentions: [model, reason] }, MAX_UNPRICED_SAMPLE_TRACES);
    for (const storedCall of (await findTraces(db, traceIds)).flatMap(findStoredCalls)) {
      const { call, price } = priceCall(book, storedCall);
      if (price.rate || price.unpriced !== reason || price.provider !== provider || price.model !== model) continue;
      const units = unitsByTier.getOrInsert(normalizeTier(call.tier), new Set());
      for (const [unit, count] of Object.entries(call.usage ?? {})) if (count > 0) units.add(unit);
    }
  }
  return [...unitsByTier].map(([tier, units]) => ({ tier, units: [...units] }));
}
