import { sql } from 'kysely';
import type { Db } from '../database/connection.js';

export function listTraceAdjustments(db: Db, traceId: string) {
  return db.selectFrom('adjustments').selectAll().where('traceId', '=', traceId).orderBy('id').execute();
}

export function listTransactionsByKey(db: Db, keys: readonly string[]) {
  return db
    .selectFrom('transactions')
    .select(['key', 'seq', 'postedAt'])
    .where(sql<boolean>`key = any(${keys}::text[])`)
    .execute();
}
