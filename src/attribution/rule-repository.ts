import type { Db } from '../database/connection.js';
import type { Pool } from '../pricing/pools.js';
import type { PriceRule } from '../pricing/price-rules.js';
import type { SigningKey } from './manifest.js';
import type { StandingShare, Template } from './rules.js';

/** The type of `rules.value` for each `rules.kind`. */
export interface RuleValues {
  price: PriceRule;
  template: Template;
  signingKey: SigningKey;
  share: StandingShare;
  pool: Pool;
}
/** Pools are changed by the billing domain, together with the settlements that they affect. */
export type RuleKind = Exclude<keyof RuleValues, 'pool'>;

/** Lists the rules of one kind that have not been removed, oldest first. */
export async function listRules<K extends keyof RuleValues>(db: Db, kind: K) {
  const rows = await db
    .selectFrom('rules')
    .select(['id', 'key', 'value', 'actor', 'createdAt'])
    .where('kind', '=', kind as RuleKind)
    .where('removedAt', 'is', null)
    .orderBy('id')
    .execute();
  return rows.map((row) => ({ ...row, value: row.value as RuleValues[K] }));
}

export const findRulesVersion = async (db: Db): Promise<number> =>
  (await db.selectFrom('ledger').select('rulesVersion').executeTakeFirstOrThrow()).rulesVersion;
