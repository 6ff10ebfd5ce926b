import { insertRows } from '../database/bulk.js';
import type { Db } from '../database/connection.js';
import type { KeysetRange } from '../database/keyset.js';
import type { LedgerEvent } from './events.js';

/**
 * Writes to the outbox. Call it in the transaction that makes the change, so that each event is stored exactly once.
 */
export async function emitEvents(db: Db, events: readonly LedgerEvent[]): Promise<void> {
  await insertRows(db, 'events', events);
}

/** Lists events, newest first. */
export function listEventRows(db: Db, type: string | undefined, { limit, after }: KeysetRange<number>) {
  let query = db.selectFrom('events').selectAll();
  if (type !== undefined) query = query.where('type', '=', type);
  if (after !== undefined) query = query.where('id', '<', after);
  return query.orderBy('id', 'desc').limit(limit).execute();
}
