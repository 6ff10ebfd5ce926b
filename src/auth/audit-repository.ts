import { type Insertable, type Selectable, sql } from 'kysely';
import { getPeriodRange, type Period } from '../common/time.js';
import { insertRows } from '../database/bulk.js';
import type { Db } from '../database/connection.js';
import type { KeysetRange } from '../database/keyset.js';
import type { Tables } from '../database/tables.js';

export type AuditEntry = Selectable<Tables['auditEntries']>;

export interface AuditFilter {
  period?: Period | undefined;
  subject?: string | undefined;
}

export async function insertAuditEntry(
  db: Db,
  entry: Omit<Insertable<Tables['auditEntries']>, 'details'> & { details: object },
): Promise<void> {
  await insertRows(db, 'auditEntries', [entry]);
}

/** Lists entries, newest first. */
export function listAuditRows(db: Db, { period, subject }: AuditFilter, { limit, after }: KeysetRange<number>) {
  let query = db.selectFrom('auditEntries').selectAll();
  if (period) {
    const { from, until } = getPeriodRange(period);
    query = query.where(sql<boolean>`at >= ${`${from}T00:00Z`} and at < ${`${until}T00:00Z`}`);
  }
  if (subject !== undefined) query = query.where('subject', '=', subject);
  if (after !== undefined) query = query.where('id', '<', after);
  return query.orderBy('id', 'desc').limit(limit).execute();
}
