import { sql } from 'kysely';
import type { Trx } from '../database/connection.js';
import type { Catalogue } from '../pricing/catalogue.js';
import type { RuleValues } from './rule-repository.js';

// Callers hold the ledger lock, and increment the rules version when they change an existing ledger's rules.

/** `value` is the rule as JSON text. */
export async function insertRule(
  trx: Trx,
  rule: { kind: keyof RuleValues; key: string; value: string; actor: string },
) {
  await trx.insertInto('rules').values(rule).execute();
}

export async function markRuleRemoved(trx: Trx, id: number, actor: string): Promise<void> {
  await trx.updateTable('rules').set({ removedAt: sql`now()`, removedBy: actor }).where('id', '=', id).execute();
}

export async function insertCatalogue(trx: Trx, catalogue: Catalogue, adoptedAt: Date, actor: string): Promise<void> {
  const data = JSON.stringify(catalogue);
  await trx.insertInto('catalogues').values({ version: catalogue.version, adoptedAt, data, actor }).execute();
}
