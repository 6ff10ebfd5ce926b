import { listRules } from '../../attribution/rule-repository.js';
import { findRules } from '../../attribution/rule-service.js';
import { insertRule, markRuleRemoved } from '../../attribution/rule-write-repository.js';
import { UserError } from '../../common/errors.js';
import { type Period, toPeriod } from '../../common/time.js';
import { type Db, withSnapshot } from '../../database/connection.js';
import { type Pool, sortPools } from '../../pricing/pools.js';
import { applyRuleChange } from '../../reconciliation/rule-change-service.js';
import { createNameResolver } from '../bills/formats/name-resolver.js';
import { loadMonthCosts } from '../settlement/month-service.js';
import { markSettlementsStale } from '../settlement/settlement-repository.js';
import { findPoolViolation, serializePoolMonth } from './pool-schema.js';

const MAX_POOLS = 200;

export function listPools(db: Db, period: Period) {
  return withSnapshot(db, async (snapshot) => {
    const pools = sortPools((await listRules(snapshot, 'pool')).map((rule) => rule.value));
    const poolMonths = pools.length > 0 ? (await loadMonthCosts(snapshot, { period })).poolMonths : [];
    return pools.map((pool) => {
      const month = poolMonths.find((candidate) => candidate.pool.name === pool.name);
      return { pool, month: month ? serializePoolMonth(month) : null };
    });
  });
}

/** Accepts a URL, or a host with a port. Calls record only the host name. */
const normalizeHost = (host: string): string =>
  URL.parse(host.includes('://') ? host : `https://${host}`)?.hostname ?? host.toLowerCase();

/** Replaces or removes the pool `name`, and marks the traces and closed periods of both versions' dates. */
function replacePool(db: Db, name: string, pool: Pool | undefined, actor: string) {
  return applyRuleChange(db, async (trx) => {
    const rules = await listRules(trx, 'pool');
    const previous = rules.find(({ key }) => key === name);
    if (!previous && !pool) throw new UserError('not_found', `There is no pool named ${name}.`);
    if (!previous && rules.length >= MAX_POOLS)
      throw new UserError('too_large', `A ledger may have at most ${MAX_POOLS} pools.`);
    if (previous) await markRuleRemoved(trx, previous.id, actor);
    if (pool) await insertRule(trx, { kind: 'pool', key: name, value: JSON.stringify(pool), actor });

    const ranges = [previous?.value, pool].flatMap((version) =>
      version ? { from: version.from, until: version.until } : [],
    );
    for (const { from, until } of ranges) await markSettlementsStale(trx, toPeriod(from), until && toPeriod(until));
    return ranges.map((filter) => ({ kind: 'matching', filter }));
  });
}

/** Adds a pool, or replaces the one with its name. */
export async function savePool(db: Db, input: Pool, actor: string) {
  const violation = findPoolViolation(input);
  if (violation) throw new UserError('invalid', violation);

  const { resolveProvider } = createNameResolver((await findRules(db)).rules.book);
  const pool = {
    ...input,
    host: input.host && normalizeHost(input.host),
    provider: input.provider && resolveProvider(input.provider, input.from),
    model: input.model?.toLowerCase(),
  };
  return { pool, ...(await replacePool(db, pool.name, pool, actor)) };
}

export const removePool = (db: Db, name: string, actor: string) => replacePool(db, name, undefined, actor);
