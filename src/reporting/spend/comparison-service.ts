import { getCallKey } from '../../common/call-key.js';
import { toUsd } from '../../common/money.js';
import type { Db } from '../../database/connection.js';
import { findRates } from '../../pricing/rate-repository.js';
import type { CostLine } from '../../traces/records.js';
import { COST_COLUMNS } from '../../traces/segment-codec.js';
import { findCallRecords } from '../../traces/trace-query-repository.js';
import { sumAllGroups } from './breakdown.js';
import type { CallSet } from './call-index.js';
import { loadCallSets } from './call-set-service.js';
import type { DayRange } from './day-range.js';
import { calculateDrivers, DRIVER_KINDS } from './drivers.js';
import { type CausedCost, findCausedGrowth } from './growth.js';
import { sumGroupUsage, USAGE_COLUMNS } from './line-usage.js';
import { selectMovers, sumDimensionCosts, sumLineCosts } from './movers.js';
import {
  CONVERSATION_KEY,
  listKeyColumns,
  matchesCall,
  matchesLine,
  requireKeys,
  type SpendFilter,
  selectCalls,
} from './spend-keys.js';
import { sumCausedCosts } from './spend-query-repository.js';

const MAX_GROWTH_ROWS = 20;
const HOLDS_PER_READ = 1000;

async function listCausedCosts(db: Db, range: DayRange, filter: SpendFilter): Promise<CausedCost[]> {
  const needsRecords = listKeyColumns(filter, []).length > 0;
  const rows = (await sumCausedCosts(db, range, filter.principal, needsRecords)).filter((row) =>
    matchesLine(filter, row),
  );
  if (!needsRecords) return rows;
  const matching: CausedCost[] = [];
  for (let start = 0; start < rows.length; start += HOLDS_PER_READ) {
    const page = rows.slice(start, start + HOLDS_PER_READ);
    const calls = await findCallRecords(
      db,
      page.map((row) => row.traceId),
    );
    for (const row of page) {
      const call = calls.get(row.traceId + getCallKey(row));
      if (call && matchesCall(filter, row.traceId, call)) matching.push(row);
    }
  }
  return matching;
}

/** Explains the change from `against` to `range`. `by` are the keys whose largest changes are listed. */
export async function compareRanges(
  db: Db,
  {
    range,
    against,
    filter,
    by,
  }: { range: DayRange; against: DayRange; filter: SpendFilter; by?: string[] | undefined },
) {
  const { lineKeys, dimensions } = filter.keys;
  const keys = by ?? ['principal', 'service', 'model', ...dimensions.filter((key) => key !== CONVERSATION_KEY)];
  requireKeys(filter.keys, keys);
  const callSets = await loadCallSets(db, [against, range], [...USAGE_COLUMNS, ...listKeyColumns(filter, keys)]);
  // Started now, so that Postgres works while the calls are summed.
  const causedCosts = Promise.all([listCausedCosts(db, against, filter), listCausedCosts(db, range, filter)]);
  causedCosts.catch(() => {});

  const getters = keys.flatMap((key) => lineKeys.get(key) ?? []);
  const getLineKey = (line: CostLine) =>
    [line.provider, line.model, line.rateId, ...getters.map((getValue) => getValue(line))].join('\0');
  const [previousCalls, laterCalls] = callSets as [CallSet, CallSet];
  const [previous, later] = [
    selectCalls(previousCalls, filter, getLineKey),
    selectCalls(laterCalls, filter, getLineKey),
  ];
  const movers = keys.flatMap((key) => {
    const getValue = lineKeys.get(key);
    const { index } = laterCalls;
    return selectMovers(
      key,
      getValue ? sumLineCosts(previous, later, getValue) : sumDimensionCosts(index, previous, later, key),
    );
  });

  const [previousUsage, laterUsage] = [sumGroupUsage(previous), sumGroupUsage(later)];
  const rates = await findRates(
    db,
    [...previousUsage, ...laterUsage].map((total) => total.rateId),
  );
  const drivers = calculateDrivers(previousUsage, laterUsage, rates);
  const [start, end] = [sumAllGroups(previous.sumMoney(COST_COLUMNS)), sumAllGroups(later.sumMoney(COST_COLUMNS))];
  return {
    totalUsd: toUsd(end),
    againstUsd: toUsd(start),
    changeUsd: toUsd(end - start),
    unpricedCalls: [...previousUsage, ...laterUsage].reduce((count, row) => count + (row.rateId ? 0 : row.calls), 0),
    drivers: DRIVER_KINDS.map((kind) => ({ kind, usd: toUsd(drivers[kind]) })),
    movers,
    causes: findCausedGrowth(...(await causedCosts), MAX_GROWTH_ROWS),
  };
}
