import { isCallItem } from '../../common/charge-items.js';
import { compareText } from '../../common/compare.js';
import { UserError } from '../../common/errors.js';
import { sumMoney, toUsd } from '../../common/money.js';
import { type Db, withSnapshot } from '../../database/connection.js';
import { findRates } from '../../pricing/rate-repository.js';
import { serializeRate } from '../rate-schema.js';
import { findUnbookedCharges } from '../settlement/settlement-service.js';
import { findGapPostings } from '../tie-out/tie-out-repository.js';
import { scanBilledCalls } from './billed-call-service.js';
import type { BilledCall } from './billed-calls.js';
import {
  type CallCursor,
  compareByCost,
  type LineQuery,
  matchesLineFilter,
  serializeGapShares,
  serializeOtherCharges,
  serializeVisibleDecisions,
} from './line-explanation.js';
import { type BilledRow, getStatementLineId } from './statement-builder.js';
import { findCaseDecisionSteps } from './statement-repository.js';
import { loadBilledRows, requirePayer } from './statement-service.js';

interface FoundCall {
  billed: BilledCall;
  cursor: CallCursor;
}

/** Returns the value that all of `values` share, unless they differ or it is empty. */
function findCommonValue(values: readonly string[]): string | undefined {
  return values.every((value) => value === values[0]) ? values[0] || undefined : undefined;
}

/** Yields the calls of `rows` that follow `after`. Searches one day at a time, so that a page does not read the whole month. */
async function* scanLineCalls(
  db: Db,
  { period, principal, after }: LineQuery,
  rows: readonly BilledRow[],
): AsyncGenerator<FoundCall> {
  const callRows = rows.filter((row) => isCallItem(row.item));
  // Settled amounts are found from adjustments alone, without scanning any day's traces.
  const settledOnly = callRows.every((row) => row.caseId !== '');
  const searches = [...Map.groupBy(callRows, (row) => (settledOnly ? '' : row.day))]
    .filter(([day]) => day >= (after?.[0] ?? ''))
    .sort(([a], [b]) => compareText(a, b));

  for (const [day, dayRows] of searches) {
    const [, fromTrace, skipCount = 0] = after?.[0] === day ? after : [];
    const mentions = (['service', 'model', 'principal'] as const).flatMap(
      (field) => findCommonValue(dayRows.map((row) => row[field])) ?? [],
    );
    const scope = { period, principal, day: day || undefined, mentions, settledOnly, fromTrace };
    const lineIds = new Set(dayRows.map(getStatementLineId));
    let cursor: CallCursor = [day, '', 0];
    for await (const batch of scanBilledCalls(db, scope)) {
      for (const billed of batch.filter((candidate) => lineIds.has(getStatementLineId(candidate)))) {
        cursor = [day, billed.traceId, billed.traceId === cursor[1] ? cursor[2] + 1 : 1];
        if (billed.traceId !== fromTrace || cursor[2] > skipCount) yield { billed, cursor };
      }
    }
  }
}

/** Returns up to `limit + 1` calls of `rows`. */
async function findCallPage(db: Db, query: LineQuery, rows: readonly BilledRow[]): Promise<FoundCall[]> {
  const found: FoundCall[] = [];
  for await (const call of scanLineCalls(db, query, rows)) if (found.push(call) > query.limit) break;
  return found;
}

/** Like `findCallPage`, costliest first. It reads every call of `rows`, and keeps only the candidates for the page. */
async function findCostliestPage(db: Db, query: LineQuery, rows: readonly BilledRow[]): Promise<FoundCall[]> {
  const { limit, after } = query;
  const selectPage = (calls: FoundCall[]) =>
    calls.sort((a, b) => compareByCost(a.cursor, b.cursor)).slice(0, limit + 1);
  let found: FoundCall[] = [];
  for await (const {
    billed,
    cursor: [day, traceId, position],
  } of scanLineCalls(db, { ...query, after: undefined }, rows)) {
    const cursor: CallCursor = [day, traceId, position, billed.amount.toString()];
    if (after && compareByCost(cursor, after) <= 0) continue;
    if (found.push({ billed, cursor }) > 4 * limit) found = selectPage(found);
  }
  return selectPage(found);
}

/** Returns one page of the calls behind the selected statement lines, with their rates, decisions and gap shares. */
export function explainLines(db: Db, query: LineQuery) {
  const { period, principal, limit, after } = query;
  return withSnapshot(db, async (snapshot) => {
    await requirePayer(snapshot, principal);
    const unbooked = await findUnbookedCharges(snapshot, period);
    const rows = (await loadBilledRows(snapshot, period, principal, unbooked)).filter((row) =>
      matchesLineFilter(row, query),
    );
    if (query.line !== undefined && rows.length === 0) {
      throw new UserError('not_found', `The statement of ${principal} for ${period} has no line ${query.line}.`);
    }
    const found = await (query.sort === 'cost' ? findCostliestPage : findCallPage)(snapshot, query, rows);
    const pageCalls = found.slice(0, limit).map(({ billed }) => billed);
    const rates = await findRates(snapshot, new Set(pageCalls.map((billed) => billed.rateId)));
    const caseIds = [...new Set(pageCalls.map((billed) => billed.caseId))].filter(Boolean);
    const steps = caseIds.length > 0 ? await findCaseDecisionSteps(snapshot, caseIds) : [];
    const gapRows = after ? [] : rows.filter((row) => row.item === 'gap');
    const gapPostings = gapRows.length > 0 ? await findGapPostings(snapshot) : [];
    return {
      totalUsd: toUsd(sumMoney(rows.map((row) => row.amount))),
      found,
      rates: [...rates.values()].map(serializeRate),
      decisions: serializeVisibleDecisions(steps, principal),
      gapShares: serializeGapShares(gapPostings, period, gapRows),
      otherCharges: after ? [] : serializeOtherCharges(rows, period, unbooked),
    };
  });
}
