import { createDimensionHash } from '../../calls/dimensions.js';
import { parseUsd } from '../../common/money.js';
import { addDays } from '../../common/time.js';
import { type Db, findLedgerIdentity } from '../../database/connection.js';
import { loadOrganisation } from '../../principals/organisation-repository.js';
import { findSettings } from '../../settings/settings-repository.js';
import { DIMENSION_PREFIX } from '../../traces/segment-codec.js';
import { listColumnNames } from '../../traces/segment-repository.js';
import {
  type Breakdown,
  type BreakdownQuery,
  calculateBreakdown,
  listBreakdownColumns,
  listCostliest,
} from './breakdown.js';
import { isScannable, loadCallSet, loadTotalsSet } from './call-set-service.js';
import { countDays, type DayRange } from './day-range.js';
import type { DailySpend } from './forecast.js';
import { LINE_KEYS, listKeyColumns, requireKeys, type SpendFilter, type SpendKeys } from './spend-keys.js';

const DAYS_PER_READ = 7;

export async function loadSpendKeys(db: Db): Promise<SpendKeys> {
  const { dimensions: sources } = (await findSettings(db)).settings;
  const storedNames = (await listColumnNames(db))
    .filter((name) => name.startsWith(DIMENSION_PREFIX))
    .map((name) => name.slice(DIMENSION_PREFIX.length));
  const { getSuccessor, getDepartment } = await loadOrganisation(db);
  return {
    lineKeys: new Map([
      ...LINE_KEYS,
      ['principal', ({ principal, day }) => getSuccessor(principal, day)],
      ['department', ({ principal, day }) => getDepartment(principal, day)],
    ]),
    dimensions: [...new Set([...Object.keys(sources), ...storedNames])].sort(),
    sources,
    hashValue: createDimensionHash((await findLedgerIdentity(db)).hashKey),
  };
}

/** A query by line keys alone reads the daily totals if it needs no distinct counts, or is too large to have them. */
export async function queryBreakdown(db: Db, range: DayRange, query: BreakdownQuery): Promise<Breakdown> {
  const { filter, by } = query;
  requireKeys(filter.keys, by);
  if (listKeyColumns(filter, by).length > 0 || (query.countsDistinct && (await isScannable(db, range))))
    return calculateBreakdown(await loadCallSet(db, range, listBreakdownColumns(query)), query);
  return calculateBreakdown(await loadTotalsSet(db, range, filter.principal), { ...query, countsDistinct: false });
}

/** Lists the costliest values of `key`: traces, or the values of a dimension. */
export async function queryCostliest(db: Db, range: DayRange, filter: SpendFilter, key: string, limit: number) {
  requireKeys(filter.keys, [key]);
  return listCostliest(await loadCallSet(db, range, listKeyColumns(filter, [key])), filter, key, limit);
}

/** Returns the cost of the matching calls on each day. It reads a week at a time, so that the range has no size limit. */
export async function queryDailyCosts(db: Db, range: DayRange, filter: SpendFilter): Promise<DailySpend[]> {
  const costs: DailySpend[] = [];
  for (let { from } = range; from < range.until; from = addDays(from, DAYS_PER_READ)) {
    const week = { from, until: addDays(from, Math.min(DAYS_PER_READ, countDays({ from, until: range.until }))) };
    const { rows } = await queryBreakdown(db, week, {
      filter,
      by: ['day'],
      limit: DAYS_PER_READ,
      countsDistinct: false,
    });
    for (const { group, usd } of rows)
      costs.push({ day: group.day as string, amount: parseUsd(usd), recurring: parseUsd(usd) });
  }
  return costs;
}
