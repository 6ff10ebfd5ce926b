import { sql } from 'kysely';
import { insertRows } from '../database/bulk.js';
import type { Db } from '../database/connection.js';
import type { Rate, UnitPrices } from './types.js';

/** Rates are never deleted, so a priced call keeps its rate after the catalogue or the operator's rules change. */
export async function insertRates(db: Db, rates: readonly Rate[]): Promise<void> {
  await insertRows(db, 'rates', rates, sql`on conflict (id) do nothing`);
}

const parseStoredPrices = (stored: Partial<Record<string, string>>): UnitPrices =>
  Object.fromEntries(Object.entries(stored).map(([unit, price]) => [unit, BigInt(price as string)]));

/** The rates with these ids, or all of them. */
export async function findRates(db: Db, ids?: Iterable<string>): Promise<Map<string, Rate>> {
  const rows = await db
    .selectFrom('rates')
    .selectAll()
    .where(ids ? sql<boolean>`id = any(${[...new Set(ids)]}::text[])` : sql<boolean>`true`)
    .execute();
  return new Map(
    rows.map((row) => [
      row.id,
      { ...row, list: parseStoredPrices(row.list), contracted: parseStoredPrices(row.contracted) },
    ]),
  );
}
